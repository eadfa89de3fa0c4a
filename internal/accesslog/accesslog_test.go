package accesslog

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"
)

var getAndHead = []string{"GET", "HEAD"}

func line(second int, request string, status int) string {
	stamp := time.Date(2024, 12, 31, 23, 59, 58+second, 0, time.UTC).Format(timeLayout)
	return fmt.Sprintf("192.0.2.1 - hunter2 [%s] \"%s\" %d 5 \"http://hunter2/\" \"hunter2\"\n", stamp, request, status)
}

func get(second int, path string) string { return line(second, "GET "+path+" HTTP/1.1", 200) }

// span has a line for each second from first on.
func span(first, count int) string {
	var log strings.Builder
	for i := range count {
		log.WriteString(get(first+i, "/"))
	}
	return log.String()
}

func zip(text string) string {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(w, text)
	w.Close()
	return zipped.String()
}

func readAll(t *testing.T, log string) (entries []Entry) {
	t.Helper()
	r, err := NewReader(strings.NewReader(log), getAndHead)
	for err == nil {
		var entry Entry
		if entry, err = r.Next(); err == nil {
			entries = append(entries, entry)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return entries
}

// The requests are as nginx and Apache logged them.
var requests = map[string]string{
	`"GET /a?b=\x22c\x22\x5Cd HTTP/1.1" 200 2`:     "/a?b=%22c%22%5Cd",
	`"GET /a?b=\"c\"\\d HTTP/1.1" 404 416`:         "/a?b=%22c%22%5Cd",
	`"GET /caf\xc3\xA9%20%zz|\t HTTP/1.1" 200 -`:   "/caf%C3%A9%20%25zz%7C%09",
	`"GET /\\" 404 416 "-" "-"`:                    "/%5C",
	`"GET /\x0D\x0AA:\x20b HTTP/1.1" 200 2`:        "/%0D%0AA:%20b",
	`"GET http://site.test/x?y HTTP/1.1" 200 2`:    "/x?y",
	`"GET HTTPS://u:p@site.test?y HTTP/1.1" 200 2`: "/?y",
	`"GET   /two  HTTP/1.1" 200 2`:                 "/two",
	`"GET /a#f HTTP/2.0" 200 2 "-" "-" rt=0.1`:     "/a",
	`"HEAD //a%2F HTTP/3.0" 400 0`:                 "//a%2F",
	`"GET /a b HTTP/1.1" 400 157`:                  "empty or malformed request",
	`"GET /aaa" 414 177`:                           "empty or malformed request",
	`"\x16\x03\x01 \x02" 400 157`:                  "empty or malformed request",
	`"-" 408 0`:                                    "empty or malformed request",
	`"" 400 0`:                                     "empty or malformed request",
	`"OPTIONS * HTTP/1.0" 200 126`:                 "request without a path",
	`"CONNECT site.test:443 HTTP/1.1" 405 0`:       "request without a path",
	`"GET /ws HTTP/1.1" 101 0`:                     "upgrade to another protocol",
	`"POST / HTTP/1.1" 200 2`:                      "POST request",
	`"hunter2 / HTTP/1.1" 501 2`:                   "request with another method",
	`"GET / HTTP/1.1" 2000 2`:                      "that is no log line",
}

func TestLines(t *testing.T) {
	for request, want := range requests {
		for _, client := range []string{"::1 - -", `site.test:80 192.0.2.1 - a b [x] \"c`, `192.0.2.1 - ""`} {
			log := get(0, "/first") + client + " [31/Dec/2024:23:59:58 +0000] " + request + "\n"
			summary, err := Scan(strings.NewReader(log), getAndHead, 0)
			if err != nil {
				t.Fatal(err)
			}
			entries := readAll(t, log)
			got := entries[len(entries)-1].Target
			if len(summary.LeftOut) > 0 {
				got = summary.LeftOut[0].Reason
			}
			if got != want {
				t.Errorf("%s %s: got %q, want %q", client, request, got, want)
			}
		}
	}
}

var sample = get(0, "/a?1") + get(0, "/b") + line(1, "POST /p HTTP/1.1", 200) + "\ntitle\n" + line(3, "HEAD /b HTTP/1.1", 304) +
	get(-500, "/slow") + line(3, "POST /p HTTP/1.1", 200) + get(3, "/a?2") + get(2, "/b") +
	`::1 - - [01/Jan/2025:02:00:03 +0200] "GET /zone HTTP/1.1" 200 1 "-" "` + strings.Repeat("x", 3*maxLine) + "\"\n" +
	get(5, "/"+strings.Repeat("x", maxLine)) + get(6, "/cut")[:60]

func TestEveryFormGivesTheSameSchedule(t *testing.T) {
	const ms = time.Millisecond
	wantEntries := []Entry{
		{0, "GET", "/a?1", 200}, {500 * ms, "GET", "/b", 200}, {3000 * ms, "HEAD", "/b", 304}, {3250 * ms, "GET", "/slow", 200},
		{3500 * ms, "GET", "/a?2", 200}, {3750 * ms, "GET", "/b", 200}, {5000 * ms, "GET", "/zone", 200},
	}
	const want = "7 6s 4 [/b /a /slow] 5 lines are left out: 2 POST requests (first on line 3), 1 that is no log line (line 5), " +
		"1 URL of more than 16,384 bytes (line 12), 1 that is cut short (line 13)"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for form, log := range map[string]string{
		"plain": sample, "gzip": zip(sample[:100]) + zip(sample[100:]), "BOM": "\uFEFF" + sample, "UTF-16": utf16,
		"CRLF": strings.ReplaceAll(sample, "\n", "\r\n"), "CR": strings.ReplaceAll(sample, "\n", "\r"),
	} {
		if got := readAll(t, log); !slices.Equal(got, wantEntries) {
			t.Errorf("%s: got %v", form, got)
		}
		s, err := Scan(iotest.HalfReader(strings.NewReader(log)), getAndHead, 3)
		if got := fmt.Sprint(s.Requests, s.Length, s.Peak, s.Busiest, " ", s.DescribeLeftOut()); err != nil || got != want {
			t.Errorf("%s: got %q, %v", form, got, err)
		}
	}
}

func TestScanRefuses(t *testing.T) {
	zipped := zip(span(0, 100))
	for _, c := range []struct{ log, want string }{
		{"", "it is empty"},
		{zip(" \n\n"), "it is empty"},
		{"hunter2", "no access log"},
		{`{"uri":"/hunter2"}`, "JSON lines"},
		{"2024/12/31 09:57:15 [notice] 1#1: hunter2\n", "an error log"},
		{"[Thu Dec 31 09:57:16.588023 2024] [core:error] hunter2\n", "an error log"},
		{"1\x009\x002\x00.\x000\x00", "UTF-16"},
		{"\x28\xb5\x2f\xfd", "unpack it"},
		{line(0, "POST /hunter2 HTTP/1.1", 200), "no GET or HEAD request; 1 line is left out: 1 POST request (line 1)"},
		{zipped[:len(zipped)/2], "cut off"},
		{zipped[:2], "cut off"},
		{zipped[:len(zipped)-8] + "12345678", "damaged"},
		{span(day, 3) + span(0, 3), "line 4 is out of order"},
		{span(day, 500) + span(0, 10), "line 501 is out of order"},
		{span(0, 5) + get(day, "/") + span(5, 2000), "older than line 6"},
		{span(0, 5) + get(400*day, "/"), "line 6 is 399 days after line 5"},
	} {
		_, err := Scan(strings.NewReader(c.log), getAndHead, 1)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}

func TestSlowRequestsAreInOrder(t *testing.T) {
	if s, err := Scan(strings.NewReader(span(day, 100)+span(0, 5)+span(day+100, 100)+span(0, 2)), getAndHead, 0); err != nil || s.Peak != 6 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestOneSecondIsBounded(t *testing.T) {
	for target, want := range map[string]int64{"/": maxPerSecond, strings.Repeat("/", 1000): maxBytesPerSecond / 1000} {
		var c clock
		rec, accepted := record{target: []byte(target)}, int64(0)
		for accepted <= want && c.add(rec, 1) == nil {
			accepted++
		}
		if accepted != want {
			t.Errorf("accepted %d lines, want %d", accepted, want)
		}
	}
}

func TestCounterKeepsFrequentKeysAmongRareOnes(t *testing.T) {
	var c Counter
	for i := range 3 * maxKeys {
		c.Add(fmt.Append(nil, i))
		if i%1000 == 0 {
			c.Add([]byte("steady"))
		} else if i > 2*maxKeys && i%100 == 1 {
			c.Add([]byte("late"))
		}
	}
	if got := c.Top(2); !slices.Equal(got, []string{"late", "steady"}) || len(c.counts) > maxKeys {
		t.Errorf("got %q of %d keys", got, len(c.counts))
	}
}

func TestExcerpt(t *testing.T) {
	all := readAll(t, sample)
	for _, c := range []struct {
		requests int64
		length   time.Duration
		want     int
	}{{0, 0, 7}, {2, 0, 2}, {3, 0, 6}, {0, 3 * time.Second, 2}, {0, 3001 * time.Millisecond, 6}, {7, time.Second, 2}} {
		excerpt, err := Excerpt(strings.NewReader(sample), getAndHead, c.requests, c.length, 1000)
		if err != nil {
			t.Fatal(err)
		}
		if got := readAll(t, string(excerpt)); !slices.Equal(got, all[:c.want]) {
			t.Errorf("%+v: got %v", c, got)
		}
		r, _ := gzip.NewReader(bytes.NewReader(excerpt))
		if text, _ := io.ReadAll(r); bytes.Contains(text, []byte("hunter2")) || bytes.Contains(text, []byte("192.0.2.1")) {
			t.Errorf("it says who asked:\n%s", text)
		}
	}
	if _, err := Excerpt(strings.NewReader(sample), getAndHead, 0, 0, 50); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func FuzzScan(f *testing.F) {
	for request := range requests {
		f.Add(get(0, "/") + "::1 - - [31/Dec/2024:23:59:59 +0000] " + request)
	}
	f.Add(zip(span(0, 3)))
	f.Fuzz(func(t *testing.T, log string) {
		summary, err := Scan(strings.NewReader(log), getAndHead, 2)
		if err != nil {
			return
		}
		entries := readAll(t, log)
		for i, entry := range entries {
			if _, err := url.ParseRequestURI(entry.Target); err != nil || entry.Target[0] != '/' || strings.Contains(entry.Target, " ") ||
				entry.At >= summary.Length || i > 0 && entry.At <= entries[i-1].At {
				t.Fatalf("entry %d is %+v: %v", i, entry, err)
			}
		}
		excerpt, err := Excerpt(strings.NewReader(log), getAndHead, 0, 0, 1<<30)
		if err != nil || int64(len(entries)) != summary.Requests || !reflect.DeepEqual(readAll(t, string(excerpt)), entries) {
			t.Fatalf("%+v does not fit %v: %v", summary, entries, err)
		}
	})
}

func BenchmarkScan(b *testing.B) {
	var log bytes.Buffer
	for i := range 500_000 {
		fmt.Fprintf(&log, "%s \"%s\"\n", strings.TrimSpace(get(i/100, fmt.Sprintf("/item/%d?from=a%%20b", i%(1+i%100_000)))), strings.Repeat("x", 100))
	}
	b.SetBytes(int64(log.Len()))
	for b.Loop() {
		if _, err := Scan(bytes.NewReader(log.Bytes()), getAndHead, 20); err != nil {
			b.Fatal(err)
		}
	}
}
