package http1

import (
	"fmt"
	"strings"
	"testing"
)

// transcript is an Observer that writes down all that it is told.
type transcript struct{ strings.Builder }

func (t *transcript) Field(status int, name, value []byte) {
	fmt.Fprintf(t, "%d %s=%s|", status, name, value)
}
func (t *transcript) Body(piece []byte) { t.Write(piece) }

func (t *transcript) WantsBody(length int64) bool {
	fmt.Fprintf(t, "%d|", length)
	return true
}

func observe(allFields bool, pieces ...string) (string, error) {
	var told transcript
	got := parse(Expect{Observer: &told, AllFields: allFields}, true, pieces...)
	return told.String(), got.err
}

const observedReply = "HTTP/1.1 103 Hints\r\nLocation: /early\r\n\r\n" +
	"HTTP/1.1 302 Found\r\nLOCATION:  /there \r\nSet-Cookie: a=1\r\n folded\r\nContent-Encoding: br\r\nTransfer-Encoding: chunked\r\n\r\n" +
	"2\r\nab\r\n1\r\nc\r\n0\r\nLocation: /trailer\r\n\r\n"

func TestObserver(t *testing.T) {
	for allFields, want := range map[bool]string{
		false: "302 LOCATION=/there|302 Content-Encoding=br|-1|abc",
		true:  "302 LOCATION=/there|302 Set-Cookie=a=1|302 Content-Encoding=br|302 Transfer-Encoding=chunked|-1|abc",
	} {
		for size := 1; size <= len(observedReply); size++ {
			if got, err := observe(allFields, cut(observedReply, size)...); got != want || err != nil {
				t.Fatalf("in pieces of %d: got %q, %v, want %q", size, got, err, want)
			}
		}
	}
}

func FuzzSplitsChangeNoObservation(f *testing.F) {
	f.Add(observedReply, uint8(3), true)
	f.Add(string(nginxReply), uint8(7), false)
	f.Fuzz(func(t *testing.T, reply string, size uint8, allFields bool) {
		whole, err := observe(allFields, reply)
		if split, _ := observe(allFields, cut(reply, int(size)+1)...); err == nil && split != whole {
			t.Errorf("whole: %q, split: %q", whole, split)
		}
	})
}
