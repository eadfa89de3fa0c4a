package tail

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestALineThatWasCutIsDropped(t *testing.T) {
	long := strings.Repeat("secret", maxBytes)
	for _, c := range []struct {
		name   string
		writes []string
		want   string
	}{
		{"short", []string{"a\n", "b"}, "a\nb"},
		{"long", []string{long + "\nb\n"}, "b\n"},
		{"long, and ended by a later write", []string{long, "secret\nb\n"}, "b\n"},
	} {
		var buffer Buffer
		for _, text := range c.writes {
			_, _ = io.WriteString(&buffer, text)
		}
		const old = "from an earlier start\n"
		path := filepath.Join(t.TempDir(), "log")
		if err := os.WriteFile(path, []byte(old+strings.Join(c.writes, "")), 0o600); err != nil {
			t.Fatal(err)
		}
		if kept, read := buffer.String(), File(path, int64(len(old))); kept != c.want || read != c.want {
			t.Errorf("%s: kept %.20q and read %.20q, want %q", c.name, kept, read, c.want)
		}
	}
}
