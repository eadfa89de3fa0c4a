package accesslog

import (
	"bytes"
	"errors"
	"io"
	"time"
)

// Summary describes a whole log.
type Summary struct {
	Requests int64
	// Length reaches to the end of the last entry's second.
	Length time.Duration
	// Peak is the most entries in one second.
	Peak int64
	// Busiest has paths without their queries, the busiest first.
	Busiest []string
	// LeftOut is by reason, the most frequent first.
	LeftOut []LeftOut
}

// Scan reads a whole log, and refuses one that cannot be replayed. Its errors are
// clauses that follow the file's name.
func Scan(r io.Reader, methods []string, busiest int) (Summary, error) {
	var c clock
	var paths Counter
	summary, err := walk(r, methods, func(rec record, _ string, line int64) error {
		if busiest > 0 {
			path, _, _ := bytes.Cut(rec.target, []byte("?"))
			paths.Add(path)
		}
		return c.add(rec, line)
	})
	if err == nil {
		err = c.end()
	}
	if err != nil {
		return Summary{}, err
	}
	summary.Length, summary.Peak, summary.Busiest = time.Duration(c.second()+1)*time.Second, c.peak, paths.Top(busiest)
	return summary, nil
}

// Each visits the entries without their times, so the log may be in any order. The summary
// has only Requests and LeftOut.
func Each(r io.Reader, methods []string, visit func(Entry)) (Summary, error) {
	return walk(r, methods, func(rec record, method string, _ int64) error {
		visit(Entry{Method: method, Target: string(rec.target), Status: rec.status})
		return nil
	})
}

func walk(r io.Reader, methods []string, visit func(rec record, method string, line int64) error) (Summary, error) {
	s, err := newScanner(r, methods)
	if err != nil {
		return Summary{}, err
	}
	for requests := int64(0); ; requests++ {
		rec, method, err := s.next()
		switch {
		case err == nil:
			err = visit(rec, methods[method], s.line)
		case errors.Is(err, io.EOF) && requests == 0:
			err = s.explainEmpty()
		case errors.Is(err, io.EOF):
			return Summary{Requests: requests, LeftOut: s.leftOut.list()}, nil
		}
		if err != nil {
			return Summary{}, err
		}
	}
}
