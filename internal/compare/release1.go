package compare

import (
	"slices"
	"strings"

	"benchmatrix/matrix"
)

// hidesOrigins reports whether release 1 hid a part of a server's origin that another
// run shows. It did so for text that equals a header's value, such as that of Host.
func hidesOrigins(run, other *matrix.RunInfo) bool {
	isHidden := func(s matrix.ServerInfo) bool { return strings.Contains(s.Origin, "(sensitive)") }
	return slices.ContainsFunc(run.Servers, isHidden) && !slices.ContainsFunc(other.Servers, isHidden)
}
