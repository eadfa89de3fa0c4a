package matrix

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
)

const (
	maxDuration = 366 * 24 * time.Hour
	maxSize     = 1 << 40
)

// value is an evaluated attribute, or an element of one. Its methods record a
// mistake and return something harmless, so that callers need not check each.
type value struct {
	cty       cty.Value
	scope     *scope
	from      *expression
	at        hcl.Range
	sensitive bool
}

// get evaluates an attribute. One that is absent or null is not set.
func (s *scope) get(b *block, name string) value {
	return s.valueOf(b.attributes[name], hclsafe.Text)
}

func (s *scope) valueOf(e *expression, mode hclsafe.Mode) value {
	if e == nil {
		return value{cty: cty.NullVal(cty.DynamicPseudoType), scope: s}
	}
	return value{scope: s, from: e, at: e.syntax.Range()}.with(s.evaluate(e, mode))
}

func (v value) with(marked cty.Value) value {
	v.sensitive = v.sensitive || marked.IsMarked()
	v.cty, _ = marked.Unmark()
	if v.sensitive {
		eachText(v.cty, false, func(text string) { v.scope.secrets.add(text, secretInput) })
	}
	return v
}

func (v value) isSet() bool { return !v.cty.IsNull() }

func (v value) is(kind cty.Type) bool { return v.isSet() && v.cty.IsKnown() && v.cty.Type() == kind }

func (v value) fail(detail string, args ...any) {
	v.scope.fail(v.at, "Invalid "+v.from.name, "%s%s", fmt.Sprintf(detail, args...), v.scope.cellNote(v.from))
}

// need records a mistake: what the value should have been, and what it was.
func (v value) need(what string, hint ...string) {
	v.fail("%s must be %s, not %s.%s", v.from.name, what, v.describe(), strings.Join(hint, ""))
}

func (v value) describe() string {
	switch kind := v.cty.Type(); {
	case !v.isSet():
		return "null"
	case isList(kind):
		return "a list"
	case !kind.IsPrimitiveType():
		return "an object"
	case !v.cty.IsKnown() || v.sensitive || v.from.isSecret():
		return "this " + kind.FriendlyName()
	case kind == cty.String:
		return strconv.Quote(human.Shorten(v.scope.secrets.redactInput(v.cty.AsString()), 60))
	default:
		return human.Shorten(primitiveText(v.cty), 60)
	}
}

func isList(kind cty.Type) bool { return kind.IsTupleType() || kind.IsListType() || kind.IsSetType() }

func primitiveText(primitive cty.Value) string {
	switch primitive.Type() {
	case cty.String:
		return primitive.AsString()
	case cty.Bool:
		return strconv.FormatBool(primitive.True())
	default:
		number := primitive.AsBigFloat()
		if integer, _ := number.Int(nil); number.IsInt() {
			return integer.String()
		}
		nearest, _ := number.Float64()
		return exactText(nearest)
	}
}

// public refuses a sensitive value, in a place whose value is stored.
func (v value) public() value {
	if v.sensitive {
		v.fail("%s is written to the results, so it cannot come from a sensitive variable.", v.from.name)
	}
	return v
}

// list returns the elements, or the value itself if it is not a list.
func (v value) list() []value {
	if !v.isSet() {
		return nil
	}
	if !isList(v.cty.Type()) {
		return []value{v}
	}
	elements := make([]value, 0, v.cty.LengthInt())
	written, _ := v.from.syntax.(*hclsyntax.TupleConsExpr)
	for i, element := range v.cty.AsValueSlice() {
		elements = append(elements, v.with(element))
		if written != nil && i < len(written.Exprs) {
			elements[i].at = written.Exprs[i].Range()
		}
	}
	return elements
}

func (v value) nonEmptyList() []value {
	elements := v.list()
	if v.isSet() && len(elements) == 0 {
		v.fail("%s is an empty list. Give it at least one value.", v.from.name)
	}
	return elements
}

type entry struct {
	key string
	value
}

// entries returns an object's members in the order of their keys, without the null ones.
func (v value) entries() []entry {
	if !v.isSet() {
		return nil
	}
	if kind := v.cty.Type(); !kind.IsObjectType() && !kind.IsMapType() {
		v.need(`an object, as in { NAME = "value" }`)
		return nil
	}
	var entries []entry
	for key, member := range v.cty.Elements() {
		if !member.IsNull() {
			entries = append(entries, entry{key.AsString(), v.with(member)})
		}
	}
	return entries
}

// text reads text that the plan keeps.
func (v value) text() string {
	text := v.transientText()
	v.scope.keep(v.scope.evaluator.Unshared(text), v.at)
	return text
}

func (v value) transientText() string {
	if !v.isSet() || !v.cty.Type().IsPrimitiveType() {
		v.need("text")
		return ""
	}
	return hclsafe.Bytes(primitiveText(v.cty))
}

// or reads a value that is set, and returns fallback for one that is not.
func or[T any](v value, fallback T, read func(value) T) T {
	if !v.isSet() {
		return fallback
	}
	return read(v)
}

func (v value) optionalText() string { return or(v, "", value.text) }

// word returns a string value trimmed and in lower case, and "" for any other value.
func (v value) word() string {
	if !v.is(cty.String) {
		return ""
	}
	return strings.ToLower(strings.TrimSpace(v.cty.AsString()))
}

func (v value) boolean() bool {
	if v.is(cty.Bool) {
		return v.cty.True()
	}
	if word := v.word(); word != "true" && word != "false" {
		v.need("true or false")
	}
	return v.word() == "true"
}

func choice[T ~string](choices ...T) func(value) T {
	return func(v value) T {
		if slices.Contains(choices, T(v.word())) {
			return T(v.word())
		}
		names := make([]string, len(choices))
		for i, name := range choices {
			names[i] = string(name)
		}
		v.need(`one of "`+strings.Join(names, `", "`)+`"`, hclsafe.DidYouMean(v.word(), names))
		return choices[0]
	}
}

var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)

// parseDecimal takes no hexadecimal, "NaN" or "Inf".
func parseDecimal(text string) (float64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil && decimal.MatchString(text)
}

func (v value) asNumber() (float64, bool) {
	if v.is(cty.Number) {
		number, _ := v.cty.AsBigFloat().Float64()
		return number, true
	}
	return parseDecimal(v.word())
}

func (v value) separatorHint() string {
	if strings.ContainsAny(v.word(), ",_ '") {
		return " Write a number without separators, as in 10000 or 1.5, and a list in brackets."
	}
	return ""
}

func between(low, high float64) func(value) float64 {
	return func(v value) float64 {
		number, ok := v.asNumber()
		if !ok || number < low || number > high {
			v.need(fmt.Sprintf("a number from %s to %s", human.Number(low), human.Number(high)), v.separatorHint())
			return low
		}
		return number
	}
}

func integer[T int | int64](low, high T) func(value) T {
	return func(v value) T {
		switch number, ok := v.asNumber(); {
		case !ok || number != math.Trunc(number):
			v.need("a whole number", v.separatorHint())
		case number < float64(low):
			v.need("at least " + human.Count(low))
		case number > float64(high):
			v.need("within the limit of " + human.Count(high))
		default:
			return T(number)
		}
		return low
	}
}

// durationOrZero reads a duration that may be 0.
func (v value) durationOrZero() time.Duration {
	number, isNumber := v.asNumber()
	span, err := time.ParseDuration(strings.ReplaceAll(v.word(), " ", ""))
	switch {
	case isNumber && number == 0:
	case isNumber && number > 0 && !v.sensitive:
		v.need("a duration with a unit", ` Did you mean "`+exactText(number)+`s"?`)
	case err != nil || span < 0:
		v.need(`a duration such as "500ms", "30s", "10m" or "6h"`)
	case span > maxDuration:
		v.need("within the limit of a year")
	default:
		return span
	}
	return 0
}

func (v value) duration() time.Duration {
	span := v.durationOrZero()
	if span == 0 {
		v.need("more than 0")
	}
	return span
}

var (
	sizeText  = regexp.MustCompile(`^(\d{1,30}\.?\d{0,30}|\.\d{1,30})[\s\pZ]*([a-z]*)$`)
	sizeUnits = map[string]int64{"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}
)

func (v value) size() int64 {
	if _, isNumber := v.asNumber(); isNumber {
		return integer[int64](0, maxSize)(v)
	}
	match := sizeText.FindStringSubmatch(v.word())
	if match == nil || sizeUnits[match[2]] == 0 {
		v.need(`a number of bytes, or text such as "1.5kB"`, " The units are B, kB, MB, GB, KiB, MiB and GiB.")
		return 0
	}
	amount, _ := new(big.Rat).SetString(match[1])
	amount.Mul(amount, big.NewRat(sizeUnits[match[2]], 1))
	// A fraction of a byte is rounded in a binary unit, as in "1.1KiB", and refused in "1.5B".
	size, _ := amount.Float64()
	switch {
	case size > maxSize:
		v.need("within the limit of 1,024 GiB")
	case !amount.IsInt() && !strings.Contains(match[2], "i"):
		v.need("a whole number of bytes")
	}
	return int64(math.Round(min(size, maxSize)))
}

func (v value) command() Command {
	if v.isSet() && !isList(v.cty.Type()) {
		v.need(`a list of arguments, as in ["systemctl", "reload", "nginx"]`, ` No shell is involved; for one, write ["sh", "-c", "..."].`)
		return nil
	}
	var command Command
	for i, argument := range v.list() {
		text := argument.text()
		if i == 0 && text == "" || strings.Contains(text, "\x00") {
			argument.fail("A command starts with the name of a program, and holds no NUL character.")
		}
		command = append(command, text)
	}
	return command
}
