package main

import (
	"path/filepath"
	"strings"
	"testing"

	"benchmatrix/exec"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

// command runs the program's own command line.
func command(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	return run(t.Context(), args, &out, &errs), out.String(), errs.String()
}

// amongNights moves to a folder of made-up runs, and returns that of the golden files.
func amongNights(t *testing.T) string {
	t.Helper()
	testdata, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	writeNights(t)
	return testdata
}

func TestGoldenChanges(t *testing.T) {
	testdata := amongNights(t)
	for name, c := range map[string]struct {
		args   []string
		status int
	}{
		"diff-two-runs": {[]string{"diff", night(1), night(lastNight)}, exitNotWell},
		"diff-same":     {[]string{"diff", night(1), night(2)}, exitOK},
		"diff-nights":   {[]string{"diff", "nights", night(lastNight)}, exitNotWell},
		"diff-raw":      {[]string{"diff", night(1), night(7), "--raw", "--threshold", "20"}, exitNotWell},
		"diff-by":       {[]string{"diff", "sides.csv", "--by", "gzip"}, exitNotWell},
		"history":       {[]string{"history", "nights"}, exitOK},
	} {
		for format, extension := range map[string]string{"table": "txt", "markdown": "md", "csv": "csv", "json": "json", "html": "html"} {
			t.Run(name+"."+extension, func(t *testing.T) {
				status, stdout, stderr := command(t, append(c.args, "--format", format)...)
				if status != c.status || stderr != "" {
					t.Errorf("exit status %d, want %d, with %q", status, c.status, stderr)
				}
				testbed.Golden(t, filepath.Join(testdata, name+"."+extension), stdout)
			})
		}
	}
}

func TestGoldenMail(t *testing.T) {
	testdata := amongNights(t)
	history, err := exec.History("nights", exec.HistoryOptions{})
	if err != nil {
		t.Fatal(err)
	}
	runs := history.Runs
	current := runs[lastNight-1]
	for name, earlier := range map[string][]*matrix.Result{"alone": nil, "two-runs": runs[:1], "nights": runs[:lastNight-1]} {
		mail := output.Mail{
			Result: current, Warnings: []string{"The machine did not settle."}, Details: "DETAILS",
			Rerun: func(cell *matrix.Identity) string {
				if cell == nil {
					return "RERUN all"
				}
				return "RERUN " + cell.String()
			},
		}
		if mail.Diff, err = (exec.Baseline{Runs: earlier}).Diff(current, exec.DiffOptions{}); err != nil {
			t.Fatal(err)
		}
		var text strings.Builder
		if err := mail.Write(&text); err != nil {
			t.Fatal(err)
		}
		testbed.Golden(t, filepath.Join(testdata, "mail-"+name+".txt"), text.String())
	}
}
