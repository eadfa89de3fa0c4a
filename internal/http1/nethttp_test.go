package http1

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
)

// generator writes replies within what both RFC 9112 and net/http allow.
type generator struct {
	*rand.Rand
}

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) text(alphabet string, longest int) string {
	b := make([]byte, g.IntN(longest+1))
	for i := range b {
		b[i] = alphabet[g.IntN(len(alphabet))]
	}
	return string(b)
}

func (g generator) field(name, value string) string {
	name = g.pick(name, strings.ToLower(name), strings.ToUpper(name))
	return name + ":" + g.pick(" ", "", " \t", "\r\n ") + value + g.pick("", " ") + g.pick("\r\n", "\r\n", "\n")
}

func (g generator) chunks(body string) string {
	var out strings.Builder
	for _, chunk := range cut(body, 1+g.IntN(40)) {
		if chunk != "" {
			fmt.Fprintf(&out, g.pick("%x", "%X", "%04x")+"%s\r\n%s\r\n", len(chunk), g.pick("", "", ";a=b", " "), chunk)
		}
	}
	return out.String() + "0\r\n" + g.pick("", "Digest: x\r\n") + "\r\n"
}

func (g generator) reply() string {
	version := g.pick("HTTP/1.1", "HTTP/1.1", "HTTP/1.0")
	body := g.text("ab\r\n0", 120)
	length := g.field("Content-Length", fmt.Sprint(len(body)))
	fields := []string{
		g.pick("", g.field("Server", "s"+g.text("ab/1.", 9))),
		g.pick("", g.field("Connection", g.pick("close", "Keep-Alive", "te, close", "keep-alive, te", "te"))),
		g.field("X-"+g.text("abc-", 20), g.text("ab:, ", 50)),
	}
	switch framing := g.IntN(6); {
	case framing == 0:
	case framing == 1:
		fields = append(fields, length, length)
	case framing <= 3 && version == "HTTP/1.1":
		fields = append(fields, g.field("Transfer-Encoding", g.pick("chunked", "Chunked")), g.pick("", length))
		body = g.chunks(body)
	default:
		fields = append(fields, length)
	}
	g.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })

	reply := g.pick("", "", "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n") +
		version + " " + g.pick("200", "200", "204", "304", "404", "503") + g.pick(" OK", "", " Two Words") + "\r\n" +
		strings.Join(fields, "") + g.pick("\r\n", "\n") + body + g.pick("", "extra")
	if g.IntN(5) == 0 {
		return reply[:g.IntN(len(reply))]
	}
	return reply
}

func parseWithNetHTTP(reply, method, text string) outcome {
	in := bufio.NewReader(strings.NewReader(reply))
	response, err := http.ReadResponse(in, &http.Request{Method: method})
	if err != nil {
		return outcome{err: ErrCutShort}
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode < 200 {
		rest, _ := io.ReadAll(in)
		return parseWithNetHTTP(string(rest), method, text)
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return outcome{err: ErrCutShort}
	}
	rest, _ := io.ReadAll(in)
	return outcome{
		status: response.StatusCode, body: int64(len(body)), keepAlive: !response.Close,
		missing: !bytes.Contains(body, []byte(text)), server: response.Header.Get("Server"), unread: len(rest),
	}
}

func TestAgreesWithNetHTTP(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 2))}
	for range 5000 {
		reply, method, text := g.reply(), g.pick("GET", "GET", "GET", "HEAD"), g.text("ab", 4)
		expect := Expect{Head: method == "HEAD", Text: NewNeedle([]byte(text))}
		got := parse(expect, g.IntN(2) == 0, cut(reply, 1+g.IntN(200))...)
		if want := parseWithNetHTTP(reply, method, text); got != want {
			t.Fatalf("%s answered by %q:\n     got %+v\nnet/http %+v", method, reply, got, want)
		}
	}
}

func TestNeedleAgreesWithContains(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(3, 4))}
	for range 20_000 {
		text, stream := g.text("aab", 8), g.text("aab", 80)
		needle, matched, seen := NewNeedle([]byte(text)), 0, ""
		for _, piece := range cut(stream, 1+g.IntN(30)) {
			matched, seen = needle.Scan(matched, []byte(piece)), seen+piece
			if want := strings.Contains(seen, text); needle.Found(matched) != want {
				t.Fatalf("%q in %q, last read %q: want found = %v", text, seen, piece, want)
			}
		}
	}
}
