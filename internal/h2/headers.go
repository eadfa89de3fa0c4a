package h2

import (
	"strconv"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"benchmatrix/internal/http1"
)

const errLongHeader http1.Malformed = "over 256 kB of headers"

// headerFragment takes a part of a header block, and the block once it is whole.
func (c *Client) headerFragment(id uint32, block []byte, isLast bool, at time.Duration) error {
	r, s := &c.reader, c.find(id)
	if s != nil && !s.Answered {
		s.Answered, s.FirstByte, c.lastTaken = true, at, max(c.lastTaken, id)
	}
	if !isLast || r.blockID != 0 {
		if r.block, r.blockID = append(r.block, block...), id; len(r.block) > maxHeaderBytes {
			return errLongHeader
		} else if !isLast {
			return nil
		}
		block, r.block, r.blockID = r.block, nil, 0
	}
	// A block that nobody waits for still changes the table.
	head, err := c.replies.decode(block, c.codec)
	switch {
	case err != nil || s == nil:
	case s.Status != 0 && r.ends:
		c.complete(s) // These were trailers.
	case s.Status != 0 || !head.isValid || head.status < 200 && r.ends:
		c.reset(s, http2.ErrCodeProtocol, errBrokenStream)
	case head.status >= 200:
		if s.begin(head); r.ends {
			c.complete(s)
		}
	}
	return err
}

// head is a decoded header block.
type head struct {
	fields  []hpack.HeaderField
	status  int
	length  int64
	isValid bool
	// isPlain says that it has none of the fields that an observer is always told.
	isPlain bool
}

// begin takes the header of the final reply.
func (s *Stream) begin(h *head) {
	s.Status, s.Length = h.status, h.length
	e := &s.Expect
	for i := 1; i < len(h.fields) && (e.Server != nil || e.AllFields || !h.isPlain); i++ {
		f := &h.fields[i]
		if e.Server != nil && f.Name == "server" {
			*e.Server = f.Value
		}
		if e.Observer != nil && (e.AllFields || isObserved(f.Name)) {
			e.Observer.Field(h.status, []byte(f.Name), []byte(f.Value))
		}
	}
	s.observed = e.Observer != nil && s.hasBody() && e.Observer.WantsBody(s.Length)
}

func isObserved(name string) bool { return name == "location" || name == "content-encoding" }

func (h *head) parse() {
	h.status, h.length, h.isValid, h.isPlain = 0, -1, false, true
	if len(h.fields) == 0 || h.fields[0].Name != ":status" || len(h.fields[0].Value) != 3 {
		return
	}
	status, _ := strconv.ParseUint(h.fields[0].Value, 10, 16) // It is 0 after an error.
	h.status, h.isValid = int(status), status >= 100 && status != 101
	for _, f := range h.fields[1:] {
		if f.Name == "content-length" {
			length, err := strconv.ParseUint(f.Value, 10, 63)
			h.isValid = h.isValid && err == nil && (h.length < 0 || h.length == int64(length))
			h.length = int64(length)
		}
		h.isValid, h.isPlain = h.isValid && !f.IsPseudo(), h.isPlain && !isObserved(f.Name)
	}
}
