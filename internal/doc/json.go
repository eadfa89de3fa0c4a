package doc

import (
	"encoding/json"
	"io"
	"strings"
)

// WriteJSON writes an array with one object a line, its keys in column order.
func WriteJSON(w io.Writer, t Table) error {
	keys := t.Names()
	for i, name := range keys {
		keys[i] = jsonText(name) + ": "
	}
	out := []byte("[")
	for i, row := range t.Rows {
		if i > 0 {
			out = append(out, ',')
		}
		members := make([]string, len(row))
		for j, cell := range row {
			members[j] = keys[j] + jsonValue(cell)
		}
		out = append(out, "\n  {"+strings.Join(members, ", ")+"}"...)
	}
	if len(t.Rows) > 0 {
		out = append(out, '\n')
	}
	return WriteAll(w, append(out, "]\n"...))
}

func jsonValue(cell Cell) string {
	switch cell.Kind {
	case Text:
		return jsonText(cell.Value)
	case Bool, Number:
		return jsonLiteral(cell.Value)
	case Numbers:
		numbers := strings.Fields(cell.Value)
		for i, number := range numbers {
			numbers[i] = jsonLiteral(number)
		}
		return "[" + strings.Join(numbers, ", ") + "]"
	default:
		return "null"
	}
}

// jsonLiteral turns NaN and the infinities, which JSON lacks, into null.
func jsonLiteral(literal string) string {
	if !json.Valid([]byte(literal)) {
		return "null"
	}
	return literal
}

func jsonText(text string) string {
	quoted, _ := json.Marshal(text) // A string always marshals.
	return string(quoted)
}
