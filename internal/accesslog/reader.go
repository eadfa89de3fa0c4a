package accesslog

import (
	"io"
	"time"
)

// Reader reads a log's entries in the file's order. It holds one logged second at a time.
type Reader struct {
	scanner *scanner
	clock   clock
	// second has the entries of one second, of which sent have been returned.
	second []Entry
	sent   int
	// ahead is the first entry of the next second, if it has a Method.
	ahead Entry
	err   error
}

// NewReader reads the requests with these methods from a plain or gzipped log.
func NewReader(r io.Reader, methods []string) (*Reader, error) {
	s, err := newScanner(r, methods)
	if err != nil {
		return nil, err
	}
	return &Reader{scanner: s}, nil
}

// Next returns the next entry, or io.EOF at the end. It skips the lines that are left out.
func (r *Reader) Next() (Entry, error) {
	if r.sent == len(r.second) && r.err == nil {
		r.err = r.readSecond()
	}
	if r.sent == len(r.second) {
		return Entry{}, r.err
	}
	entry := r.second[r.sent]
	entry.At += time.Second * time.Duration(r.sent) / time.Duration(len(r.second))
	r.sent++
	return entry, nil
}

func (r *Reader) readSecond() error {
	r.second, r.sent = r.second[:0], 0
	if r.ahead.Method != "" {
		r.second = append(r.second, r.ahead)
	}
	for {
		rec, method, err := r.scanner.next()
		if err == nil {
			err = r.clock.add(rec, r.scanner.line)
		}
		if err != nil {
			return err
		}
		entry := Entry{time.Duration(r.clock.second()) * time.Second, r.scanner.methods[method], string(rec.target), rec.status}
		if len(r.second) > 0 && entry.At > r.second[0].At {
			r.ahead = entry
			return nil
		}
		r.second = append(r.second, entry)
	}
}
