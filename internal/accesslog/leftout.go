package accesslog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"benchmatrix/internal/human"
)

// LeftOut counts the lines that are left out for one reason.
type LeftOut struct {
	// Reason is in plain words that follow Count, such as "POST requests".
	Reason           string
	Count, FirstLine int64
}

// reason says why a line is left out.
type reason int

const (
	kept reason = iota
	notLogLine
	cutShort
	malformed
	noPath
	tooLong
	upgrade
	// otherMethod is followed by a reason for each of namedMethods.
	otherMethod
)

// namedMethods bounds the reasons, and keeps a line's text out of them.
var namedMethods = [...]string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "PROPFIND", "PURGE"}

func methodReason(method []byte) reason {
	return otherMethod + 1 + reason(slices.Index(namedMethods[:], string(method)))
}

func (r reason) words(count int64) string {
	s, are := "s", "are"
	if count == 1 {
		s, are = "", "is"
	}
	switch r {
	case notLogLine:
		return "that " + are + " no log line"
	case cutShort:
		return "that is cut short"
	case malformed:
		return "empty or malformed request" + s
	case noPath:
		return "request" + s + " without a path"
	case tooLong:
		return "URL" + s + " of more than " + human.Count(maxTarget) + " bytes"
	case upgrade:
		return "upgrade" + s + " to another protocol"
	case otherMethod:
		return "request" + s + " with another method"
	default:
		return namedMethods[r-otherMethod-1] + " request" + s
	}
}

// omissions is indexed by reason.
type omissions [int(otherMethod) + 1 + len(namedMethods)]LeftOut

func (o *omissions) add(why reason, line int64) {
	o[why].Count++
	o[why].FirstLine = cmp.Or(o[why].FirstLine, line)
}

func (o *omissions) list() (list []LeftOut) {
	for why, lines := range o {
		if lines.Count > 0 {
			lines.Reason = reason(why).words(lines.Count)
			list = append(list, lines)
		}
	}
	slices.SortFunc(list, func(a, b LeftOut) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.FirstLine, b.FirstLine))
	})
	return list
}

// DescribeLeftOut returns a clause that counts and names the lines left out, or "" if there are none.
func (s *Summary) DescribeLeftOut() string {
	var total int64
	var parts []string
	for _, lines := range s.LeftOut {
		place := "first on line"
		if lines.Count == 1 {
			place = "line"
		}
		total += lines.Count
		parts = append(parts, fmt.Sprintf("%s %s (%s %d)", human.Count(lines.Count), lines.Reason, place, lines.FirstLine))
	}
	switch total {
	case 0:
		return ""
	case 1:
		return "1 line is left out: " + parts[0]
	default:
		return human.Count(total) + " lines are left out: " + strings.Join(parts, ", ")
	}
}
