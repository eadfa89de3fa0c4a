package accesslog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"
)

// ErrTooLarge says that an excerpt would be larger than its limit.
var ErrTooLarge = errors.New("the part of the log that is replayed is too large")

// Excerpt returns a gzipped log that gives the same first entries, without addresses, users,
// referrers or agents. It ends with the second in which it has that many requests or reaches
// that length, whichever comes first. A bound of 0 is none.
func Excerpt(r io.Reader, methods []string, requests int64, length time.Duration, maxBytes int) ([]byte, error) {
	log, err := NewReader(r, methods)
	if err != nil {
		return nil, err
	}
	var excerpt bytes.Buffer
	zipped := gzip.NewWriter(&excerpt)
	second, stamp := time.Duration(-1), ""
	for n := int64(0); excerpt.Len() <= maxBytes; n++ {
		entry, err := log.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if at := entry.At.Truncate(time.Second); at != second {
			if requests > 0 && n >= requests || length > 0 && at >= length {
				break
			}
			second, stamp = at, time.Unix(0, int64(at)).UTC().Format(timeLayout)
		}
		fmt.Fprintf(zipped, "- - - [%s] \"%s %s HTTP/1.1\" %03d -\n", stamp, entry.Method, entry.Target, entry.Status)
	}
	if err := zipped.Close(); err != nil {
		return nil, err
	}
	if excerpt.Len() > maxBytes {
		return nil, ErrTooLarge
	}
	return excerpt.Bytes(), nil
}
