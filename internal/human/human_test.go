package human

import (
	"testing"
	"time"
)

func TestText(t *testing.T) {
	for _, test := range []struct{ got, want string }{
		{Count(999), "999"}, {Count(-1234567), "-1,234,567"}, {Plural(1, "cell"), "1 cell"}, {Plural(1025, "cell"), "1,025 cells"},
		{Number(0.12549), "0.125"}, {Number(999.6), "1,000"}, {Number(12345.6), "12,346"},
		{Bytes(999), "999 B"}, {Bytes(1500), "1.5 kB"}, {Bytes(999_999), "1 MB"},
		{Duration(0), "0 s"}, {Duration(250 * time.Millisecond), "250 ms"}, {Duration(125 * time.Second), "2 min 5 s"}, {Duration(6 * time.Hour), "6 h"},
		{OneLine("a\nb\x1b[0m\u202e"), "a b [0m "},
	} {
		if test.got != test.want {
			t.Errorf("got %q, want %q", test.got, test.want)
		}
	}
}
