package resultcsv_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"benchmatrix/internal/resultcsv"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

const clean = `matrix,target,requests,concurrency,keepalive,axis.ratio,axis.gzip,status,repeats,ok,elapsed_s,rps,p50_ms,p99_ms,rps_runs,cause,note
m,small,100000,10,true,1.5,true,ok,2,200000,16.2005,12345.3,1.234,128.625,12000.5 12710.4,,
m,größe,100000,1000,false,-0.25,false,failed,1,99988,81.0016,1234.39,0.125,2.5,1234.39,server_cpu,"'=12 of 100,000 failed; see ""x""."
m,small,100000,5000,true,2000,true,skipped,,,,,,,,client_nofile,It needs more files.
`

func read(t testing.TB, text string) *resultcsv.Table {
	t.Helper()
	table, err := resultcsv.Read(strings.NewReader(text))
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, text)
	}
	return table
}

// resave writes the clean table again, with another separator and each field edited.
func resave(separator rune, edit func(column, value string) string) string {
	records, _ := csv.NewReader(strings.NewReader(clean)).ReadAll()
	for _, record := range records[1:] {
		for i := range record {
			record[i] = edit(records[0][i], record[i])
		}
	}
	var text strings.Builder
	writer := csv.NewWriter(&text)
	writer.Comma = separator
	_ = writer.WriteAll(records)
	return text.String()
}

func asItIs(_, value string) string { return value }

// locale writes numbers and truths as a spreadsheet does. It takes a list for text.
func locale(mark, thousands, yes, no string) func(column, value string) string {
	number := regexp.MustCompile(`^(-?\d+?)(\d{3})?(?:\.(\d+))?$`)
	return func(_, value string) string {
		if parts := number.FindStringSubmatch(value); parts != nil {
			return strings.TrimSuffix(strings.TrimSuffix(parts[1]+thousands+parts[2], thousands)+mark+parts[3], mark)
		} else if word, isTruth := map[string]string{"true": yes, "false": no}[value]; isTruth {
			return word
		}
		return value
	}
}

func TestResavedTablesReadTheSame(t *testing.T) {
	want := read(t, clean)
	if row := want.Rows[1]; row.RPS.Value != 1234.39 || row.Keepalive || row.Axis("ratio") != "-0.25" || row.Note != `=12 of 100,000 failed; see "x".` {
		t.Fatalf("the clean table reads as %+v", row)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(resave('\t', asItIs), "\n", "\r\n"))
	header, body, _ := strings.Cut(clean, "\n")
	german := resave(';', locale(",", "", "WAHR", "FALSCH"))
	for name, text := range map[string]string{
		"BOM and CRLF":        "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16 with tabs":    utf16,
		"Windows-1252":        strings.ReplaceAll(clean, "öß", "\xf6\xdf"),
		"no last line end":    strings.TrimSuffix(clean, "\n"),
		"semicolons":          resave(';', asItIs),
		"sep line":            "sep=:\n" + resave(':', asItIs),
		"German":              german,
		"German with sep":     "sep=;\r\n" + german,
		"German with commas":  resave(',', locale(",", "", "WAHR", "FALSCH")),
		"German thousands":    resave(';', locale(",", ".", "WAHR", "FALSCH")),
		"commas in lists":     strings.Replace(german, "12000.5 12710.4", "12000,5 12710,4", 1),
		"French":              resave(';', locale(",", "\u202F", "VRAI", "FAUX")),
		"French, plain space": resave('\t', locale(",", " ", "VRAI", "FAUX")),
		"Swiss":               resave(';', locale(".", "’", "WAHR", "FALSCH")),
		"English thousands":   resave(',', locale(".", ",", "TRUE", "FALSE")),
		"Indian":              strings.ReplaceAll(clean, ",100000,", `,"1,00,000",`),
		"Ctrl-Z at the end":   clean + "\x1a",
		"exponents":           strings.NewReplacer(",100000,", ",1.00E+05,", ",200000,", ",2E+05,", ",2000,", ",2.00E+03,", "0.125", "1.25E-01").Replace(clean),
		"German exponents":    strings.ReplaceAll(german, ";100000;", ";1,00E+05;"),
		"counts as decimals":  strings.NewReplacer(",10,", ",10.000,", ",1000,", ",1000.0,").Replace(clean),
		"capitals":            strings.ToUpper(header) + "\n" + strings.ReplaceAll(body, ",ok,", ",OK,"),
		"titles":              "Nightly \"rps\", by target\ntarget,rps\n,,,\n\n" + clean,
		"empty rows":          strings.ReplaceAll(clean, "\n", "\n\n,,,\n \n"),
		"empty columns":       strings.ReplaceAll(clean, "\n", ",,\n"),
		"empty in the header": header + ",,\n" + body,
		"empty in the rows":   header + "\n" + strings.ReplaceAll(body, "\n", ",\n"),
		"a column in front":   "#," + strings.ReplaceAll(clean, "\nm", "\n7,m"),
		"padding":             resave(',', func(_, value string) string { return "\u00A0" + value + "  " }),
		"padded quotes":       strings.NewReplacer(`,"'=`, `,  "'=`, `."`+"\n", `." `+"\n", ",m", ", m").Replace(clean),
		"dashes":              strings.Replace(clean, "skipped,,,,,,,", "skipped,-,n/a,,–,,#N/A,-", 1),
		"lines in one cell":   `"` + strings.ReplaceAll(strings.TrimSpace(strings.ReplaceAll(clean, `"`, `""`)), "\n", "\"\n\"") + "\"\n",
		"joined files":        strings.Replace(clean, "\nm,größe", "\n"+header+"\nm,größe", 1),
		"pasted":              "```csv\n" + clean + "```\n",
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, read(t, text)); diff != "" {
				t.Errorf("%s\n%s", text, diff)
			}
		})
	}
}

func TestValuesAndWarnings(t *testing.T) {
	for _, c := range []struct{ text, column, want, warning string }{
		{"Concurrency, RPS\n10, 950\n", "keepalive", "true", ""},
		{"concurrency,rps\n10,950\n", "protocol", "http/1.1", ""},
		{"concurrency,rps\n10,950\n", "p99_ms", "", ""},
		{"| target | p99 ms |\n| a | 9.5 |\n", "p99_ms", "9.5", ""},
		{"keepalive,rps\nno,1\n", "keepalive", "false", ""},
		{"target,rps\na,1.234\n", "rps", "1.234", ""},
		{"target,rps\na,\"1,234\"\n", "rps", "1234", ""},
		{"target;rps\na;1,234\n", "rps", "1.234", ""},
		{"target;rps\na;1.234\nb;2,5\n", "rps", "1234", ""},
		{"target;rps\na;1.234\nb;2.5\n", "rps", "1.234", ""},
		{"requests;rps\n10.000;5\n", "requests", "10000", ""},
		{"requests\trps\n10,000\t5\n", "requests", "10000", ""},
		{"target;rps;rps_runs\na;1,234;1.234\nb;2,5;2.5\n", "rps_runs", "1.234", ""},
		{"target;rps;rps_runs\na;1234;1.234\nb;2,5;2.5\n", "rps_runs", "1234", ""},
		{"target;rps;rps_runs\na;200,5;150 250\n", "rps_runs", "150 250", ""},
		{"axis.v,rps\n1.10,5\n", "axis.v", "1.10", ""},
		{"axis.v,rps\n\"1,500\",5\n", "axis.v", "1,500", ""},
		{"axis.v,rps\nfaux,5\n", "axis.v", "faux", ""},
		{"axis.v,rps\n4e12,5\n", "axis.v", "4e12", ""},
		{"target,bytes\na,1.50E+07\n", "bytes", "15000000", ""},
		{"target,bytes\na,1.23457E+11\n", "bytes", "", "line 2: bytes is 1.23457E+11"},
		{"requests,rps\n1.23E+05,5\n", "requests", "123000", "may have rounded"},
		{"target,rps\na,95", "rps", "95", "no line end after rps"},
		{"target,concurrency,rps\na,1,5\nb,2,6\nAverage,1.5,5.5\n", "rps", "5", "line 4: the row of totals"},
	} {
		table := read(t, c.text)
		column, _ := matrix.FindColumn(matrix.Columns(table.Axes), c.column)
		warnings := strings.Join(table.Warnings, "\n")
		if got := column.Text(&table.Rows[0]); got != c.want || !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
			t.Errorf("%q: %s is %q with warnings %q, want %q with %q", c.text, c.column, got, warnings, c.want, c.warning)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "the file is empty",
		"\uFEFF\n,,\n":        "the file is empty",
		"PK\x03\x04\x14\x00":  "save the sheet as CSV",
		"\x7fELF\x02\x01\x00": "not a text file",
		"\nname,age\nAl,3\n":  "line 2: this is not a table of results",
		"status,note\nok,x\n": "line 1: no column says which cell",
		"target,rps\n":        "line 1: no row follows",

		"target,rps,RPS\na,1,2\n":                                    "line 1: columns 2 and 3 are both named rps",
		"target,rps\na,1\n\nb,1\na,2\n":                              "line 5: this is the same cell as on line 2",
		"target,rps\na,1\n,1\n":                                      "line 3: the row names no cell",
		"target,rps,p50_ms\na,1\nb,1,2\n":                            "line 2: the row has 2 fields",
		"target,rps\na,1,5\n":                                        "line 2: the row has 3 fields",
		"target,rps,p50_ms\na,1,2\nb,1,234,\n":                       "line 3: the row has 4 fields",
		"target,note,rps\na,\"x\ny\",1\nb,\"cut":                     "line 4: a quoted field does not end",
		"target,rps\n5\" disk,1\n":                                   `line 2: a field has a stray "`,
		"target,rps\na,12.":                                          "line 2: rps: \"12.\" ends in its decimal point",
		"target,ok,elapsed_s,rps\na,1000,1,10":                       "line 2: the file is cut off within rps",
		"target,status,repeats,rps_runs\na,ok,3,10 1":                "cut off within rps_runs",
		"target;rps\na;1.234\n":                                      `line 2: rps: "1.234" may be 1.234 or 1234`,
		"target\trps\na\t1,234\n":                                    "may be 1234 or 1.234",
		"target;rps\na;1,5\nb;1.5\nc;1,234\n":                        "line 4: rps: \"1,234\" may be",
		"target;rps\na;01. Mai\n":                                    `line 2: rps: "01. Mai" is not a number`,
		"target,rps\na,#####\n":                                      "is not a number",
		"target,rps\na,\"1,23,4\"\n":                                 "is not a number",
		"target,rps\na,NaN\n":                                        "is not a number",
		"target,rps\na,1e999\n":                                      "is not a number",
		"target,rps\na,-5\n":                                         "is negative",
		"concurrency,rps\n1.5,5\n":                                   "not a whole number",
		"keepalive,rps\nperhaps,5\n":                                 "neither true nor false",
		"target;p50_ms;p99_ms\na;128625;190\n":                       "p50_ms does not fit p99_ms",
		"target;ok;elapsed_s;rps\na;1000;8;125000\n":                 "rps does not fit ok / elapsed_s",
		"matrix,target,metric,old,new,verdict\nm,a,rps,1,2,better\n": `the output of "diff"`,
		"matrix,target,metric,run,change_pct\nm,a,rps,x,2\n":         `the output of "history"`,
		"target,status,percentile,latency_ms\na,ok,0,1\n":            "--view percentiles",
		"target,repeat,start_s,rps\na,1,0,5\n":                       "--view intervals",
		"matrix,target,finding,value\nm,a,knee,5\n":                  "--view findings",
		"matrix,target,10,100\nm,a,5,6\n":                            "this is a grid",
		"target,status,cause,note\na,pending,,\nb,skipped,,\n":       `the output of "plan"`,
	} {
		if _, err := resultcsv.Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func written(t interface{ Fatal(...any) }, table *resultcsv.Table) string {
	var text bytes.Buffer
	if err := output.Write(&text, &matrix.Result{Axes: table.Axes, Rows: table.Rows}, output.Options{Format: output.FormatCSV}); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// A cut at the end of a line leaves what looks like a complete table. In a table
// of release 1, so does one just before a note or at a quote or full stop within it.
func TestEveryCutIsRefused(t *testing.T) {
	confirmed := read(t, clean)
	confirmed.Rows = append(confirmed.Rows, confirmed.Rows[0], confirmed.Rows[0])
	for i := range 2 {
		row := &confirmed.Rows[3+i]
		row.Concurrency, row.Repeats, row.ConfirmRepeats, row.LowerBound = 1+i, matrix.Known[int64](12), matrix.Known[int64](10), true
		row.Instance = matrix.InstanceFresh
	}
	release1, err := os.ReadFile("../store/testdata/format-1/results.csv")
	if err != nil {
		t.Fatal(err)
	}
	for text, noteEnds := range map[string]string{written(t, confirmed): "", string(release1): `,".)`} {
		complete := read(t, text)
		// Nothing above the first such row shows that its last field is not empty.
		firstFresh := strings.Index(text, ",fresh\n") + 1
		for length := range len(text) {
			table, err := resultcsv.Read(strings.NewReader(text[:length]))
			if err != nil || length == firstFresh {
				continue
			}
			want := slices.Clone(complete.Rows[:len(table.Rows)])
			if last := len(want) - 1; strings.Contains(noteEnds, text[length-1:length]) {
				want[last].Note = table.Rows[last].Note
			}
			if diff := cmp.Diff(want, table.Rows); diff != "" {
				t.Errorf("cut after %q: %s", text[max(0, length-20):length], diff)
			}
		}
	}
}

func TestAxesOfAnUntouchedTableStayAsTheyAre(t *testing.T) {
	release1, err := os.ReadFile("../store/testdata/format-1/results.csv")
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{string(release1), written(t, read(t, string(release1)))} {
		if got := read(t, strings.Replace(text, ",a,ok,", ",WAHR,ok,", 1)).Rows[0].Axis("mode"); got != "WAHR" {
			t.Errorf("got %q from:\n%s", got, text)
		}
	}
}

// endless fails the test if more than the start of it is read.
type endless struct {
	t    *testing.T
	read int
}

func (e *endless) Read(data []byte) (int, error) {
	if e.read += len(data); e.read > 8<<20 {
		e.t.Fatal("still reading")
	}
	return copy(data, bytes.Repeat([]byte("GET / 200\n"), len(data))), nil
}

func TestUnrelatedFileIsNotReadToItsEnd(t *testing.T) {
	if _, err := resultcsv.Read(&endless{t: t}); err == nil {
		t.Error("a log was taken for a table")
	}
}

func TestLargeTables(t *testing.T) {
	var text strings.Builder
	text.WriteString("concurrency,rps\n")
	for i := range 100_000 {
		fmt.Fprintf(&text, "%d,1234.5\n", i+1)
	}
	if _, err := resultcsv.Read(strings.NewReader(text.String() + "100001,1\n")); err == nil || !strings.Contains(err.Error(), "over 100,000 cells") {
		t.Errorf("got %v", err)
	}
}

func TestRoundTrip(t *testing.T) {
	name := rapid.OneOf(
		rapid.SampledFrom([]string{"TRUE", "WAHR", "1,5", "1.000", "1.00E+05", "'", "=1+1", "-", "-1", "Total", "a\nb", `"`, "sep=;", "target"}),
		rapid.StringMatching(`[!-~äΩ]([ -~äΩ\t]{0,6}[!-~äΩ])?`))
	rapid.Check(t, func(t *rapid.T) {
		want := &resultcsv.Table{Axes: []string{"Ab", "b c"}[:rapid.IntRange(0, 2).Draw(t, "axes")]}
		for i := range rapid.IntRange(1, 4).Draw(t, "rows") {
			row := matrix.Row{Identity: matrix.Identity{
				Matrix: name.Draw(t, "matrix"), Target: name.Draw(t, "target"), Concurrency: i + 1, Protocol: matrix.H2,
				Keepalive: rapid.Bool().Draw(t, "keepalive"), Think: time.Duration(rapid.Int64Range(0, 1e12).Draw(t, "think")),
			}}
			for _, axis := range want.Axes {
				row.Axes = append(row.Axes, matrix.AxisValue{Name: axis, Value: name.Draw(t, "value")})
			}
			row.Status, row.Note = matrix.StatusOK, strings.TrimSpace(name.Draw(t, "note"))
			drawFigures(t, &row)
			want.Rows = append(want.Rows, row)
		}
		got, err := resultcsv.Read(strings.NewReader(written(t, want)))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want.Rows, got.Rows); diff != "" {
			t.Fatal(diff)
		}
	})
}

func drawFigures(t *rapid.T, row *matrix.Row) {
	figure := rapid.StringMatching(`(0|[1-9][0-9]{0,2})(\.[0-9]{1,3})?|`)
	for _, column := range matrix.Columns(nil)[len(matrix.IdentityColumns(nil)):] {
		var text string
		switch column.Kind {
		case matrix.KindInteger:
			text = rapid.StringMatching(`[0-9]{0,18}`).Draw(t, column.Name)
		case matrix.KindNumber:
			text = figure.Draw(t, column.Name)
		case matrix.KindNumbers:
			text = strings.Join(rapid.SliceOfN(figure, 0, 3).Draw(t, column.Name), " ")
		default:
			continue
		}
		if err := column.Set(row, text); err != nil {
			t.Fatal(err)
		}
	}
}

// FuzzRead checks that what is accepted can be written and read again.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{clean, resave(';', locale(",", ".", "WAHR", "FALSCH")), "sep=:\ntarget:rps\na:1", "axis.a\trps_runs\n-1,5\t1 2\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		table, err := resultcsv.Read(strings.NewReader(text))
		if err != nil {
			if len(err.Error()) > 2000 || strings.ContainsAny(err.Error(), "\n\x1b") {
				t.Fatalf("not a message of one line: %q", err)
			}
			return
		}
		// Control codes could tip the rewritten text into looking binary.
		if strings.ContainsFunc(written(t, table), func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' }) {
			return
		}
		again := read(t, written(t, table))
		for i, row := range table.Rows {
			if row.Key() != again.Rows[i].Key() || row.OK != again.Rows[i].OK || len(row.RPSRuns) != len(again.Rows[i].RPSRuns) {
				t.Fatalf("%+v became %+v", row, again.Rows[i])
			}
		}
	})
}
