package compare

import (
	"fmt"
	"strings"

	"benchmatrix/internal/group"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// HandshakeDifferences lists how TLS was negotiated otherwise in the cells of two results.
// What only one of them has recorded is no difference.
func HandshakeDifferences(before, after *matrix.Result) []Difference {
	old := map[string]matrix.Handshake{}
	for i := range before.Rows {
		if row := &before.Rows[i]; row.TLS.Cipher != "" {
			old[row.Key()] = row.TLS
		}
	}
	var changed []Difference
	matched := 0
	for i := range after.Rows {
		now := after.Rows[i].TLS
		if now.Cipher == "" {
			continue
		}
		was, known := old[after.Rows[i].Key()]
		if !known {
			continue
		}
		matched++
		if differs(was.Version, now.Version) || differs(was.Cipher, now.Cipher) || differs(was.Group, now.Group) {
			changed = append(changed, Difference{"negotiated TLS", was.String(), now.String()})
		}
	}
	var differences []Difference
	for _, alike := range group.By(changed, func(d Difference) Difference { return d }) {
		if len(alike) < matched {
			alike[0].What += fmt.Sprintf(" in %s of %s", human.Count(len(alike)), human.Plural(matched, "cell"))
		}
		differences = append(differences, alike[0])
	}
	return differences
}

func differs(was, now string) bool { return was != "" && now != "" && !strings.EqualFold(was, now) }
