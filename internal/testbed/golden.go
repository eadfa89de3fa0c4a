package testbed

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Golden compares text with the file at path. With UPDATE_GOLDEN set, it writes the file first.
func Golden(t testing.TB, path, got string) {
	t.Helper()
	if os.Getenv("UPDATE_GOLDEN") != "" {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s: -want +got (UPDATE_GOLDEN=1 rewrites the file):\n%s", path, diff)
	}
}
