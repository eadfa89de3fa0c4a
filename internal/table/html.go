package table

import (
	"html"
	"io"
	"strings"
)

// WriteHTML writes the document as one page.
func WriteHTML(w io.Writer, document Document) error {
	var text strings.Builder
	if err := (Terminal{Width: 160}).Write(&text, document); err != nil {
		return err
	}
	return writeAll(w, []byte("<!doctype html>\n<meta charset=\"utf-8\">\n<pre>"+html.EscapeString(text.String())+"</pre>\n"))
}
