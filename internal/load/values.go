package load

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"

	"benchmatrix/internal/placeholder"
)

// values fills in the placeholders of one user's request.
type values struct {
	*run
	user *user
	// An id is 96 bits, which each loop counts up from a random start.
	idPrefix uint32
	nextID   uint64
}

// AppendValue implements placeholder.Values.
func (v *values) AppendValue(dst []byte, source placeholder.Source, index int) []byte {
	switch source {
	case placeholder.ID:
		var id [12]byte
		binary.BigEndian.PutUint32(id[:], v.idPrefix)
		binary.BigEndian.PutUint64(id[4:], v.user.id)
		return hex.AppendEncode(dst, id[:])
	case placeholder.Number:
		return strconv.AppendInt(dst, v.user.number, 10)
	case placeholder.User:
		return strconv.AppendInt(dst, v.userNumber(), 10)
	case placeholder.Row:
		if row := v.row(); index < len(row) {
			return append(dst, row[index]...)
		}
	case placeholder.Captured:
		return append(dst, v.session().captured[index]...)
	}
	return dst
}

// visitor returns whose request it is. In the setup, each request is that of another.
func (v *values) visitor() int64 {
	if v.script.isSetup {
		return v.user.seq
	}
	return int64(v.user.index)
}

func (v *values) userNumber() int64 { return v.job.Part.global(v.visitor()) }

func (v *values) session() *session { return &v.sessions[v.visitor()] }

func (v *values) row() []string {
	rows, n := v.job.Target.Data.Rows, v.user.number
	if len(rows) == 0 {
		return nil
	}
	if v.job.Target.InOrder {
		n = v.userNumber()
	}
	return rows[n%int64(len(rows))]
}
