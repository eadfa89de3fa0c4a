package resultcsv

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"benchmatrix/matrix"
)

// The decimal marks. The one that a file does not use may separate its thousands.
const (
	point = "."
	comma = ","
)

// spacers separate thousands under either decimal mark.
const spacers = " \u00A0\u202F\u2009'’"

// plain rewrites a number for strconv, or returns "" if it is none under that decimal mark.
func plain(text, mark string) string {
	if isDigits(text) {
		return text
	}
	mantissa, exponent := strings.TrimPrefix(text, "+"), ""
	if at := strings.IndexAny(mantissa, "eE"); at >= 0 {
		mantissa, exponent = mantissa[:at], mantissa[at:]
		if digits := strings.TrimLeft(exponent[1:], "+-"); !isDigits(digits) || len(exponent) > len(digits)+2 {
			return ""
		}
	}
	integer, fraction, hasMark := strings.Cut(mantissa, mark)
	if hasMark && !isDigits(fraction) {
		return ""
	}
	if !isDigits(integer) && (integer != "" || !hasMark) {
		if integer = ungroup(integer); integer == "" || exponent != "" {
			return ""
		}
	}
	if hasMark {
		return integer + point + fraction + exponent
	}
	return integer + exponent
}

// ungroup returns the digits of "1,234,567" or India's "12,34,567", and "" for anything else.
func ungroup(text string) string {
	rest := strings.TrimLeft(text, "0123456789")
	if lead := len(text) - len(rest); lead < 1 || lead > 3 || text[0] == '0' || rest == "" {
		return ""
	}
	spacer := string([]rune(rest)[0])
	if !strings.Contains(spacers+point+comma, spacer) {
		return ""
	}
	groups := strings.Split(text, spacer)
	for i, group := range groups[1:] {
		indian := len(group) == 2 && spacer == comma && i < len(groups)-2 && len(groups[0]) < 3
		if !isDigits(group) || len(group) != 3 && !indian {
			return ""
		}
	}
	return strings.Join(groups, "")
}

func isDigits(text string) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return text != ""
}

// readings returns what a number means with a decimal point and with a decimal comma.
func readings(text string, kind matrix.Kind) (withPoint, withComma string) {
	withPoint, withComma = plain(text, point), plain(text, comma)
	// A count of "1.234" can only be 1234.
	if kind == matrix.KindInteger && withPoint != withComma && withPoint != "" && withComma != "" && !strings.HasSuffix(text, "000") {
		if strings.Contains(text, point) {
			return "", withComma
		}
		return withPoint, ""
	}
	return withPoint, withComma
}

// notation is how a file writes its numbers. It is learnt from those that have only one reading.
type notation struct {
	separator       rune
	points, commas  bool
	groupsThousands bool
}

// isPlain reports whether a number needs no rewriting, which saves time on most files.
func (n *notation) isPlain(text string, kind matrix.Kind) bool {
	integer, fraction, hasPoint := strings.Cut(text, point)
	return text == "" || isDigits(integer) && (!hasPoint || isDigits(fraction) && n.points && !n.commas && kind != matrix.KindInteger)
}

func (n *notation) observe(text string, kind matrix.Kind) {
	if n.isPlain(text, kind) {
		return
	}
	withPoint, withComma := readings(text, kind)
	n.points = n.points || withPoint != "" && withComma == ""
	n.commas = n.commas || withComma != "" && withPoint == ""
}

// mark returns the decimal mark under which to read text, or "" if the file leaves it open.
func (n *notation) mark(text string, kind matrix.Kind) string {
	switch {
	case n.points && n.commas && kind != matrix.KindInteger:
		return ""
	case n.points && !n.commas:
		return point
	case n.commas && !n.points:
		return comma
	case kind == matrix.KindInteger && strings.Contains(text, point):
		// Nobody writes a count with three decimals, unless the other numbers have them too.
		return comma
	case kind == matrix.KindInteger || n.separator == ',':
		return point
	case n.separator == ';' && strings.Contains(text, comma):
		return comma
	}
	return ""
}

// number rewrites a field for Column.Set, which then refuses what is no number.
func (n *notation) number(text string, kind matrix.Kind) (string, error) {
	if n.isPlain(text, kind) {
		return text, nil
	}
	withPoint, withComma := readings(text, kind)
	chosen := max(withPoint, withComma)
	switch {
	case chosen == "" && strings.HasSuffix(text, point):
		return "", fmt.Errorf("%q ends in its decimal point: it is cut off", text)
	case chosen == "":
		return text, nil
	case withPoint != "" && withComma != "" && withPoint != withComma:
		if chosen = map[string]string{point: withPoint, comma: withComma}[n.mark(text, kind)]; chosen == "" {
			return "", fmt.Errorf("%q may be %s or %s, and the other numbers don't show which: save the file without thousands separators, with commas between the fields and decimal points",
				text, withPoint, withComma)
		}
	}
	n.groupsThousands = n.groupsThousands || len(chosen) < len(strings.TrimPrefix(text, "+"))
	return chosen, nil
}

// list rewrites the repeats' values. A spreadsheet takes several for text and
// one for a number, so that their notation need not be the file's. The cell's
// own figure tells which reading is meant.
func (n *notation) list(text string, figure float64) (string, error) {
	if strings.Trim(text, "0123456789. ") == "" && n.points && !n.commas && !n.groupsThousands {
		return text, nil
	}
	words := strings.Fields(text)
	if single, err := n.number(text, matrix.KindNumber); err == nil && len(words) > 1 && distance(single, figure) < 0.01 {
		return single, nil
	}
	for i, word := range words {
		withPoint, withComma := readings(word, matrix.KindNumber)
		var err error
		switch ambiguous := withPoint != "" && withComma != ""; {
		case ambiguous && figure > 0 && distance(withComma, figure) < distance(withPoint, figure):
			words[i] = withComma
		case ambiguous && (figure > 0 || len(words) > 1 && strings.Contains(word, point)):
			words[i] = withPoint
		default:
			if words[i], err = n.number(word, matrix.KindNumber); err != nil {
				return "", err
			}
		}
	}
	return strings.Join(words, " "), nil
}

// distance is the logarithm of the ratio between a number and a figure, without its sign.
func distance(number string, figure float64) float64 {
	value, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return math.Inf(1)
	}
	return math.Abs(math.Log(value / figure))
}

// axis undoes what a spreadsheet does to a value that it takes for a number. Other text stays.
func (n *notation) axis(text string) string {
	number := plain(text, cmp.Or(n.mark(text, matrix.KindNumber), point))
	switch {
	case len(text) > 1 && text[0] == '-' && isDigits(text[1:2]):
		return "-" + n.axis(text[1:])
	case number == "" || text[0] == '+' || len(number) < len(text) && !n.groupsThousands:
		return text
	case strings.Contains(number, "E+") || strings.Contains(number, "E-"):
		if value, err := strconv.ParseFloat(number, 64); err == nil {
			return strconv.FormatFloat(value, 'f', -1, 64)
		}
		return text
	}
	return number
}

// isRounded reports whether scientific notation has probably cost a count its
// last digits. Round ones, as 1.00E+05 and 1.50E+07, are taken to be exact.
func isRounded(number string) bool {
	at := strings.IndexAny(number, "eE")
	if at < 0 {
		return false
	}
	integer, fraction, _ := strings.Cut(number[:at], point)
	exponent, _ := strconv.Atoi(number[at+1:])
	return exponent > len(fraction) && len(strings.Trim(integer+fraction, "0")) > 2
}
