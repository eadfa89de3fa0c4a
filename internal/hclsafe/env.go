package hclsafe

import (
	"errors"
	"fmt"
	"maps"
	"os"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// TakeEnvValues returns the texts that have come from the environment since the last call, each
// with the name of its variable. They include what functions such as split have made of them.
func (e *Evaluator) TakeEnvValues() map[string]string {
	defer clear(e.newEnvValues)
	return maps.Clone(e.newEnvValues)
}

func (e *Evaluator) envFunc() function.Function {
	return function.New(&function.Spec{
		Params:   []function.Parameter{{Name: "name", Type: cty.String}},
		VarParam: &function.Parameter{Name: "fallback", Type: cty.String, AllowNull: true, AllowDynamicType: true},
		Type:     function.StaticReturnType(cty.String),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			name := args[0].AsString()
			switch value, set := os.LookupEnv(name); {
			case len(args) > 2:
				return cty.NilVal, errors.New("it takes a name and at most one fallback")
			case set:
				e.envValues[value], e.newEnvValues[value] = name, name
				return exactValue(value), nil
			case len(args) == 2:
				return args[1], nil
			default:
				return cty.NilVal, fmt.Errorf("the environment variable %s is not set; set it, or give a fallback as the second argument", name)
			}
		},
	})
}

// alteredArgument says which argument a function cuts up or rewrites, so that a search for it would miss the result.
var alteredArgument = map[string]int{
	"base64decode": 0, "base64encode": 0, "chomp": 0, "csvdecode": 0, "jsondecode": 0, "lines": 0, "regex": 1, "regexall": 1, "regexreplace": 0,
	"replace": 0, "split": 1, "strrev": 0, "substr": 0, "trim": 0, "trimprefix": 0, "trimspace": 0, "trimsuffix": 0, "lower": 0, "upper": 0,
}

// followEnvValue counts the texts in a call's result as from the environment, if they were made of such a text.
func (e *Evaluator) followEnvValue(called string, args []cty.Value, result cty.Value) {
	i, alters := alteredArgument[called]
	if !alters || len(e.envValues) == 0 || !isText(args[i]) {
		return
	}
	name, fromEnv := e.envValues[Bytes(args[i].AsString())]
	if !fromEnv {
		return
	}
	for _, part := range cty.DeepValues(result) {
		if isText(part) {
			text := Bytes(part.AsString())
			if _, known := e.envValues[text]; !known {
				e.kept += 4 * (elementSize + len(text))
			}
			e.envValues[text], e.newEnvValues[text] = name, name
		}
	}
}

func isText(value cty.Value) bool {
	return value.Type() == cty.String && value.IsKnown() && !value.IsNull()
}
