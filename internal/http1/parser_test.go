package http1

import (
	"errors"
	"math"
	"strings"
	"testing"
	"unsafe"
)

// outcome is all that a caller can learn from a parser.
type outcome struct {
	status    int
	body      int64
	keepAlive bool
	missing   bool
	server    string
	unread    int
	err       error
}

// parse feeds the pieces and then, if the reply needs it, the end of the connection.
// With skip, it drops unseen whatever the parser allows.
func parse(expect Expect, skip bool, pieces ...string) outcome {
	var p Parser
	var got outcome
	expect.Server = &got.server
	p.Reset(expect)
	for _, piece := range pieces {
		if skip {
			n := int(min(p.Skippable(), int64(len(piece))))
			p.Skip(n)
			piece = piece[n:]
		}
		n, err := p.Feed([]byte(piece))
		if err != nil {
			return outcome{err: err}
		}
		got.unread += len(piece) - n
	}
	if !p.Done() {
		if err := p.EOF(); err != nil {
			return outcome{err: err}
		}
	}
	got.status, got.body, got.keepAlive, got.missing = p.Status(), p.BodyBytes(), p.KeepAlive(), !p.Found()
	return got
}

func cut(s string, size int) (pieces []string) {
	for ; len(s) > size; s = s[size:] {
		pieces = append(pieces, s[:size])
	}
	return append(pieces, s)
}

const (
	ok        = "HTTP/1.1 200 OK\r\n"
	five      = "Content-Length: 5\r\n\r\nhello"
	okChunked = ok + "Transfer-Encoding: chunked\r\n\r\n"
	chunks    = "2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n"
)

var (
	reused = outcome{status: 200, body: 5, keepAlive: true}
	closed = outcome{status: 200, body: 5}
	hello  = Expect{Text: NewNeedle([]byte("hello"))}
)

var replies = []struct {
	name   string
	expect Expect
	reply  string
	want   outcome
}{
	{name: "sized", reply: ok + five, want: reused},
	{name: "empty", reply: ok + "Content-Length: 0\r\n\r\n", want: outcome{status: 200, keepAlive: true}},
	{name: "ends with the connection", reply: ok + "\r\nhello", want: closed},
	{name: "bytes after the end", reply: ok + five + "\r\n", want: outcome{status: 200, body: 5, keepAlive: true, unread: 2}},
	{name: "bare LF", reply: "HTTP/1.1 200 OK\nContent-Length: 5\n\nhello", want: reused},
	{name: "leading empty lines", reply: "\r\n\n\r\n" + ok + five, want: reused},
	{name: "no reason", reply: "HTTP/1.1 200\r\n" + five, want: reused},
	{name: "spaces in the status line", reply: "HTTP/1.1  200 \r\n" + five, want: reused},
	{name: "later minor version", reply: "HTTP/1.2 200 OK\r\n" + five, want: reused},
	{name: "status 999", reply: "HTTP/1.1 999 No\r\n" + five, want: outcome{status: 999, body: 5, keepAlive: true}},
	{name: "letter case", reply: "http/1.1 200 ok\r\ncONTENT-lENGTH:5\r\nCONNECTION:\tCLOSE \r\n\r\nhello", want: closed},
	{name: "space before the colon", reply: ok + "Content-Length : 5\r\n\r\nhello", want: reused},
	{name: "names that look alike", reply: ok + "X-Content-Length: 9\r\nContent-Lengths: 9\r\nX: Connection: close\r\n" + five, want: reused},

	{name: "1.0", reply: "HTTP/1.0 200 OK\r\n" + five, want: closed},
	{name: "1.0 keep-alive", reply: "HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\n" + five, want: reused},
	{name: "1.0 keep-alive without a length", reply: "HTTP/1.0 200 OK\r\nConnection: keep-alive\r\n\r\nhello", want: closed},
	{name: "1.0 chunked", reply: "HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks, want: closed},
	{name: "close in a list", reply: ok + "Connection: Upgrade,, close\r\nConnection: keep-alive\r\n" + five, want: closed},
	{name: "close inside a token", reply: ok + "Connection: x-close, closed\r\n" + five, want: reused},

	{name: "folded length", reply: ok + "Content-Length:\r\n 5\r\n \r\n\r\nhello", want: reused},
	{name: "folded list", reply: ok + "Connection: te,\r\n\tclose\r\nContent-Length: 5,\r\n 5\r\n\r\nhello", want: closed},
	{name: "fold of another field", reply: ok + "Connection: te\r\nX: a,\r\n close\r\n Content-Length: 9\r\n" + five, want: reused},
	{name: "folded server", reply: ok + "Server: a/1\r\n  (b)\r\n" + five, want: outcome{status: 200, body: 5, keepAlive: true, server: "a/1 (b)"}},

	{name: "interim replies", reply: "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nServer: x\r\nContent-Length: 9\r\nConnection: close\r\n\r\n" + ok + five, want: reused},
	{name: "101", reply: "HTTP/1.1 101 Switching\r\nUpgrade: x\r\n\r\nab", want: outcome{status: 101, unread: 2}},
	{name: "204", reply: "HTTP/1.1 204 No Content\r\n\r\n", want: outcome{status: 204, keepAlive: true}},
	{name: "304 with a length", reply: "HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n", want: outcome{status: 304, keepAlive: true}},
	{name: "HEAD", expect: Expect{Head: true}, reply: ok + "Content-Length: 5\r\n\r\n", want: outcome{status: 200, keepAlive: true}},
	{name: "HEAD chunked", expect: Expect{Head: true}, reply: okChunked, want: outcome{status: 200, keepAlive: true}},
	{name: "tunnel", expect: Expect{Tunnel: true}, reply: ok + five, want: outcome{status: 200, keepAlive: true, unread: 5}},
	{name: "tunnel refused", expect: Expect{Tunnel: true}, reply: "HTTP/1.1 407 Who\r\n" + five, want: outcome{status: 407, body: 5, keepAlive: true}},

	{name: "repeated length", reply: ok + "Content-Length: 5, 05\r\n" + five, want: reused},
	{name: "chunked", reply: okChunked + chunks, want: reused},
	{name: "chunked with bare LF", reply: okChunked + "5\nhello\n0\n\n", want: reused},
	{name: "chunk extensions", reply: okChunked + "2;a=\"b;c\"\r\nhe\r\n00000000000000000003 \t; d\r\nllo\r\n0;e\r\n\r\n", want: reused},
	{name: "hex sizes", reply: okChunked + "A\r\n0123456789\r\nb\r\n0123456789a\r\n0\r\n\r\n", want: outcome{status: 200, body: 21, keepAlive: true}},
	{name: "trailers", reply: okChunked + "5\r\nhello\r\n0\r\nConnection: close\r\nServer: x\r\n y\r\n\r\n", want: reused},
	{name: "both framings", reply: ok + "Content-Length: 1\r\nTransfer-Encoding: gzip, Chunked\r\nContent-Length: x\r\n\r\n" + chunks, want: reused},
	{name: "chunked is not last", reply: ok + "Transfer-Encoding: chunked\r\nTransfer-Encoding: gzip\r\nContent-Length: 1\r\n\r\nhello", want: closed},
	{name: "identity", reply: ok + "Transfer-Encoding: identity\r\n" + five, want: reused},

	{name: "text", expect: hello, reply: ok + five, want: reused},
	{name: "text across chunks", expect: hello, reply: okChunked + chunks, want: reused},
	{name: "text outside the body", expect: hello, reply: ok + "X: hello\r\nContent-Length: 4\r\n\r\nhello", want: outcome{status: 200, body: 4, keepAlive: true, missing: true, unread: 1}},

	{name: "nothing", want: outcome{err: ErrCutShort}},
	{name: "only an interim reply", reply: "HTTP/1.1 100 Continue\r\n\r\n", want: outcome{err: ErrCutShort}},
	{name: "cut in the header", reply: ok + "X: y\r\n", want: outcome{err: ErrCutShort}},
	{name: "cut in the body", reply: ok + "Content-Length: 9223372036854775807\r\n\r\nhello", want: outcome{err: ErrCutShort}},
	{name: "no last chunk", reply: okChunked + "5\r\nhello\r\n", want: outcome{err: ErrCutShort}},
	{name: "cut in the trailer", reply: okChunked + "0\r\n", want: outcome{err: ErrCutShort}},

	{name: "ssh", reply: "SSH-2.0-OpenSSH\r\n", want: outcome{err: errNotHTTP}},
	{name: "TLS alert", reply: "\x15\x03\x01\x00\x02\x02\x46", want: outcome{err: errNotHTTP}},
	{name: "version 2", reply: "HTTP/2 200\r\n\r\n", want: outcome{err: errVersion}},
	{name: "no status", reply: "HTTP/1.1\r\n\r\n", want: outcome{err: errStatus}},
	{name: "short status", reply: "HTTP/1.1 20 OK\r\n\r\n", want: outcome{err: errStatus}},
	{name: "long status", reply: "HTTP/1.1 2000\r\n\r\n", want: outcome{err: errStatus}},
	{name: "status 099", reply: "HTTP/1.1 099 OK\r\n\r\n", want: outcome{err: errStatus}},
	{name: "no colon", reply: ok + "hello\r\n" + five, want: outcome{err: errNoColon}},
	{name: "two lengths", reply: ok + "Content-Length: 4\r\n" + five, want: outcome{err: errTwoLengths}},
	{name: "listed lengths", reply: ok + "Content-Length: 5, 4\r\n\r\nhello", want: outcome{err: errTwoLengths}},
	{name: "empty length", reply: ok + "Content-Length:\r\n\r\n", want: outcome{err: errLength}},
	{name: "negative length", reply: ok + "Content-Length: -1\r\n\r\n", want: outcome{err: errLength}},
	{name: "signed length", reply: ok + "Content-Length: +5\r\n" + five, want: outcome{err: errLength}},
	{name: "fold inside a length", reply: ok + "Content-Length: 1\r\n 1\r\n\r\nhello", want: outcome{err: errLength}},
	{name: "length overflow", reply: ok + "Content-Length: 9223372036854775808\r\n\r\n", want: outcome{err: errLength}},
	{name: "chunk overflow", reply: okChunked + "8000000000000000\r\n", want: outcome{err: errChunkSize}},
	{name: "no chunk size", reply: okChunked + "\r\n", want: outcome{err: errChunkSize}},
	{name: "chunk size with 0x", reply: okChunked + "0x5\r\nhello\r\n0\r\n\r\n", want: outcome{err: errChunkSize}},
	{name: "space inside a chunk size", reply: okChunked + "0 5\r\nhello\r\n0\r\n\r\n", want: outcome{err: errChunkSize}},
	{name: "long chunk", reply: okChunked + "4\r\nhello\r\n0\r\n\r\n", want: outcome{err: errChunkEnd}},
}

func TestRepliesSplitAnywhere(t *testing.T) {
	for _, c := range replies {
		t.Run(c.name, func(t *testing.T) {
			splits := [][]string{cut(c.reply, 1), cut(c.reply, 2), cut(c.reply, 7)}
			for i := range len(c.reply) + 1 {
				splits = append(splits, []string{c.reply[:i], c.reply[i:]})
			}
			for _, pieces := range splits {
				for _, skip := range []bool{false, true} {
					if got := parse(c.expect, skip, pieces...); got != c.want {
						t.Fatalf("%q, skip %v:\n got %+v\nwant %+v", pieces, skip, got, c.want)
					}
				}
			}
		})
	}
}

func TestNothingIsEndless(t *testing.T) {
	padded := func(size int) string {
		const rest = ok + "X: \r\nContent-Length: 5\r\n\r\n"
		return ok + "X: " + strings.Repeat("a", size-len(rest)) + "\r\n" + five
	}
	many := func(s string) string { return strings.Repeat(s, maxHeaderBytes/len(s)+1) }
	for name, c := range map[string]struct {
		reply string
		want  error
	}{
		"at the limit":    {padded(256_000), nil},
		"past the limit":  {padded(256_001), errLongHeader},
		"empty lines":     {many("\r\n"), errLongHeader},
		"reason":          {"HTTP/1.1 200 " + many("a"), errLongHeader},
		"fields":          {ok + many("X: y\r\n"), errLongHeader},
		"interim replies": {many("HTTP/1.1 100 Continue\r\n\r\n"), errLongHeader},
		"trailers":        {okChunked + "0\r\n" + many("X: y\r\n"), errLongHeader},
		"chunk extension": {okChunked + "1;" + many("a"), errLongChunkLine},
		"chunk zeros":     {okChunked + many("0"), errLongChunkLine},
		"many chunks":     {okChunked + strings.Repeat("1;name=value\r\na\r\n", 30_000) + "0\r\n\r\n", nil},
	} {
		for _, size := range []int{1000, len(c.reply)} {
			if got := parse(Expect{}, false, cut(c.reply, size)...); !errors.Is(got.err, c.want) {
				t.Errorf("%s in reads of %d: got %v, want %v", name, size, got.err, c.want)
			}
		}
	}
}

func feed(t *testing.T, expect Expect, s string) *Parser {
	t.Helper()
	p := new(Parser)
	p.Reset(expect)
	if _, err := p.Feed([]byte(s)); err != nil {
		t.Fatal(err)
	}
	if p.Started() != (s != "") {
		t.Errorf("Started is %v after %q", p.Started(), s)
	}
	return p
}

func TestSkippable(t *testing.T) {
	for _, c := range []struct {
		expect Expect
		start  string
		want   int64
	}{
		{Expect{}, "", 0},
		{Expect{}, ok + "Content-Length: 9\r\n", 0},
		{Expect{}, ok + "Content-Length: 5000000000\r\n\r\nab", 4_999_999_998},
		{Expect{}, ok + five, 0},
		{Expect{}, ok + "\r\nab", math.MaxInt64},
		{Expect{}, okChunked + "10", 0},
		{Expect{}, okChunked + "10\r\nab", 14},
		{hello, ok + "Content-Length: 9\r\n\r\nhell", 0},
		{hello, ok + "Content-Length: 9\r\n\r\nhello", 4},
	} {
		if got := feed(t, c.expect, c.start).Skippable(); got != c.want {
			t.Errorf("after %q: got %d, want %d", c.start, got, c.want)
		}
	}
}

func TestContentLength(t *testing.T) {
	for fields, want := range map[string]int64{
		"Content-Length: 7\r\n": 7,
		"Content-Length: 0\r\n": 0,
		"Content-Length: x\r\n": -1,
		"":                      -1,
		"Content-Length: 7\r\nTransfer-Encoding: chunked\r\n": -1,
	} {
		got, known := feed(t, Expect{Head: true}, ok+fields+"\r\n").ContentLength()
		if known != (want >= 0) || got != max(want, 0) {
			t.Errorf("%q: got %d, %v, want %d", fields, got, known, want)
		}
	}
}

func TestBufferIsHeldOnlyForLinesThatMatter(t *testing.T) {
	for start, want := range map[string]bool{
		ok + "Content-Le":            true,
		ok + "Content-Length: 1":     true,
		ok + "Content-Length: 1\r\n": false,
		ok + "Set-Cookie: a":         false,
		ok + "Set-Cookie: a\r\n b":   false,
		okChunked + "1;a":            false,
		okChunked + "0\r\nDig":       false,
	} {
		if got := feed(t, Expect{}, start).held != nil; got != want {
			t.Errorf("after %q: holds a buffer: %v, want %v", start, got, want)
		}
	}
	if size := unsafe.Sizeof(Parser{}); size > 120 {
		t.Errorf("a Parser takes %d bytes", size)
	}
}

var nginxReply = []byte("HTTP/1.1 200 OK\r\nServer: nginx/1.26.3\r\nDate: Fri, 25 Dec 2026 11:17:07 GMT\r\n" +
	"Content-Type: application/octet-stream\r\nContent-Length: 1500\r\nLast-Modified: Fri, 25 Dec 2026 11:00:00 GMT\r\n" +
	"Connection: keep-alive\r\nETag: \"6b2e4c30-5dc\"\r\nAccept-Ranges: bytes\r\n\r\n" + strings.Repeat("x", 1500))

func TestNoAllocation(t *testing.T) {
	var p Parser
	expect := Expect{Text: hello.Text, Server: new(string)}
	for _, reply := range [][]byte{nginxReply, []byte(okChunked + chunks)} {
		allocations := testing.AllocsPerRun(100, func() {
			p.Reset(expect)
			if _, err := p.Feed(reply); err != nil || !p.Done() {
				t.Fatal("not parsed:", err)
			}
		})
		if allocations > 0 {
			t.Errorf("%v allocations for %.40q", allocations, reply)
		}
	}
}

func BenchmarkNginxReply(b *testing.B) {
	var p Parser
	b.ReportAllocs()
	for b.Loop() {
		p.Reset(Expect{})
		if _, err := p.Feed(nginxReply); err != nil || !p.Done() {
			b.Fatal("not parsed:", err)
		}
	}
}

func FuzzSplitsChangeNothing(f *testing.F) {
	for i, c := range replies {
		f.Add(c.reply, uint8(i), c.expect.Head)
	}
	f.Fuzz(func(t *testing.T, reply string, size uint8, head bool) {
		expect := Expect{Head: head, Text: NewNeedle([]byte("ll"))}
		whole := parse(expect, false, reply)
		if split := parse(expect, true, cut(reply, int(size)+1)...); split != whole {
			t.Fatalf("whole %+v, split %+v", whole, split)
		}
		if whole.err != nil {
			return
		}
		used := len(reply) - whole.unread
		if whole.status < 101 || whole.status > 999 || whole.body < 0 || whole.body >= int64(used) {
			t.Fatalf("impossible outcome %+v", whole)
		}
		if short := parse(expect, false, reply[:used-1]); whole.keepAlive && !errors.Is(short.err, ErrCutShort) {
			t.Fatalf("without its last byte the reply gives %+v", short)
		}
	})
}
