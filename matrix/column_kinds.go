package matrix

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"benchmatrix/internal/human"
)

type (
	count   = Measured[int64]
	figure  = Measured[float64]
	numeric interface{ int | int64 | float64 }
)

// significantDigits is enough to check rps against ok / elapsed_s, and keeps a git diff short.
const significantDigits = 6

func asIdentity(columns ...Column) []Column {
	for i := range columns {
		columns[i].identity = true
	}
	return columns
}

func textColumn(name string, field func(*Row) *string) Column {
	return Column{
		Name: name, Kind: KindText,
		text: func(r *Row) string { return *field(r) },
		set:  func(r *Row, text string) error { *field(r) = text; return nil },
	}
}

func choiceColumn[T ~string](name string, field func(*Row) *T, fallback T, choices ...T) Column {
	return Column{
		Name: name, Kind: KindText,
		text: func(r *Row) string { return string(*field(r)) },
		set: func(r *Row, text string) error {
			value := T(strings.ToLower(text))
			if value == "" {
				value = fallback
			} else if !slices.Contains(choices, value) {
				return fmt.Errorf("%q is not one of %q", text, choices)
			}
			*field(r) = value
			return nil
		},
	}
}

func keepaliveColumn() Column {
	return Column{
		Name: "keepalive", Kind: KindBool,
		text: func(r *Row) string { return strconv.FormatBool(r.Keepalive) },
		set: func(r *Row, text string) (err error) {
			r.Keepalive, err = parseBool(text, true)
			return err
		},
	}
}

// lowerBoundColumn is empty where the client's CPU was not measured, as in an import.
func lowerBoundColumn() Column {
	return Column{
		Name: "lower_bound", Kind: KindBool,
		text: func(r *Row) string {
			if !r.IsLowerBound() && !r.ClientCPUPct.Known {
				return ""
			}
			return strconv.FormatBool(r.IsLowerBound())
		},
		set: func(r *Row, text string) (err error) {
			r.LowerBound, err = parseBool(text, false)
			return err
		},
	}
}

func parseBool(text string, fallback bool) (bool, error) {
	switch strings.ToLower(text) {
	case "":
		return fallback, nil
	case "true":
		return true, nil
	case "false":
		return false, nil
	}
	return fallback, fmt.Errorf("%q is neither true nor false", text)
}

// amountColumn is an identity column in which 0 stands for "not set".
func amountColumn[T numeric](name string, field func(*Row) *T) Column {
	return Column{
		Name: name, Kind: kindOf[T](),
		text: func(r *Row) string {
			if *field(r) == 0 {
				return ""
			}
			return exactText(float64(*field(r)))
		},
		set: func(r *Row, text string) (err error) {
			*field(r), err = parseColumnNumber[T](text)
			return err
		},
		number: func(r *Row) (float64, bool) { return float64(*field(r)), *field(r) != 0 },
	}
}

var streamsColumn = Column{
	Name: "streams", Kind: KindInteger, identity: true,
	text: func(r *Row) string { return strconv.Itoa(max(r.Streams, 1)) },
	set: func(r *Row, text string) (err error) {
		r.Streams, err = parseColumnNumber[int](text)
		return err
	},
	number: func(r *Row) (float64, bool) { return float64(max(r.Streams, 1)), true },
}

func secondsColumn(name string, field func(*Row) *time.Duration) Column {
	// Duration.Seconds adds two floats, which can leave 1.1400000000000001.
	seconds := func(r *Row) float64 { return float64(*field(r)) / float64(time.Second) }
	return Column{
		Name: name, Kind: KindNumber,
		text: func(r *Row) string {
			if *field(r) == 0 {
				return ""
			}
			return exactText(seconds(r))
		},
		set: func(r *Row, text string) error {
			value, err := parseColumnNumber[float64](text)
			if value >= math.MaxInt64/float64(time.Second) {
				return fmt.Errorf("%q is too many seconds", text)
			}
			*field(r) = time.Duration(math.Round(value * float64(time.Second)))
			return err
		},
		number: func(r *Row) (float64, bool) { return seconds(r), *field(r) != 0 },
	}
}

func measuredColumn[T int64 | float64](name string, field func(*Row) *Measured[T]) Column {
	kind := kindOf[T]()
	return Column{
		Name: name, Kind: kind,
		text: func(r *Row) string {
			switch value := field(r); {
			case !value.Known:
				return ""
			case kind == KindInteger:
				return strconv.FormatInt(int64(value.Value), 10)
			default:
				return roundedText(float64(value.Value))
			}
		},
		set: func(r *Row, text string) error {
			value, err := parseColumnNumber[T](text)
			*field(r) = Measured[T]{Value: value, Known: text != "" && err == nil}
			return err
		},
		number: func(r *Row) (float64, bool) { return float64(field(r).Value), field(r).Known },
	}
}

func runsColumn(name string, field func(*Row) *[]float64) Column {
	return Column{
		Name: name, Kind: KindNumbers,
		text: func(r *Row) string {
			words := make([]string, len(*field(r)))
			for i, value := range *field(r) {
				words[i] = roundedText(value)
			}
			return strings.Join(words, " ")
		},
		set: func(r *Row, text string) error {
			var values []float64
			for word := range strings.FieldsSeq(text) {
				value, err := parseColumnNumber[float64](word)
				if err != nil {
					return err
				}
				values = append(values, value)
			}
			*field(r) = values
			return nil
		},
	}
}

// causeColumn takes any code, so that a newer release's table still opens.
func causeColumn() Column {
	return Column{
		Name: "cause", Kind: KindText,
		text: func(r *Row) string {
			words := make([]string, len(r.Causes))
			for i, cause := range r.Causes {
				words[i] = string(cause)
			}
			return strings.Join(words, " ")
		},
		set: func(r *Row, text string) error {
			r.Causes = nil
			for word := range strings.FieldsSeq(strings.ToLower(text)) {
				r.Causes = append(r.Causes, Cause(word))
			}
			return nil
		},
	}
}

// tierCPUColumn reads as "nginx=3.5 php-fpm=91". A tier's name has no space.
func tierCPUColumn() Column {
	return Column{
		Name: "tier_cpu_pct", Kind: KindText,
		text: func(r *Row) string {
			words := make([]string, len(r.TierCPU))
			for i, cpu := range r.TierCPU {
				words[i] = cpu.Tier + "=" + roundedText(cpu.Pct)
			}
			return strings.Join(words, " ")
		},
		set: func(r *Row, text string) error {
			r.TierCPU = nil
			for word := range strings.FieldsSeq(text) {
				tier, number, _ := strings.Cut(word, "=")
				pct, err := parseColumnNumber[float64](number)
				if tier == "" || number == "" || err != nil {
					return fmt.Errorf("%q is not a program and a percentage, such as nginx=3.5", word)
				}
				r.TierCPU = append(r.TierCPU, TierCPU{Tier: tier, Pct: pct})
			}
			return nil
		},
	}
}

func axisColumn(name string) Column {
	return Column{
		Name: axisPrefix + name, Kind: KindAxis, identity: true,
		text: func(r *Row) string { return r.Axis(name) },
		set: func(r *Row, text string) error {
			// Rows are copied by value, so the slice may be another row's too.
			axes := slices.DeleteFunc(slices.Clone(r.Axes), func(a AxisValue) bool { return a.Name == name })
			if text != "" {
				axes = append(axes, AxisValue{Name: name, Value: text})
			}
			r.Axes = axes
			return nil
		},
		number: func(r *Row) (float64, bool) {
			value, err := strconv.ParseFloat(r.Axis(name), 64)
			return value, err == nil && exactText(value) == r.Axis(name) && !math.IsInf(value, 0) && !math.IsNaN(value)
		},
	}
}

func kindOf[T numeric]() Kind {
	if T(1)/2 == 0 {
		return KindInteger
	}
	return KindNumber
}

// parseColumnNumber reads a number that is not negative. Empty text is 0.
func parseColumnNumber[T numeric](text string) (T, error) {
	if text == "" {
		return 0, nil
	}
	if integer, err := strconv.ParseInt(text, 10, 64); err == nil && integer >= 0 {
		return T(integer), nil
	}
	value, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || strings.Trim(text, "0123456789.eE+-") != "":
		return 0, fmt.Errorf("%q is not a number", text)
	case value < 0:
		return 0, fmt.Errorf("%q is negative", text)
	case kindOf[T]() == KindInteger && value >= math.MaxInt64:
		return 0, fmt.Errorf("%q is too large", text)
	case kindOf[T]() == KindInteger && value != math.Trunc(value):
		return 0, fmt.Errorf("%q is not a whole number", text)
	}
	return T(value), nil
}

func exactText(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func roundedText(value float64) string { return exactText(human.Round(value, significantDigits)) }
