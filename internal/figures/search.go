package figures

// The words by which a search's note says that its answer is a lower bound. No
// column of results.csv carries that, so readers look for them. Saved tables
// hold them, so they must not change.
const (
	GoalStillHolds  = "goal still holds"
	ClientHasNoRoom = "client has no room"
)
