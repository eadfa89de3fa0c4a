package store

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"benchmatrix/internal/testbed"
)

func TestPruneTouchesOnlyWhatOldRunsWrote(t *testing.T) {
	home, elsewhere := t.TempDir(), t.TempDir()
	write := func(dir, name, text string) {
		testbed.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	day := 0
	addRun := func(parent, name string) string {
		dir := filepath.Join(parent, name)
		testbed.Must(t, os.Mkdir(dir, 0o755))
		for _, file := range []string{JournalFile, MarkdownFile, HTMLFile, PatchFile} {
			write(dir, file, "text")
		}
		day++
		write(dir, CSVFile, "concurrency,rps\n1,5\n2,9\n")
		write(dir, RunFile, fmt.Sprintf(`{"format_version": 1, "started": "2026-03-%02[1]dT02:00:00Z", "finished": "2026-03-%02[1]dT03:00:00Z", "plan": {"cells": [{}, {}]}}`, day))
		return dir
	}
	addRun(home, "z-oldest")
	baseline := addRun(home, "baseline")
	write(addRun(home, "unfinished"), RunFile, `{"format_version": 1, "started": "2026-04-01T02:00:00Z"}`)
	write(addRun(home, "foreign"), RunFile, `{"finished": "2026-03-01T02:00:00Z"}`)
	write(addRun(home, "cut"), CSVFile, "concurrency,rps\n1,5\n")
	testbed.Must(t, os.Symlink(addRun(elsewhere, "run"), filepath.Join(home, "link")))
	edited := addRun(home, "edited")
	testbed.Must(t, os.Chtimes(filepath.Join(edited, MarkdownFile), time.Time{}, time.Now().Add(time.Hour)))
	testbed.Must(t, os.Remove(filepath.Join(edited, HTMLFile)))
	testbed.Must(t, os.Symlink(filepath.Join(elsewhere, "run", HTMLFile), filepath.Join(edited, HTMLFile)))
	lock := flock.New(filepath.Join(addRun(home, "locked"), JournalFile))
	testbed.Must(t, lock.Lock())
	defer lock.Close()
	addRun(home, "last-pruned")
	addRun(home, "b-newer")
	addRun(home, "a-newest")

	if errs := Prune(home, 2, []string{baseline}); len(errs) != 1 || !strings.Contains(errs[0].Error(), "cut lacks a whole results.csv") {
		t.Errorf("got the errors %v", errs)
	}
	const all = "journal.jsonl report.html results.csv results.md run.json tuned.patch"
	for name, want := range map[string]string{
		"z-oldest": "results.csv run.json tuned.patch", "last-pruned": "results.csv run.json tuned.patch", "edited": strings.TrimPrefix(all, "journal.jsonl "),
		"baseline": all, "unfinished": all, "foreign": all, "cut": all, "link": all, "locked": all, "b-newer": all, "a-newest": all,
	} {
		entries, err := os.ReadDir(filepath.Join(home, name))
		testbed.Must(t, err)
		var left []string
		for _, entry := range entries {
			left = append(left, entry.Name())
		}
		if got := strings.Join(left, " "); got != want {
			t.Errorf("%s has %s, want %s", name, got, want)
		}
	}
}
