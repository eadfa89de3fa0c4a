package hclsafe

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

const maxArguments = 10_000

// checkCall refuses a call whose result would be past the limits.
func checkCall(name string, args []cty.Value) error {
	if len(args) > maxArguments {
		return errors.New("the limit is 10,000 arguments")
	}
	all := cty.TupleVal(args)
	var s sizer
	if err := s.add(all, -1); err != nil || !all.IsWhollyKnown() {
		return err
	}
	if readsHugeNumber(name, args) {
		return errNumber
	}
	if name == "jsondecode" && jsonDepth(Bytes(args[0].AsString())) > maxDepth {
		return errDepth
	}
	if growth(name, args, float64(s.size)) > float64(maxValueSize) {
		return errMemory
	}
	return nil
}

var (
	numberVerb = regexp.MustCompile(`%[^a-zA-Z%]*[bdoxXeEfgG]`)
	verbFlags  = regexp.MustCompile(`%[^a-zA-Z%]*`)
	digitRun   = regexp.MustCompile(`[0-9]+`)
)

func readsHugeNumber(name string, args []cty.Value) bool {
	switch name {
	case "tonumber":
		return hasHugeNumber(args[0])
	case "parseint":
		return args[0].Type() == cty.String && len(args[0].AsString()) > maxDigits
	case "format", "formatlist":
		return numberVerb.MatchString(args[0].AsString()) && slices.ContainsFunc(args[1:], hasHugeNumber)
	case "lookup":
		return args[0].Type().Equals(cty.Map(cty.Number)) && hasHugeNumber(args[2])
	default:
		return false
	}
}

// growth is an upper estimate of what a call builds beyond the size of its arguments.
func growth(name string, args []cty.Value, size float64) float64 {
	text := func(i int) string { return args[i].AsString() }
	count := func(i int, part string) float64 { return float64(strings.Count(text(i), part)) }
	length := func(i int) float64 { return float64(len(text(i))) }
	switch name {
	case "setproduct":
		product := float64(len(args)+1) * elementSize
		for _, arg := range args {
			product *= elementCount(arg)
		}
		return product
	case "format", "formatlist":
		return formatGrowth(text(0), args[1:], name == "formatlist")
	case "indent":
		return (count(1, "\n") + 1) * number(args[0])
	case "join":
		return length(0) * size / elementSize
	case "replace":
		return count(0, text(1)) * length(2)
	case "split":
		return count(1, text(0)) * elementSize
	case "lines":
		return (count(0, "\n") + count(0, "\r") - count(0, "\r\n") + count(0, "\uFEFF") + count(0, "ï»¿")) * elementSize
	case "csvdecode":
		// Each line makes a row, and one value more than it has commas.
		return (count(0, ",") + 2*max(count(0, "\n"), count(0, "\r"))) * elementSize
	case "jsondecode":
		return (count(0, ",") + count(0, "\n") + count(0, "\r") + count(0, "[") + count(0, "{")) * 2 * elementSize
	case "jsonencode", "urlencode", "formatdate":
		return 3 * size
	case "regexall":
		return matchGrowth(text(0), text(1), (count(0, "(")+1)*elementSize)
	case "regexreplace":
		return matchGrowth(text(1), text(0), length(2)+elementSize) + count(2, "$")*length(0)
	default:
		return 0
	}
}

func elementCount(value cty.Value) float64 {
	if value.IsNull() || !value.CanIterateElements() {
		return 1
	}
	return float64(value.LengthInt())
}

func formatGrowth(format string, args []cty.Value, perElement bool) float64 {
	verbs := float64(strings.Count(format, "%"))
	if verbs > maxArguments {
		return math.Inf(1)
	}
	results, widths, maxSize := 1.0, 0.0, 0.0
	for _, flags := range verbFlags.FindAllString(format, -1) {
		for _, digits := range digitRun.FindAllString(flags, 4) {
			width, _ := strconv.ParseFloat(digits, 64)
			widths += width
		}
	}
	for _, arg := range args {
		var s sizer
		_ = s.add(arg, 0) // checkCall has found it within the limits.
		if perElement {
			results = max(results, elementCount(arg))
			s.size /= int(max(elementCount(arg), 1))
		}
		maxSize = max(maxSize, float64(s.size))
	}
	return results * (float64(len(format)) + 4*widths + verbs*maxSize)
}

func matchGrowth(pattern, text string, perMatch float64) float64 {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return 0 // The function itself reports it.
	}
	return perMatch * float64(len(compiled.FindAllStringIndex(text, int(float64(maxValueSize)/perMatch)+1)))
}

func jsonDepth(text string) int {
	depth, maxSeen, quoted := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case quoted:
		case b == '[' || b == '{':
			depth++
			maxSeen = max(maxSeen, depth)
		case b == ']' || b == '}':
			depth--
		}
	}
	return maxSeen
}
