package present

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"

	"benchmatrix/internal/chart"
	"benchmatrix/internal/doc"
)

var (
	//go:embed page.css
	styleSheet string
	//go:embed sort.js
	sortScript string
)

// The policy makes the browser refuse any request, and any script but ours.
const pageStart = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-%s'">
<link rel="icon" href="data:,">
<title>%s</title>
<style>
%s</style>
</head>
<body>
`

// page is HTML under construction. All text enters it through escape.
type page struct{ strings.Builder }

func escape(text string) string { return html.EscapeString(doc.Clean(text)) }

func (p *page) printf(format string, values ...any) { fmt.Fprintf(p, format, values...) }

func writeHTML(w io.Writer, document doc.Document) error {
	var p page
	digest := sha256.Sum256([]byte(sortScript))
	p.printf(pageStart, base64.StdEncoding.EncodeToString(digest[:]), escape(pageTitle(document)), styleSheet)
	for i, block := range document {
		if isPlot(block) && (i == 0 || !isPlot(document[i-1])) {
			p.WriteString("<div class=\"plots\">\n")
		}
		if err := p.block(block); err != nil {
			return err
		}
		if isPlot(block) && (i == len(document)-1 || !isPlot(document[i+1])) {
			p.WriteString("</div>\n")
		}
	}
	p.printf("<script>%s</script>\n</body>\n</html>\n", sortScript)
	return doc.WriteAll(w, []byte(p.String()))
}

func pageTitle(document doc.Document) string {
	for _, block := range document {
		if heading, ok := block.(doc.Heading); ok && heading.Level <= 1 {
			return heading.Text
		}
	}
	return "benchmatrix"
}

// isPlot is true of the blocks that stand side by side.
func isPlot(block doc.Block) bool {
	_, ok := block.(doc.LineChart)
	return ok
}

func (p *page) block(block doc.Block) error {
	switch block := block.(type) {
	case doc.Heading:
		p.printf("<h%d>%s</h%[1]d>\n", min(max(block.Level, 1), 6), escape(block.Text))
	case doc.Paragraph:
		p.printf("<p%s>%s</p>\n", toneClass(block.Tone), escape(block.Text))
	case doc.List:
		p.list(block)
	case doc.Table:
		p.table(block, nil)
	case doc.HeatMap:
		p.heatMap(block)
	case doc.LineChart:
		svg, err := chart.Lines(block)
		p.figure("plot", block.Title, block.Y.Label, svg, legend(block.Lines), block.Caption)
		return err
	case doc.IntervalChart:
		svg, err := chart.Intervals(block)
		p.figure("bars", block.Title, "", svg, "", block.Caption)
		return err
	}
	return nil
}

func classes(names ...string) string {
	if joined := JoinKnown(" ", names...); joined != "" {
		return ` class="` + joined + `"`
	}
	return ""
}

func toneClass(tone doc.Tone) string { return classes(toneName(tone)) }

func toneName(tone doc.Tone) string {
	if tone == doc.Plain {
		return ""
	}
	return tone.String()
}

func (p *page) list(list doc.List) {
	if len(list.Items) == 0 {
		return
	}
	tag := "ul"
	if list.Numbered {
		tag = "ol"
	}
	p.printf("<%s>\n", tag)
	for _, item := range list.Items {
		p.printf("<li%s>%s", toneClass(item.Tone), escape(item.Text))
		if len(item.Details) > 0 {
			p.WriteString("<ul>")
			for _, detail := range item.Details {
				p.printf("<li>%s</li>", escape(detail))
			}
			p.WriteString("</ul>")
		}
		p.WriteString("</li>\n")
	}
	p.printf("</%s>\n", tag)
}

// figure takes its drawing and legend as HTML, and the rest as text.
func (p *page) figure(class, title, unit, drawing, legend, caption string) {
	if drawing == "" {
		return
	}
	p.printf("<figure class=%q>\n<figcaption>%s <span>%s</span></figcaption>\n%s\n%s", class, escape(title), escape(unit), drawing, legend)
	if caption != "" {
		p.printf("<p class=\"caption\">%s</p>\n", escape(caption))
	}
	p.WriteString("</figure>\n")
}

func legend(lines []doc.Line) string {
	var entries []string
	for i, line := range lines {
		entry := fmt.Sprintf("<span><i class=%q></i>%s</span>", chart.LineClass(i, line), escape(line.Name))
		if line.Name != "" && !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	if len(entries) == 0 {
		return ""
	}
	return `<p class="legend">` + strings.Join(entries, " ") + "</p>\n"
}
