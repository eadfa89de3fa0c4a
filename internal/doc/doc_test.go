package doc

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"benchmatrix/internal/resultcsv"

	"github.com/google/go-cmp/cmp"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
)

var awkward = []string{
	"a|b", `a\|b`, `\`, "<b>x</b>", "`x`", "*x*", "_x_", "a_b_c", "__x__", "~~x~~", "[x](y)", "![x](y)", "[ ] x", "[^1]",
	"@name", "a@example.com", "#12", "# x", "x #", "- x", "+ x", "1. x", "1) x", "> x", "---", "===", "&amp;", "$x$", ":smile:",
	"http://127.0.0.1/x", "www.example.com", "a\nb", "a\tb", "\x1b[31mx", "    x", "日本語", "e\u0301", "👍", "\xff",
	"=1+1", " =1+1", "-x", "'", "''", "'=1", "'tis", `"x", y`,
	"@a@b#1", "`@a`", `\@a|#1`, "_@a_", "1.@a", "GH-1", "a:b:c:",
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func addAwkward(f *testing.F) {
	for _, text := range awkward {
		f.Add(text)
	}
}

func FuzzMarkdownKeepsText(f *testing.F) {
	addAwkward(f)
	parser := goldmark.New(goldmark.WithExtensions(extension.GFM, extension.Footnote))
	tags := regexp.MustCompile(`<(/?\w+|!)[^>]*>`)
	code := regexp.MustCompile(`<code>.*?</code>`)
	f.Fuzz(func(t *testing.T, text string) {
		want := Clean(text)
		if want == "" {
			return
		}
		source := written(t, func(w io.Writer) error {
			return WriteMarkdown(w, Document{
				Heading{Level: 2, Text: text}, Paragraph{Text: text}, List{Items: []Item{{Text: text, Details: []string{text}}}},
				Table{Columns: []Column{{Name: text}, {Name: "n", Align: Right}}, Rows: [][]Cell{{TextCell(text), TextCell(text)}}},
			})
		})
		page := written(t, func(w io.Writer) error { return parser.Convert([]byte(source), w) })
		got := tags.ReplaceAllString(strings.ReplaceAll(page, "\n", ""), "<$1>")
		got = html.UnescapeString(strings.NewReplacer("<code>", "", "</code>", "").Replace(got))
		const shape = "<h2>%</h2><p>%</p><ul><li>%<ul><li>%</li></ul></li></ul>" +
			"<table><thead><tr><th>%</th><th>n</th></tr></thead><tbody><tr><td>%</td><td>%</td></tr></tbody></table>"
		if got != strings.ReplaceAll(shape, "%", want) {
			t.Errorf("%q\nbecame\n%s\nand then\n%s", text, source, got)
		}
		if live := regexp.MustCompile(`@\w|#\d|:smile:`).FindString(html.UnescapeString(code.ReplaceAllString(page, " "))); live != "" {
			t.Errorf("GitHub would act on %q", live)
		}
	})
}

func TestMarkdownSourceIsAligned(t *testing.T) {
	got := written(t, func(w io.Writer) error {
		return WriteMarkdown(w, Document{Table{
			Columns: []Column{{Name: "p50_ms"}, {Name: "n", Align: Right, Reserve: 4}},
			Rows:    [][]Cell{{TextCell("日本語版"), {Kind: Number, Value: "1"}}, {TextCell("a|b"), {}}, {{}, {}}},
		}})
	})
	want := "| p50_ms   |    n |\n|:---------|-----:|\n| 日本語版 |    1 |\n| a\\|b     |      |\n|          |      |\n"
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func FuzzCSVAndJSONKeepText(f *testing.F) {
	addAwkward(f)
	f.Fuzz(func(t *testing.T, text string) {
		if got := resultcsv.Unguard(resultcsv.Guard(text)); got != text {
			t.Errorf("%q came back as %q", text, got)
		}
		data := Rows{[]Column{{Name: text}, {Name: text + "n"}}, slices.Values([][]Cell{{TextCell(text), {Kind: Number, Value: "-1.5"}}})}
		records, err := csv.NewReader(strings.NewReader(written(t, data.WriteCSV))).ReadAll()
		// The reader drops the CR of a CRLF, also inside quotes.
		field := strings.ReplaceAll(resultcsv.Guard(text), "\r\n", "\n")
		if err != nil || len(records) != 2 || records[0][0] != field || !slices.Equal(records[1], []string{field, "-1.5"}) {
			t.Errorf("%q came back as %q, %v", text, records, err)
		}
		var objects []map[string]any
		err = json.Unmarshal([]byte(written(t, data.WriteJSON)), &objects)
		if valid := string([]rune(text)); err != nil || objects[0][valid] != valid || objects[0][valid+"n"] != -1.5 {
			t.Errorf("%q came back as %v, %v", text, objects, err)
		}
	})
}

func TestGuard(t *testing.T) {
	for text, want := range map[string]string{
		"=1": "'=1", "+1": "'+1", "-x": "'-x", "@x": "'@x", "\tx": "'\tx", "\rx": "'\rx", " =1": "' =1", "'x": "''x", "a=1": "a=1", "": "",
	} {
		if got := resultcsv.Guard(text); got != want {
			t.Errorf("resultcsv.Guard(%q) = %q, want %q", text, got, want)
		}
	}
	if got := resultcsv.Unguard("'tis"); got != "'tis" {
		t.Errorf("a typed quote was lost: %q", got)
	}
}

func TestJSONTypes(t *testing.T) {
	got := written(t, Rows{
		Columns: []Column{{Name: "z"}, {Name: "y"}, {Name: "x"}, {Name: "w"}, {Name: "v"}},
		All: slices.Values([][]Cell{{
			{Display: "-"}, {Kind: Bool, Value: "true"}, {Kind: Numbers, Value: "1 2.5"}, {Kind: Number, Value: "NaN"}, TextCell("7"),
		}}),
	}.WriteJSON)
	if want := "[\n" + `  {"z": null, "y": true, "x": [1, 2.5], "w": null, "v": "7"}` + "\n]\n"; got != want {
		t.Errorf("got %s", got)
	}
}

func onTerminal(t *testing.T, width int, blocks ...Block) string {
	t.Helper()
	return written(t, func(w io.Writer) error { return Terminal{Width: width}.Write(w, blocks) })
}

func TestTerminalGivesWayInOrder(t *testing.T) {
	row := func(name string) []Cell {
		return []Cell{TextCell(name), TextCell("111"), TextCell("222"), TextCell("333"), TextCell("444")}
	}
	data := Table{
		Columns: []Column{{Name: "key", Role: Key}, {Name: "a"}, {Name: "b", Role: Optional}, {Name: "c", Role: Optional, Priority: 1}, {Name: "d"}},
		Rows:    [][]Cell{row("日本語")},
	}
	for width, want := range map[int]string{
		26: "key     a    b    c    d\n------  ---  ---  ---  ---\n日本語  111  222  333  444\n",
		25: "key     a    c    d\n------  ---  ---  ---\n日本語  111  333  444\n",
		16: "key     a    d\n------  ---  ---\n日本語  111  444\n",
		15: "a    c    d\n---  ---  ---\nkey: 日本語\n111  333  444\n",
		7:  "a\n---\nkey:\n日本語\n111\n\nd\n---\nkey:\n日本語\n444\n",
	} {
		if diff := cmp.Diff(want, onTerminal(t, width, data)); diff != "" {
			t.Errorf("width %d:\n%s", width, diff)
		}
	}
}

func TestTerminalFitsAndLosesNoValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		data := Table{Rows: make([][]Cell, 1+random.IntN(5))}
		var wanted []string
		for j := range 1 + random.IntN(12) {
			column := Column{Name: fmt.Sprint("c", j), Role: Role(random.IntN(4)), Align: Align(random.IntN(2))}
			data.Columns = append(data.Columns, column)
			for i := range data.Rows {
				cell := TextCell(fmt.Sprintf("<%d.%d%s>", i, j, strings.Repeat("語", random.IntN(6))))
				if column.Role != Key && random.IntN(3) == 0 {
					cell = Cell{}
				}
				if data.Rows[i] = append(data.Rows[i], cell); column.Role != Optional {
					wanted = append(wanted, cell.Value)
				}
			}
		}
		width := 20 + random.IntN(80)
		text := onTerminal(t, width, data)
		if slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return Width(line) > width }) {
			t.Fatalf("wider than %d:\n%s", width, text)
		}
		if i := slices.IndexFunc(wanted, func(value string) bool { return !strings.Contains(text, value) }); i >= 0 {
			t.Fatalf("%s is missing:\n%s", wanted[i], text)
		}
	}
}

func TestTerminalWrapsText(t *testing.T) {
	got := onTerminal(t, 12, Heading{Level: 1, Text: "Title"}, Table{}, List{},
		List{Numbered: true, Items: []Item{{Text: "one\ntwo \x1b[1m three", Details: []string{"abcdefghij"}}}})
	if diff := cmp.Diff("Title\n=====\n\n1. one two\n   [1m three\n     abcdefg\n     hij\n", got); diff != "" {
		t.Error(diff)
	}
}

func TestRecordsFollowTheColumnsThatVary(t *testing.T) {
	type record struct {
		Name  Cell `csv:"name" json:"name"`
		Value Cell `csv:"value" json:"value"`
	}
	data := Records[record]{[]Column{{Name: "a,b"}}, func(func([]Cell, record) bool) {}}
	if got := written(t, data.WriteCSV) + written(t, data.WriteJSON); got != "\"a,b\",name,value\n[]\n" {
		t.Errorf("with no rows: %q", got)
	}
	data.All = func(yield func([]Cell, record) bool) {
		_ = yield([]Cell{TextCell(",\n\t}")}, record{TextCell("=1"), Cell{Kind: Number, Value: "-1", Display: "less"}}) &&
			yield([]Cell{{}}, record{})
	}
	want := "\"a,b\",name,value\n\",\n\t}\",'=1,-1\n,,\n" + `[
  {"a,b": ",\n\t}", "name": "=1", "value": -1},
  {"a,b": null, "name": null, "value": null}
]
`
	if diff := cmp.Diff(want, written(t, data.WriteCSV)+written(t, data.WriteJSON)); diff != "" {
		t.Error(diff)
	}
}

func TestLongTableStaysAligned(t *testing.T) {
	table := Table{Columns: []Column{{Name: "a"}, {Name: "b", Align: Right}}}
	for i := range 3 * batchRows {
		table.Rows = append(table.Rows, []Cell{TextCell(strings.Repeat("x", 1+i/10)), TextCell("1")})
	}
	table.Rows[150][0] = TextCell(strings.Repeat("y", 5000))
	for _, write := range []func(io.Writer, Document) error{WriteMarkdown, Terminal{Width: 10_000}.Write} {
		lengths := map[int]int{}
		for line := range strings.Lines(written(t, func(w io.Writer) error { return write(w, Document{table}) })) {
			lengths[min(len(line), 5000)]++
		}
		if len(lengths) != 2 || lengths[5000] != 1 {
			t.Errorf("lines by their length: %v", lengths)
		}
	}
}

func TestSmallTablesAllocateLittle(t *testing.T) {
	const tables, maxBytesEach = 200, 100_000
	document := slices.Repeat(Document{Table{Columns: []Column{{Name: "a"}}, Rows: [][]Cell{{TextCell("b")}}}}, tables)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	written(t, func(w io.Writer) error { return WriteMarkdown(w, document) })
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / tables; each > maxBytesEach {
		t.Errorf("%d bytes for each table", each)
	}
}
