package figures

import (
	"strings"

	"benchmatrix/matrix"
)

// The words by which a search's note says that its answer is a lower bound. No
// column of results.csv carries that, so readers look for them. Saved tables
// hold them, so they must not change.
const (
	GoalStillHolds  = "goal still holds"
	ClientHasNoRoom = "client has no room"
)

// OpenEnd says why a search ended before its goal failed, or is empty.
func OpenEnd(row *matrix.Row) string {
	switch note := strings.ToLower(row.Note); {
	case !row.Capacity.Known:
		return ""
	case strings.Contains(note, GoalStillHolds):
		return "the goal still holds where the search ends"
	case strings.Contains(note, ClientHasNoRoom):
		return "the client had no room for more"
	default:
		return ""
	}
}
