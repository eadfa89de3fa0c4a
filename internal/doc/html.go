package doc

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"iter"
	"slices"
	"sync"

	"benchmatrix/internal/human"
)

var (
	//go:embed page.tmpl
	pageSource string
	//go:embed page.css
	styleSheet string
	//go:embed patch.css
	patchStyleSheet string
	//go:embed sort.js
	sortScript string

	pageTemplate = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("page").Funcs(template.FuncMap{"clean": Clean, "count": human.Count[int]}).Parse(pageSource))
	})
)

// htmlPage is what page.tmpl renders.
type htmlPage struct {
	Title, ScriptHash string
	StyleSheet        template.CSS
	Script            template.JS
	Blocks            iter.Seq[htmlBlock]
}

// htmlBlock has one field set, because a template cannot switch on a type.
type htmlBlock struct {
	Heading   *Heading
	Paragraph *Paragraph
	List      *List
	Patch     *Patch
	Table     *htmlTable
	Fold      *htmlFold
	Figure    *htmlFigure
	// Plots stand side by side.
	Plots []htmlFigure
}

type htmlFold struct {
	Title string
	Open  bool
	Table *htmlTable
}

// htmlFigure is a plot or a heat map, with the text around it.
type htmlFigure struct {
	Class, Title, Unit, Caption string
	Plot                        *plot
	Legend                      []legendEntry
	Table                       *htmlTable
	Shades                      []legendEntry
}

type legendEntry struct{ Class, Text string }

// WriteHTML writes the document as one page that makes no request.
func WriteHTML(w io.Writer, document Document) error {
	hash := sha256.Sum256([]byte(sortScript))
	page := htmlPage{
		ScriptHash: base64.StdEncoding.EncodeToString(hash[:]),
		StyleSheet: template.CSS(styleSheet), Script: template.JS(sortScript),
	}
	for _, block := range document {
		if heading, ok := block.(Heading); ok && heading.Level <= 1 {
			page.Title = cmp.Or(page.Title, heading.Text)
		}
	}
	page.Blocks = func(yield func(htmlBlock) bool) {
		// A block waits for the next, which may be a plot to stand beside it.
		var waiting []htmlBlock
		if document.blocks(func(block Block) bool {
			if waiting = appendHTML(waiting, block); len(waiting) < 2 {
				return true
			}
			ready := waiting[0]
			waiting = waiting[1:]
			return yield(ready)
		}) && len(waiting) > 0 {
			yield(waiting[0])
		}
	}
	if slices.ContainsFunc(document, func(block Block) bool { patch, _ := block.(Patch); return len(patch.Lines) > 0 }) {
		page.StyleSheet += template.CSS(patchStyleSheet)
	}
	page.Title = cmp.Or(page.Title, "benchmatrix")
	return pageTemplate().Execute(w, page)
}

// appendHTML leaves out a block that has nothing to show.
func appendHTML(blocks []htmlBlock, block Block) []htmlBlock {
	keep := func(shown bool, block htmlBlock) {
		if shown {
			blocks = append(blocks, block)
		}
	}
	beside := func(figure htmlFigure) {
		if last := len(blocks) - 1; figure.Plot != nil && last >= 0 && blocks[last].Plots != nil {
			blocks[last].Plots = append(blocks[last].Plots, figure)
		} else {
			keep(figure.Plot != nil, htmlBlock{Plots: []htmlFigure{figure}})
		}
	}
	switch block := block.(type) {
	case Heading:
		keep(true, htmlBlock{Heading: &block})
	case Paragraph:
		keep(true, htmlBlock{Paragraph: &block})
	case List:
		keep(len(block.Items) > 0, htmlBlock{List: &block})
	case Patch:
		keep(len(block.Lines) > 0, htmlBlock{Patch: &block})
	case Table:
		keep(!block.empty(), htmlBlock{Table: newHTMLTable(block, nil)})
	case Fold:
		keep(!block.Table.empty(), htmlBlock{Fold: &htmlFold{block.Title, block.Open, newHTMLTable(block.Table, nil)}})
	case HeatMap:
		keep(!block.Table.empty(), htmlBlock{Figure: &htmlFigure{Class: "heat", Caption: block.Caption, Table: newHTMLTable(block.Table, &block), Shades: heatLegend()}})
	case IntervalChart:
		beside(htmlFigure{Class: "bars", Title: block.Title, Caption: block.Caption, Plot: block.plot()})
	case LineChart:
		beside(htmlFigure{Class: "plot", Title: block.Title, Unit: block.Y.Label, Caption: block.Caption, Plot: block.plot(), Legend: block.legend()})
	}
	return blocks
}

func (c LineChart) legend() []legendEntry {
	var entries []legendEntry
	seen := map[legendEntry]bool{}
	for i, line := range c.Lines {
		if entry := (legendEntry{line.class(i), Clean(line.Name)}); line.Name != "" && !seen[entry] {
			entries, seen[entry] = append(entries, entry), true
		}
	}
	return entries
}
