package load

import (
	"bytes"
	"errors"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// coding is a Content-Encoding. One that cannot be decoded is taken as none.
type coding string

const (
	uncoded       coding = ""
	codingGzip    coding = "gzip"
	codingDeflate coding = "deflate"
	codingBrotli  coding = "br"
	codingZstd    coding = "zstd"
)

func codingOf(value []byte) coding {
	for _, c := range [...]coding{codingGzip, codingDeflate, codingBrotli, codingZstd} {
		if bytes.EqualFold(value, []byte(c)) || c == codingGzip && bytes.EqualFold(value, []byte("x-gzip")) {
			return c
		}
	}
	return uncoded
}

// decoder decodes one loop's bodies. It remembers the last, as a server mostly sends
// the same again, and decoding costs many times what a request does.
type decoder struct {
	coding  coding
	wire    []byte
	decoded bytes.Buffer
	failure *Failure

	gzip   *gzip.Reader
	brotli *brotli.Reader
	zstd   *zstd.Decoder
}

// decode returns a body that is valid until the next call.
func (d *decoder) decode(k *kept) ([]byte, *Failure) {
	switch {
	case k.tooLarge:
		return nil, tooLargeToCheck
	case k.coding == uncoded:
		return k.body, nil
	case k.coding != d.coding || !bytes.Equal(k.body, d.wire):
		d.coding, d.wire, d.failure = k.coding, append(d.wire[:0], k.body...), nil
		d.decoded.Reset()
		reader, err := d.open(bytes.NewReader(d.wire))
		if err == nil {
			_, err = d.decoded.ReadFrom(io.LimitReader(reader, maxCheckedBody+1))
		}
		if d.decoded.Len() > maxCheckedBody || errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			d.failure = tooLargeToCheck
		} else if err != nil {
			d.failure = newFailure(FaultContent, "a "+string(d.coding)+" body that cannot be decoded")
		}
	}
	return d.decoded.Bytes(), d.failure
}

func (d *decoder) open(wire io.Reader) (_ io.Reader, err error) {
	switch d.coding {
	case codingGzip:
		if d.gzip == nil {
			d.gzip = new(gzip.Reader)
		}
		return d.gzip, d.gzip.Reset(wire)
	case codingBrotli:
		if d.brotli == nil {
			d.brotli = new(brotli.Reader)
		}
		return d.brotli, d.brotli.Reset(wire)
	case codingZstd:
		// With a concurrency of 1 it starts no goroutine, and so needs no closing.
		if d.zstd == nil {
			if d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxCheckedBody)); err != nil {
				return nil, err
			}
		}
		return d.zstd, d.zstd.Reset(wire)
	default:
		return zlib.NewReader(wire)
	}
}
