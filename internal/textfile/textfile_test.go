package textfile

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"
)

func TestDecode(t *testing.T) {
	const want = "é,€\nb\n"
	for _, data := range []string{
		want, "\uFEFF" + want, "é,€\r\nb\r\n", "é,€\rb\r", "\xe9,\x80\nb\n",
		"\xff\xfe\xe9\x00,\x00\xac\x20\r\x00\n\x00b\x00\n\x00", "\xe9\x00,\x00\xac\x20\n\x00b\x00\n\x00",
		"\xfe\xff\x00\xe9\x00,\x20\xac\x00\n\x00b\x00\n", "\x00\xe9\x00,\x20\xac\x00\n\x00b\x00\n",
	} {
		if got, err := Decode([]byte(data)); got != want || err != nil {
			t.Errorf("%q: got %q, %v", data, got, err)
		}
	}
}

func TestDecodeRefusesBinary(t *testing.T) {
	for _, data := range []string{"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", "\x00\x00\x00\x00", "\x1f\x8b\x08\x00\x02"} {
		if got, err := Decode([]byte(data)); !errors.Is(err, ErrBinary) {
			t.Errorf("%q: got %q, %v", data, got, err)
		}
	}
}

func TestReadFileWaitsForASlowPipe(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	time.AfterFunc(5500*time.Millisecond, func() {
		_, _ = writer.WriteString("late")
		_ = writer.Close()
	})
	if got, err := ReadFile(fmt.Sprint("/dev/fd/", reader.Fd()), 4); string(got) != "late" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestDecodeStrictMakesNoGuess(t *testing.T) {
	for _, data := range []string{"\xcf\xf0\xe8\xe2\xe5\xf2", "\uFEFFcaf\xe9", "a\x00b\x00", "\xff\xfe\x00\xd8a\x00", "\xff\xfe\x00\x00a\x00\x00\x00"} {
		if got, err := DecodeStrict([]byte(data)); err == nil {
			t.Errorf("%q is read as %q", data, got)
		}
	}
}
