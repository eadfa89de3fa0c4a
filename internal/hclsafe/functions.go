package hclsafe

import (
	"encoding/base64"
	"errors"
	"iter"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"benchmatrix/internal/textfile"
)

var standardFunctions = map[string]function.Function{
	"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "int": stdlib.IntFunc,
	"log": stdlib.LogFunc, "max": stdlib.MaxFunc, "min": stdlib.MinFunc, "parseint": stdlib.ParseIntFunc,
	"pow": stdlib.PowFunc, "signum": stdlib.SignumFunc,

	"chomp": stdlib.ChompFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc,
	"indent": stdlib.IndentFunc, "join": stdlib.JoinFunc, "lower": stdlib.LowerFunc, "regex": stdlib.RegexFunc,
	"regexall": stdlib.RegexAllFunc, "regexreplace": stdlib.RegexReplaceFunc, "replace": stdlib.ReplaceFunc,
	"split": stdlib.SplitFunc, "strlen": stdlib.StrlenFunc, "strrev": stdlib.ReverseFunc, "substr": stdlib.SubstrFunc,
	"title": stdlib.TitleFunc, "trim": stdlib.TrimFunc, "trimprefix": stdlib.TrimPrefixFunc,
	"trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc, "upper": stdlib.UpperFunc,
	"startswith": textTest(strings.HasPrefix), "endswith": textTest(strings.HasSuffix), "strcontains": textTest(strings.Contains),

	"chunklist": stdlib.ChunklistFunc, "coalesce": stdlib.CoalesceFunc, "coalescelist": stdlib.CoalesceListFunc,
	"compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc, "distinct": distinctFunc,
	"element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc, "hasindex": stdlib.HasIndexFunc, "index": stdlib.IndexFunc,
	"keys": stdlib.KeysFunc, "length": lengthFunc, "lookup": stdlib.LookupFunc, "merge": stdlib.MergeFunc,
	"range": rangeFunc, "reverse": stdlib.ReverseListFunc, "reverselist": stdlib.ReverseListFunc, "slice": stdlib.SliceFunc,
	"sort": stdlib.SortFunc, "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,

	"sethaselement": stdlib.SetHasElementFunc, "setintersection": stdlib.SetIntersectionFunc,
	"setproduct": stdlib.SetProductFunc, "setsubtract": stdlib.SetSubtractFunc,
	"setsymmetricdifference": stdlib.SetSymmetricDifferenceFunc, "setunion": stdlib.SetUnionFunc,

	"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
	"tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)), "tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
	"toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),

	"formatdate": stdlib.FormatDateFunc, "timeadd": stdlib.TimeAddFunc, "jsonencode": stdlib.JSONEncodeFunc,
	"jsondecode": ofDecodedText(stdlib.JSONDecodeFunc), "csvdecode": ofDecodedText(textFunc(cty.DynamicPseudoType, decodeCSV)),
	"lines":        ofDecodedText(textFunc(cty.List(cty.String), lines)),
	"urlencode":    encoder(url.QueryEscape),
	"base64encode": encoder(func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }),
	"base64decode": textFunc(cty.String, base64Decode),
}

func (e *Evaluator) library(mode Mode) map[string]function.Function {
	library := map[string]function.Function{
		"try": tryfunc.TryFunc, "can": tryfunc.CanFunc,
		"file":         e.bounded("file", textFunc(cty.String, func(path string) (cty.Value, error) { return e.file(path, mode) })),
		"templatefile": e.bounded("templatefile", e.templateFunc(mode)),
		"fileset":      e.bounded("fileset", e.filesetFunc()),
		"env":          e.bounded("env", e.envFunc()),
	}
	for name, standard := range standardFunctions {
		library[name] = e.bounded(name, standard)
	}
	return library
}

// bounded makes a function refuse a result past the limits before it builds it,
// and keeps stack traces and sensitive arguments out of its errors.
func (e *Evaluator) bounded(name string, inner function.Function) function.Function {
	allowAll := func(p *function.Parameter) {
		p.AllowMarked, p.AllowUnknown, p.AllowDynamicType = true, true, true
	}
	spec := &function.Spec{Params: inner.Params(), VarParam: inner.VarParam(), Type: function.StaticReturnType(cty.DynamicPseudoType)}
	for i := range spec.Params {
		allowAll(&spec.Params[i])
	}
	if spec.VarParam != nil {
		allowAll(spec.VarParam)
	}
	spec.Impl = func(marked []cty.Value, _ cty.Type) (cty.Value, error) {
		all, marks := cty.TupleVal(marked).UnmarkDeep()
		args := all.AsValueSlice()
		if err := checkCall(name, args); err != nil {
			return cty.NilVal, err
		}
		if altersPort(name) && slices.ContainsFunc(args, holdsPort) {
			return cty.NilVal, errPort
		}
		if e.misuse = e.admitPlaceholders(name, args); e.misuse != nil {
			return cty.DynamicVal, nil // The guard of the call reports it, as that knows the place.
		}
		result, err := inner.Call(args)
		switch _, panicked := errors.AsType[function.PanicError](err); {
		case err == nil:
			e.followEnvValue(name, args, result)
			return e.escapePlaceholders(name, result).WithMarks(marks), nil
		case panicked:
			return cty.NilVal, errors.New("there is no result for these arguments")
		case len(marks) > 0:
			return cty.NilVal, errors.New("the reason is not shown, because an argument is sensitive")
		default:
			return cty.NilVal, err
		}
	}
	return function.New(spec)
}

func textFunc(returns cty.Type, call func(string) (cty.Value, error)) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "text", Type: cty.String}},
		Type:   function.StaticReturnType(returns),
		Impl:   func(args []cty.Value, _ cty.Type) (cty.Value, error) { return call(args[0].AsString()) },
	})
}

func encoder(encode func(string) string) function.Function {
	return textFunc(cty.String, func(text string) (cty.Value, error) { return cty.StringVal(encode(Bytes(text))), nil })
}

func base64Decode(text string) (cty.Value, error) {
	data, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	return exactValue(string(data)), err
}

// ofDecodedText lets a function that parses text also take a file that was read exactly.
func ofDecodedText(parse function.Function) function.Function {
	return textFunc(cty.DynamicPseudoType, func(exact string) (cty.Value, error) {
		text, err := textfile.Decode([]byte(Bytes(exact)))
		if err != nil {
			return cty.NilVal, err
		}
		return parse.Call([]cty.Value{cty.StringVal(text)})
	})
}

func textTest(test func(text, part string) bool) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "text", Type: cty.String}, {Name: "part", Type: cty.String}},
		Type:   function.StaticReturnType(cty.Bool),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
		},
	})
}

// Entries yields the trimmed lines of a list, without blank ones and comments. A byte order mark
// also ends a line: it stands where one file was joined to another.
func Entries(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(text) {
			// The second spelling is that of a mark in a file that was read as Windows-1252.
			for entry := range strings.SplitSeq(strings.ReplaceAll(line, "ï»¿", "\uFEFF"), "\uFEFF") {
				entry = strings.TrimFunc(entry, func(r rune) bool { return unicode.IsSpace(r) || r == '\u200B' })
				if entry != "" && entry[0] != '#' && !yield(entry) {
					return
				}
			}
		}
	}
}

func lines(text string) (cty.Value, error) {
	var entries []cty.Value
	for entry := range Entries(text) {
		entries = append(entries, cty.StringVal(entry))
	}
	return listOf(cty.String, entries), nil
}

func listOf(kind cty.Type, elements []cty.Value) cty.Value {
	if len(elements) == 0 {
		return cty.ListValEmpty(kind)
	}
	return cty.ListVal(elements)
}

// lengthFunc also takes text and objects, which cty's does not.
var lengthFunc = function.New(&function.Spec{
	Params: []function.Parameter{{Name: "value", Type: cty.DynamicPseudoType}},
	Type:   function.StaticReturnType(cty.Number),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		switch kind := args[0].Type(); {
		case kind == cty.String:
			return stdlib.Strlen(args[0])
		case kind.IsObjectType():
			return cty.NumberIntVal(int64(args[0].LengthInt())), nil
		default:
			return stdlib.Length(args[0])
		}
	},
})

// distinctFunc takes linear time, where cty's takes quadratic.
var distinctFunc = function.New(&function.Spec{
	Params: stdlib.DistinctFunc.Params(),
	Type:   func(args []cty.Value) (cty.Type, error) { return args[0].Type(), nil },
	Impl: func(args []cty.Value, kind cty.Type) (cty.Value, error) {
		if !args[0].IsWhollyKnown() {
			return cty.UnknownVal(kind), nil
		}
		seen := map[string]bool{}
		var kept []cty.Value
		for _, element := range args[0].Elements() {
			if key := element.GoString(); !seen[key] {
				seen[key] = true
				kept = append(kept, element)
			}
		}
		return listOf(kind.ElementType(), kept), nil
	},
})

// rangeFunc goes on past 1,024 elements, where cty's stops.
var rangeFunc = function.New(&function.Spec{
	VarParam: &function.Parameter{Name: "numbers", Type: cty.Number},
	Type:     function.StaticReturnType(cty.List(cty.Number)),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		if len(args) == 0 || len(args) > 3 {
			return cty.NilVal, errors.New("it takes an end, a start and an end, or a start, an end and a step")
		}
		if len(args) == 1 {
			args = []cty.Value{cty.Zero, args[0]}
		}
		start, span := args[0], args[1].Subtract(args[0])
		step := cty.NumberIntVal(int64(span.AsBigFloat().Sign() | 1))
		if len(args) == 3 {
			step = args[2]
		}
		if sign := step.AsBigFloat().Sign(); sign == 0 || sign == -span.AsBigFloat().Sign() {
			return cty.NilVal, errors.New("the step never leads from the start to the end")
		}
		count := number(span.Divide(step))
		if count*elementSize > float64(maxValueSize) {
			return cty.NilVal, errMemory
		}
		var numbers []cty.Value
		for i := int64(0); float64(i) < count; i++ {
			numbers = append(numbers, start.Add(step.Multiply(cty.NumberIntVal(i))))
		}
		return listOf(cty.Number, numbers), nil
	},
})

func number(value cty.Value) float64 {
	result, _ := value.AsBigFloat().Float64()
	return result
}
