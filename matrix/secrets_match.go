package matrix

import (
	"cmp"
	"encoding/base64"
	"html"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// span is the bytes of a text from start up to end.
type span struct{ start, end int }

// matcher finds texts in any letter case, and through the escapes of URLs, JSON, logs and
// HTML. Its time does not grow with their number, as each cell may bring its own.
type matcher struct {
	levels map[string]secrecy
	// lengths has the lengths of the keys of levels that start alike, in order.
	lengths map[[minSecret]byte][]int
}

func (m *matcher) add(text string, level secrecy) {
	if m.levels == nil {
		m.levels, m.lengths = map[string]secrecy{}, map[[minSecret]byte][]int{}
	}
	if len(text) < minSecret {
		return
	}
	text = fold(text)
	m.levels[text] = max(m.levels[text], level)
	start := [minSecret]byte([]byte(text[:minSecret]))
	if i, found := slices.BinarySearch(m.lengths[start], len(text)); !found {
		m.lengths[start] = slices.Insert(m.lengths[start], i, len(text))
	}
}

// find returns the places of the texts of a level and above. They may overlap.
func (m *matcher) find(text string, minLevel secrecy) []span {
	const maxEncodings = 2 // Such as JSON in a query.
	if len(m.levels) == 0 {
		return nil
	}
	return m.findEncoded(text, minLevel, maxEncodings)
}

func (m *matcher) findEncoded(text string, minLevel secrecy, encodings int) (found []span) {
	folded := fold(text)
	for i, covered := 0, 0; i+minSecret <= len(folded); i++ {
		for _, length := range slices.Backward(m.lengths[[minSecret]byte([]byte(folded[i:i+minSecret]))]) {
			if at := (span{i, i + length}); covered < at.end && at.end <= len(folded) && m.levels[folded[i:at.end]] >= minLevel && !isInWord(folded, at) {
				found, covered = append(found, at), at.end
			}
		}
	}
	if encodings == 0 {
		return found
	}
	if decoded, shifts := unescape(text); len(shifts) > 0 {
		for _, at := range m.findEncoded(decoded, minLevel, encodings-1) {
			found = append(found, span{shifts.before(at.start), shifts.before(at.end)})
		}
	}
	return found
}

// isInWord reports whether a short word or number is part of a longer one, as "test" is of "latest".
func isInWord(text string, at span) bool {
	const maxShort = 6
	if at.end-at.start > maxShort {
		return false
	}
	for _, class := range []string{"abcdefghijklmnopqrstuvwxyz", "0123456789"} {
		if strings.Trim(text[at.start:at.end], class) == "" {
			return strings.ContainsAny(text[max(at.start-1, 0):at.start]+text[at.end:min(at.end+1, len(text))], class)
		}
	}
	return false
}

// fold writes letters in lower case, and + as the space that it is in a query. Each byte keeps its place.
func fold(text string) string {
	folded := []byte(text)
	for i, r := range text {
		if r == '+' {
			folded[i] = ' '
		} else if lower := unicode.ToLower(unicode.ToUpper(r)); lower != r && utf8.RuneLen(lower) == utf8.RuneLen(r) {
			utf8.EncodeRune(folded[i:], lower)
		}
	}
	if string(folded) == text {
		return text
	}
	return string(folded)
}

// shift says that what stands at an offset after unescaping stood further on by some bytes.
type shift struct{ offset, bytes int32 }

type shifts []shift

// before returns where an offset was before unescaping.
func (s shifts) before(offset int) int {
	if i := sort.Search(len(s), func(i int) bool { return int(s[i].offset) > offset }); i > 0 {
		return offset + int(s[i-1].bytes)
	}
	return offset
}

var escape = regexp.MustCompile(`(?i)^(?:(?:%|\\x)[0-9a-f]{2}|\\ud[89ab][0-9a-f]{2}\\u[0-9a-f]{4}|\\u[0-9a-f]{4}|\\["'\\/bfnrt]|&(?:#\w{1,7}|amp|lt|gt|quot|apos);)`)

func unescape(text string) (string, shifts) {
	const maxEscape = 12
	var decoded strings.Builder
	var moved shifts
	done := 0
	for i := 0; i < len(text); i++ {
		if b := text[i]; b != '%' && b != '\\' && b != '&' {
			continue
		}
		if escaped := escape.FindString(text[i:min(i+maxEscape, len(text))]); escaped != "" {
			decoded.WriteString(text[done:i])
			decoded.WriteString(unescapeOne(strings.ToLower(escaped)))
			done = i + len(escaped)
			moved, i = append(moved, shift{int32(decoded.Len()), int32(done - decoded.Len())}), done-1
		}
	}
	if done == 0 {
		return text, nil
	}
	return decoded.String() + text[done:], moved
}

func unescapeOne(escaped string) string {
	hex := func(digits string) rune {
		number, _ := strconv.ParseUint(digits, 16, 16) // The pattern has checked them.
		return rune(number)
	}
	switch {
	case escaped[0] == '&':
		return html.UnescapeString(escaped)
	case escaped[0] == '%' || escaped[1] == 'x':
		return string([]byte{byte(hex(escaped[len(escaped)-2:]))})
	case len(escaped) == len(`\ud83d\ude00`):
		return string(utf16.DecodeRune(hex(escaped[2:6]), hex(escaped[8:])))
	case escaped[1] == 'u':
		return string(hex(escaped[2:]))
	default:
		control, _ := strconv.Unquote(`"` + escaped + `"`)
		return cmp.Or(control, escaped[1:])
	}
}

// base64Forms returns what a text becomes in base64: alone, and at each alignment within a longer text.
func base64Forms(text string) (forms []string) {
	const minForm = 7 // A shorter one would turn up by chance.
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		forms = append(forms, encoding.EncodeToString([]byte(text)))
		for ahead := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, ahead), text...))
			forms = append(forms, encoded[(8*ahead+5)/6:8*(ahead+len(text))/6])
		}
	}
	return slices.DeleteFunc(forms, func(form string) bool { return len(form) < minForm })
}

// hideSpans replaces each run of overlapping spans.
func hideSpans(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	var shown strings.Builder
	done := 0
	for _, at := range spans {
		if at.start >= done {
			shown.WriteString(text[done:at.start] + hiddenText)
		}
		done = max(done, at.end)
	}
	return shown.String() + text[done:]
}
