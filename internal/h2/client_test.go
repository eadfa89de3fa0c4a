package h2

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"benchmatrix/internal/http1"
)

// server writes frames for a client, and reads those that it sends.
type server struct {
	*http2.Framer
	t          testing.TB
	client     *Client
	to, from   bytes.Buffer
	block      bytes.Buffer
	encoder    *hpack.Encoder
	decoder    *hpack.Decoder
	hasPreface bool
}

func newServer(t testing.TB) *server {
	s := &server{t: t, client: NewClient(NewCodec()), decoder: hpack.NewDecoder(4096, nil)}
	s.Framer, s.encoder = http2.NewFramer(&s.to, &s.from), hpack.NewEncoder(&s.block)
	s.AllowIllegalWrites, s.ReadMetaHeaders = true, s.decoder
	return s
}

// connected returns a server that has exchanged its settings with a client.
func connected(t testing.TB, settings ...http2.Setting) *server {
	s := newServer(t)
	_ = s.WriteSettings(settings...)
	s.send()
	s.received()
	return s
}

func fields(pairs ...string) (list []hpack.HeaderField) {
	for pair := range slices.Chunk(pairs, 2) {
		list = append(list, hpack.HeaderField{Name: pair[0], Value: pair[1]})
	}
	return list
}

var get = fields(":method", "GET", ":scheme", "http", ":authority", "a", ":path", "/x")

func (s *server) start(count int, body string) {
	for tag := range count {
		s.client.Start(&Stream{Fields: get, IsConstant: true, Body: []byte(body), Tag: tag})
	}
}

func (s *server) encode(pairs ...string) []byte {
	s.block.Reset()
	for _, f := range fields(pairs...) {
		_ = s.encoder.WriteField(f)
	}
	return bytes.Clone(s.block.Bytes())
}

func (s *server) headers(id uint32, ends bool, pairs ...string) {
	_ = s.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: s.encode(pairs...), EndHeaders: true, EndStream: ends})
}

func (s *server) send() {
	s.t.Helper()
	if err := s.client.Feed(s.to.Next(s.to.Len()), 0); err != nil {
		s.t.Fatal(err)
	}
}

// received describes all that the client has to send.
func (s *server) received() string {
	s.t.Helper()
	for out := s.client.Output(0); len(out) > 0; out = s.client.Output(0) {
		s.from.Write(out)
	}
	if !s.hasPreface {
		s.hasPreface = string(s.from.Next(len(http2.ClientPreface))) == http2.ClientPreface
	}
	var frames []string
	for s.from.Len() > 0 {
		frame, err := s.ReadFrame()
		if err != nil {
			s.t.Fatal(err)
		}
		text := fmt.Sprint(frame.Header().Type, frame.Header().StreamID)
		switch f := frame.(type) {
		case *http2.MetaHeadersFrame:
			text += f.PseudoValue("path")[:2]
		case *http2.DataFrame:
			text += fmt.Sprint(" ", len(f.Data()), map[bool]string{true: " end"}[f.StreamEnded()])
		}
		frames = append(frames, text)
	}
	return strings.Join(frames, ", ")
}

func (s *server) want(frames, ended string) {
	s.t.Helper()
	s.send()
	if got := s.received(); got != frames {
		s.t.Errorf("the client sent %q, want %q", got, frames)
	}
	if got := endings(s.client); got != ended {
		s.t.Errorf("streams ended as %q, want %q", got, ended)
	}
}

func endings(c *Client) string {
	var list []string
	for s := c.Ended(); s != nil; s = c.Ended() {
		if s.Err != nil {
			list = append(list, fmt.Sprint(s.Tag, ": ", strings.ReplaceAll(s.Err.Error(), "\n", "; ")))
		} else {
			list = append(list, fmt.Sprint(s.Tag, ": ", s.Status, " ", s.Bytes))
		}
	}
	return strings.Join(list, ", ")
}

func TestStreamsKeepToTheServersLimit(t *testing.T) {
	s := newServer(t)
	s.start(4, "")
	s.want("SETTINGS 0, WINDOW_UPDATE 0, HEADERS 1/x", "")
	_ = s.WriteSettings(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: 2}, http2.Setting{ID: http2.SettingHeaderTableSize})
	s.want("SETTINGS 0, HEADERS 3/x", "")
	s.headers(3, true, ":status", "204")
	_ = s.WritePing(false, [8]byte{})
	s.want("PING 0, HEADERS 5/x", "1: 204 0")
	_ = s.WriteGoAway(1, http2.ErrCodeNo, nil)
	s.want("", "2: the server refused the stream, 3: the request was not sent")
	s.headers(1, true, ":status", "200")
	if s.want("", "0: 200 0"); s.client.HeldBack != 2 || !s.client.IsClosing() {
		t.Errorf("held back at %d, closing: %v", s.client.HeldBack, s.client.IsClosing())
	}
}

func TestUploadsKeepToTheWindows(t *testing.T) {
	s := connected(t, http2.Setting{ID: http2.SettingInitialWindowSize, Val: 10})
	s.start(2, strings.Repeat("x", 40_000))
	s.want("HEADERS 1/x, HEADERS 3/x, DATA 1 10, DATA 3 10", "")
	_ = s.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 5})
	_ = s.WriteWindowUpdate(1, 7)
	s.want("SETTINGS 0, DATA 1 2", "")
	_ = s.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 50_000})
	s.want("SETTINGS 0, DATA 1 16384, DATA 1 16384, DATA 1 7220 end, DATA 3 16384, DATA 3 9141", "")
	s.headers(3, true, ":status", "413")
	_ = s.WriteWindowUpdate(0, 100_000)
	s.want("RST_STREAM 3", "1: 413 0")
}

func TestLargeRepliesReopenTheWindows(t *testing.T) {
	s := connected(t)
	s.start(1, "")
	s.received()
	s.headers(1, false, ":status", "200")
	s.send()
	_ = s.WriteData(1, false, make([]byte, maxFrameSize))
	for range receiveWindow / 2 / maxFrameSize {
		_ = s.client.Feed(s.to.Bytes(), 0)
	}
	s.want("WINDOW_UPDATE 0, WINDOW_UPDATE 1", "")
}

func TestALargeHeaderIsContinued(t *testing.T) {
	s := connected(t)
	s.client.Start(&Stream{Fields: fields(":method", "GET", ":scheme", "http", ":path", "/"+strings.Repeat("y", 50_000))})
	s.want("HEADERS 1/y", "")
}

const broken = "0: it breaks the rules of HTTP/2"

// replies are answers to one GET, and how the stream or else the connection ends.
var replies = map[string]struct {
	write func(*server)
	want  string
}{
	"interim, padded and trailers": {func(s *server) {
		s.headers(1, false, ":status", "103")
		block := s.encode(":status", "200", "content-length", "5")
		_ = s.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block[:2], PadLength: 3})
		_ = s.WriteContinuation(1, true, block[2:])
		_ = s.WriteDataPadded(1, false, []byte("hel"), make([]byte, 9))
		_ = s.WriteRawFrame(0xee, 0, 1, []byte("unknown"))
		_ = s.WriteData(1, false, []byte("lo"))
		s.headers(1, true, "checksum", "1")
	}, "0: 200 5"},
	"an empty last frame": {func(s *server) { s.headers(1, false, ":status", "200"); _ = s.WriteData(1, true, nil) }, "0: 200 0"},
	"304 with a length":   {func(s *server) { s.headers(1, true, ":status", "304", "content-length", "9") }, "0: 304 0"},
	"too short":           {func(s *server) { s.headers(1, true, ":status", "200", "content-length", "9") }, "0: " + http1.ErrCutShort.Error()},
	"too long": {func(s *server) {
		s.headers(1, false, ":status", "200", "content-length", "1")
		_ = s.WriteData(1, true, []byte("ab"))
	}, broken},
	"two lengths":       {func(s *server) { s.headers(1, true, ":status", "200", "content-length", "1", "content-length", "0") }, broken},
	"no status":         {func(s *server) { s.headers(1, true, "server", "x") }, broken},
	"a signed status":   {func(s *server) { s.headers(1, true, ":status", "+20") }, broken},
	"only an interim":   {func(s *server) { s.headers(1, true, ":status", "100") }, broken},
	"data first":        {func(s *server) { _ = s.WriteData(1, true, []byte("a")) }, broken},
	"refused":           {func(s *server) { _ = s.WriteRSTStream(1, http2.ErrCodeRefusedStream) }, "0: the server refused the stream"},
	"refused too late":  {func(s *server) { s.headers(1, false, ":status", "200"); _ = s.WriteRSTStream(1, 7) }, "0: HTTP/2 stream reset with REFUSED_STREAM"},
	"an unknown code":   {func(s *server) { _ = s.WriteRSTStream(1, 999) }, "0: HTTP/2 stream reset with an unknown code"},
	"sent away":         {func(s *server) { _ = s.WriteGoAway(1, http2.ErrCodeEnhanceYourCalm, nil) }, "0: HTTP/2 connection closed with ENHANCE_YOUR_CALM"},
	"an unknown stream": {func(s *server) { s.headers(3, true, ":status", "200") }, "0: HTTP/2 PROTOCOL_ERROR"},
	"a push": {func(s *server) {
		_ = s.WritePushPromise(http2.PushPromiseParam{StreamID: 1, PromiseID: 2, EndHeaders: true})
	}, "0: HTTP/2 PROTOCOL_ERROR"},
	"a huge frame":      {func(s *server) { _ = s.WriteData(1, true, make([]byte, maxFrameSize+1)) }, "0: HTTP/2 FRAME_SIZE_ERROR"},
	"a window overflow": {func(s *server) { _ = s.WriteWindowUpdate(0, maxWindow) }, "0: HTTP/2 FLOW_CONTROL_ERROR"},
	"a bad reference":   {func(s *server) { _ = s.WriteRawFrame(http2.FrameHeaders, 5, 1, []byte{0xbf}) }, "0: HTTP/2 COMPRESSION_ERROR"},
	"an interrupted header": {func(s *server) {
		_ = s.WriteHeaders(http2.HeadersFrameParam{StreamID: 1})
		_ = s.WritePing(false, [8]byte{})
	}, "0: HTTP/2 PROTOCOL_ERROR"},
	"an endless header": {func(s *server) {
		_ = s.WriteHeaders(http2.HeadersFrameParam{StreamID: 1})
		for range 16 {
			_ = s.WriteContinuation(1, false, make([]byte, maxFrameSize))
		}
	}, "0: over 256 kB of headers"},
}

var errClosed = errors.New("closed")

// outcome feeds a client with some streams the input in pieces, and then closes its connection.
func outcome(t testing.TB, streams int, input []byte, size int) string {
	s := connected(t, http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: 2})
	s.start(streams, strings.Repeat("x", 40_000*(streams-1)))
	s.received()
	err := errClosed
	for piece := range slices.Chunk(input, size) {
		if broken := s.client.Feed(piece, 0); broken != nil {
			err = broken
			break
		}
	}
	s.client.Output(0)
	s.client.Fail(err)
	return endings(s.client)
}

func framesOf(t testing.TB, write func(*server)) []byte {
	s := newServer(t)
	write(s)
	return s.to.Bytes()
}

func TestRepliesSplitAnywhere(t *testing.T) {
	for name, reply := range replies {
		for _, size := range []int{1, 2, 5, 9, 10, 13, 1 << 20} {
			if got := outcome(t, 1, framesOf(t, reply.write), size); got != reply.want {
				t.Errorf("%s, in pieces of %d: got %q, want %q", name, size, got, reply.want)
			}
		}
	}
}

func TestACancelledStreamLeavesTheOthers(t *testing.T) {
	s := connected(t)
	cancelled := &Stream{Fields: get, Tag: 9}
	s.client.Start(cancelled)
	s.start(1, "")
	s.received()
	s.headers(1, false, ":status", "200")
	_ = s.WriteData(1, false, []byte("split"))
	_ = s.client.Feed(s.to.Next(s.to.Len()-2), 0)
	s.client.Cancel(cancelled)
	// The second reply refers to a field in the trailers of the first.
	s.headers(1, true, "content-length", "2")
	s.headers(3, false, ":status", "200", "content-length", "2")
	_ = s.WriteData(3, true, []byte("ok"))
	s.want("RST_STREAM 1", "0: 200 2")
}

func TestAUsualExchangeAllocatesNothing(t *testing.T) {
	s := connected(t)
	// This is how nginx writes a field: as a literal that enters the table.
	frames := framesOf(t, func(s *server) {
		_ = s.WriteRawFrame(http2.FrameHeaders, http2.FlagHeadersEndHeaders, 1, []byte("\x88\x76\x05nginx\x5c\x012"))
		_ = s.WriteData(1, true, []byte("ok"))
	})
	var stream Stream
	exchange := func() {
		stream = Stream{Fields: get, IsConstant: true}
		s.client.Start(&stream)
		s.client.Output(0)
		for _, at := range []int{7, len(frames) - 4} {
			frames[at], frames[at+1] = byte(stream.id>>8), byte(stream.id)
		}
		if err := s.client.Feed(frames, 0); err != nil || s.client.Ended() != &stream || stream.Bytes != 2 {
			t.Fatalf("%v, %+v", err, stream)
		}
	}
	if n := testing.AllocsPerRun(1000, exchange); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

// A connection that has skipped blocks must end up with the table of one that has decoded them all.
func TestSkippedBlocksReachTheTable(t *testing.T) {
	random, codec := rand.New(rand.NewPCG(1, 2)), NewCodec()
	for range 300 {
		var lazy replyDecoder
		eager := newTable()
		for range 200 {
			block := []byte{0x88}
			for range random.IntN(4) {
				value := strings.Repeat(string(rune('a'+random.IntN(3))), 40*random.IntN(4))
				block = append(append(block, []byte{0x76, 0x61, 0x08}[random.IntN(3)], byte(len(value))), value...)
			}
			if random.IntN(60) == 0 {
				block = append(block, 0x80|byte(62+random.IntN(45)))
			}
			want, wantErr := eager.decode(block)
			got, err := lazy.decode(block, codec)
			if (err == nil) != (wantErr == nil) || err == nil && !slices.Equal(got.fields, want.fields) {
				t.Fatalf("block %q: got %v, %v, want %v, %v", block, got, err, want, wantErr)
			} else if err != nil {
				break
			}
		}
	}
}

func FuzzFrames(f *testing.F) {
	for _, reply := range replies {
		if frames := framesOf(f, reply.write); len(frames) < 1000 {
			f.Add(frames, uint8(0))
		}
	}
	f.Fuzz(func(t *testing.T, input []byte, size uint8) {
		whole, split := outcome(t, 3, input, len(input)+1), outcome(t, 3, input, int(size)+1)
		if whole != split {
			t.Errorf("whole: %q, split: %q", whole, split)
		}
		for tag := range 3 {
			if strings.Count(", "+whole, fmt.Sprint(", ", tag, ": ")) != 1 {
				t.Errorf("stream %d did not end exactly once: %q", tag, whole)
			}
		}
	})
}
