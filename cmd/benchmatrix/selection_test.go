package main

import (
	"strings"
	"testing"
)

// printed returns the output of a command that has to end with the status, and without a warning.
func printed(t *testing.T, status int, line string) string {
	t.Helper()
	got, stdout, stderr := command(t, strings.Fields(line)...)
	if got != status || stderr != "" {
		t.Fatalf("%s: exit status %d, want %d, with %q", line, got, status, stderr)
	}
	return stdout
}

// outcomes returns a CSV's lines without the identity columns before the axes.
func outcomes(csv string) string {
	var lines []string
	for line := range strings.Lines(csv) {
		lines = append(lines, strings.SplitN(strings.TrimSpace(line), ",", 10)[9])
	}
	return strings.Join(lines, " | ")
}

func TestColumnsAndSort(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "well.csv", "concurrency,axis.n,status,rps,p99_ms\n1,10,ok,900,\n1,9,ok,10000,8\n1,auto,ok,50,7\n")
	writeFile(t, "mixed.csv", "concurrency,status,rps,p99_ms,cause\n1,skipped,,,\n2,failed,30,9,\n3,ok,500,7,client_cpu\n")
	writeFile(t, "tuned.csv", "concurrency,axis.n,rps,instance\n1,1,10,raced\n1,2,20,raced\n1,3,30,raced\n")
	for line, want := range map[string]string{
		"well.csv --columns P99,rps,rps,concurrency":      "axis.n,p99_ms,rps | 10,,900 | 9,8,10000 | auto,7,50",
		"well.csv --columns rps --sort -rps":              "axis.n,rps | 9,10000 | 10,900 | auto,50",
		"well.csv --columns rps --sort n":                 "axis.n,rps | 9,10000 | 10,900 | auto,50",
		"well.csv --columns p99 --sort p99":               "axis.n,p99_ms | auto,7 | 9,8 | 10,",
		"well.csv --columns p99 --sort -p99":              "axis.n,p99_ms | 9,8 | auto,7 | 10,",
		"mixed.csv --columns rps --sort -rps":             "rps,status,lower_bound | 500,ok,true | 30,failed, | ,skipped,",
		"tuned.csv --columns rps --sort -rps":             "axis.n,rps,instance | 1,10,raced | 3,30,raced | 2,20,raced",
		"well.csv --columns rps --columns p99 --only n=9": "axis.n,rps,p99_ms | 9,10000,8",
	} {
		if got := outcomes(printed(t, exitOK, "report --format csv "+line)); got != want {
			t.Errorf("%s:\n got %s\nwant %s", line, got, want)
		}
	}
	for _, format := range []string{"table", "markdown", "html"} {
		text := printed(t, exitOK, "report mixed.csv --columns rps --format "+format)
		if !strings.Contains(text, "≥500") || strings.Count(text, "failed") < 2 || strings.Contains(text, "p99") {
			t.Errorf("%s lacks a mark or a status, or has another column:\n%s", format, text)
		}
	}
	wantCommand(t, "report mixed.csv --columns p99", exitOK, "lower_bound")
	wantCommand(t, "report well.csv --columns rsp_runs", exitBadInput, `Did you mean "rps_runs"?`)
	wantCommand(t, "report well.csv --sort -concurency", exitBadInput, `Did you mean "concurrency"?`)
	wantCommand(t, "report well.csv --sort rps_runs", exitBadInput, "sort by rps")
	wantCommand(t, "report well.csv --sort rps --view grid", exitBadInput, "apply to the view cells")
}

func TestSortOutlastsANarrowTable(t *testing.T) {
	t.Chdir(t.TempDir())
	a, b := strings.Repeat("a", 99), strings.Repeat("b", 99)
	writeFile(t, "long.csv", "target,concurrency,rps\n"+a+",1,111\n"+a+",2,333\n"+b+",1,222\n")
	text := printed(t, exitOK, "report long.csv --sort rps")
	if first, second, third := strings.Index(text, "111"), strings.Index(text, "222"), strings.Index(text, "333"); first < 0 || first > second || second > third {
		t.Errorf("the rows are out of order:\n%s", text)
	}
}

func TestShortTablesReadBack(t *testing.T) {
	amongNights(t)
	for n := 1; n <= lastNight; n++ {
		writeFile(t, "short/"+night(n)+"/results.csv", printed(t, exitOK, "report --format csv --columns rps,rps_runs,capacity_runs "+night(n)))
	}
	for _, line := range []string{"diff DIR" + night(1) + " DIR" + night(lastNight), "history DIRnights"} {
		verdicts := func(dir string) (kept []string) {
			_, csv, warnings := command(t, strings.Fields(strings.ReplaceAll(line, "DIR", dir)+" --format csv")...)
			for row := range strings.Lines(csv + warnings) {
				if !strings.Contains(row, "_ms,") {
					kept = append(kept, row)
				}
			}
			return kept
		}
		if full, short := verdicts(""), verdicts("short/"); len(full) < 2 || strings.Join(full, "") != strings.Join(short, "") {
			t.Errorf("%s: the whole tables give\n%s\nand the short ones\n%s", line, full, short)
		}
	}
	writeFile(t, "bare.csv", printed(t, exitOK, "report --format csv --columns rps "+night(1)))
	wantCommand(t, "diff bare.csv "+night(7), exitOK, "lacks the repeats' own figures")

	// A spreadsheet's TRUE would be read as true, and match no cell of the run.
	table := "matrix,target,requests,duration_s,concurrency,keepalive,protocol,rate,think_s,axis.v,rps\nm,a,,,1,true,http/1.1,,,TRUE,5\n"
	writeFile(t, "axes.csv", table)
	if got := printed(t, exitOK, "report axes.csv --format csv --columns rps"); got != table {
		t.Errorf("the table reads back as\n%s", got)
	}
}
