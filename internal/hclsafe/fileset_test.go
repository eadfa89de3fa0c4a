package hclsafe

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFileset(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if err := errors.Join(os.MkdirAll("d/sub.conf", 0o755), os.WriteFile("d/a.conf", nil, 0o644), os.WriteFile("d/sub.conf/b.txt", nil, 0o644),
		os.Symlink("a.conf", "d/link.conf"), os.Symlink("gone", "d/dangling.conf")); err != nil {
		t.Fatal(err)
	}
	for arguments, want := range map[string]string{
		`"d", "*.conf"`: "a.conf link.conf", `".", "**/*.{txt,md}"`: "d/sub.conf/b.txt", `"d/sub.conf", "../a*"`: "../a.conf",
		`"d", "a.conf"`: "a.conf", `"absent", "*"`: "",
	} {
		if got, diags := evaluate(NewEvaluator(t.Context(), dir), `join(" ", fileset(`+arguments+`))`); diags.HasErrors() || got.AsString() != want {
			t.Errorf("%s: got %#v, %v", arguments, got, diags)
		}
	}
	if _, diags := evaluate(NewEvaluator(t.Context(), dir), `fileset("d", "[a")`); !strings.Contains(diags.Error(), "is closed") {
		t.Errorf("got %v", diags)
	}
	hash := func() [32]byte {
		e := NewEvaluator(t.Context(), dir)
		_, _ = evaluate(e, `fileset("d", "*")`)
		return e.Hashes()[filepath.Join(dir, "d/*")]
	}
	if before := hash(); os.Remove("d/link.conf") != nil || hash() == before {
		t.Error("the inputs miss a file that has gone")
	}
}
