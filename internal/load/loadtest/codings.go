package loadtest

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"benchmatrix/internal/load"
)

var codingTests = []test{
	{"checks see through compression", over([]wire{plain, h2}, compressedReplies)},
	{"a body that cannot be decoded", undecodable},
}

func compress(coding, text string) []byte {
	var packed bytes.Buffer
	var w io.WriteCloser
	switch coding {
	case "gzip":
		w = gzip.NewWriter(&packed)
	case "deflate":
		w = zlib.NewWriter(&packed)
	case "br":
		w = brotli.NewWriterLevel(&packed, 1)
	default:
		w, _ = zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	}
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.Bytes()
}

func compressedReplies(c *check, w wire) {
	pageOf := func(n string) string { return `{"pad": "` + strings.Repeat("Welcome ", 2000) + `", "n": "` + n + `"}` }
	size := int64(len(pageOf("0")))
	for _, coding := range []string{"gzip", "deflate", "br", "zstd"} {
		pages := map[string][]byte{"0": compress(coding, pageOf("0")), "1": compress(coding, pageOf("1"))}
		s, job := w.handle(c, 2, 1, func(s *server, w http.ResponseWriter, r *http.Request) {
			if n := r.FormValue("n"); n != "" {
				w.Header().Set("Content-Encoding", coding)
				if n == "1" {
					_ = http.NewResponseController(w).Flush() // This one has no Content-Length.
				}
				_, _ = w.Write(pages[n])
			} else {
				s.note(r.URL.Path)
			}
		})
		sample := c.measure(withSteps(job,
			load.Request{Name: "page", URL: "?n=" + eachN, Size: &size, ExpectBody: []byte(`Welcome ", "n"`), Captures: []load.Capture{{Name: "n", JSON: "n"}}},
			load.Request{Name: "echo", URL: captured("n")}))
		c.ended(sample, ended{ok: 2})
		c.noted(s, map[string]int64{"/0": 1, "/1": 1})
		c.equal("bytes", sample.Bytes, int64(len(pages["0"])+len(pages["1"])))

		job.Target.URLs[0] += "?n=0"
		job.Target.Size = new(int64(len(pages["0"])))
		c.ended(c.measure(job), ended{ok: 2})
		job.Target.Size = new(size + 1)
		c.failedWith(c.measure(job), load.FaultBody, "body of 16,021 bytes, not 16,022")
		job.Target.Size, job.Target.ExpectBody = nil, []byte("Goodbye")
		c.failedWith(c.measure(job), load.FaultContent, "without the expected text")
	}
}

func undecodable(c *check) {
	whole := compress("gzip", "hello")
	// This zstd frame has 600 blocks, each of one byte that stands for 128 KiB.
	bomb := "\x28\xb5\x2f\xfd\x00\x58" + strings.Repeat("\x02\x00\x10h", 599) + "\x03\x00\x10h"
	for _, bad := range []struct{ coding, body, reason string }{
		{"gzip", string(whole[:len(whole)-3]), "a gzip body that cannot be decoded"},
		{"br", "hello", "a br body that cannot be decoded"},
		{"zstd", bomb, "too large to check"},
	} {
		job := get(c.serve(answer(okLine+"Content-Encoding: "+bad.coding+"\r\nContent-Length: "+strconv.Itoa(len(bad.body))+"\r\n\r\n"+bad.body)).url, 2, 1)
		c.ended(c.measure(job), ended{ok: 2}) // Nothing is decoded unless it is checked.
		job.Target.ExpectBody = []byte("h")
		sample := c.measure(job)
		c.ended(sample, ended{badBody: 2})
		c.failedWith(sample, load.FaultContent, bad.reason)
	}
}
