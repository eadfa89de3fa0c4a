package placeholder

import "bytes"

// Template is a text that is ready to be filled in.
type Template struct {
	holes []hole
	end   string
}

type hole struct {
	before  string
	source  Source
	index   int
	escapes []Escape
}

// Values supplies one request's values.
type Values interface {
	// AppendValue gets the index that Parse was given for the value.
	AppendValue(dst []byte, source Source, index int) []byte
}

// Parse prepares a text. index numbers a column or a capture, or refuses an unknown one.
func Parse(text string, index func(Value) (int, error)) (Template, error) {
	literals, values := Split(text)
	t := Template{end: literals[len(values)]}
	for i, v := range values {
		number, err := index(v)
		if err != nil {
			return Template{}, err
		}
		// Ids and numbers are letters and digits, which only a JSON value may have to quote.
		if v.Source != Row && v.Source != Captured && (v.Source != ID || !bytes.Contains(v.Escapes, []Escape{JSONValue})) {
			v.Escapes = nil
		}
		t.holes = append(t.holes, hole{literals[i], v.Source, number, v.Escapes})
	}
	return t, nil
}

// Varies reports whether the template has a placeholder.
func (t *Template) Varies() bool { return len(t.holes) > 0 }

// Append appends the filled text to dst, and allocates only to grow that.
func (t *Template) Append(dst []byte, values Values) []byte {
	for i := range t.holes {
		h := &t.holes[i]
		dst = append(dst, h.before...)
		start := len(dst)
		dst = values.AppendValue(dst, h.source, h.index)
		for _, e := range h.escapes {
			end := len(dst)
			dst = appendEscaped(dst, dst[start:end], e)
			dst = append(dst[:start], dst[end:]...)
		}
	}
	return append(dst, t.end...)
}

// Literal returns the template of a text that is not to be searched for placeholders.
func Literal(text string) Template { return Template{end: text} }
