package starter

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/matrix"
)

func TestFileLoadsAndIsFormatted(t *testing.T) {
	t.Setenv(PasswordVariable, "hunter2 /+")
	for given, want := range map[string]string{
		"":                                      "/small",
		"http://127.0.0.1:8080":                 "http://127.0.0.1:8080/",
		`http://127.0.0.1/a"b/${x}?q=%{y}$`:     "http://127.0.0.1/a%22b/$%7Bx%7D?q=%25%7By%7D$",
		"https://me$:hunter2@127.0.0.1//a.html": "https://me$:hunter2%20%2F+@127.0.0.1//a.html",
	} {
		file, err := File(given)
		if err != nil {
			t.Fatal(err)
		}
		if formatted, _ := hclsafe.Format(file, "bench.hcl"); !bytes.Equal(formatted, file) || bytes.Contains(file, []byte("hunter2")) {
			t.Errorf("%q: not canonical, or holds the password:\n%s", given, file)
		}
		path := filepath.Join(t.TempDir(), "bench.hcl")
		if err := os.WriteFile(path, file, 0o644); err != nil {
			t.Fatal(err)
		}
		plan, err := matrix.Load(path, matrix.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if cell := plan.Matrices[0].Cells[0]; cell.Target.URLs[0] != want || cell.Repeats != 5 {
			t.Errorf("%q: got %q with %d repeats", given, cell.Target.URLs, cell.Repeats)
		}
	}
}

func TestFileNeedsAnAbsoluteURL(t *testing.T) {
	for _, given := range []string{"example.test", "localhost:8080", "/path"} {
		if _, err := File(given); err == nil {
			t.Errorf("%q: no error", given)
		}
	}
}
