package diagnose

import (
	"slices"

	"benchmatrix/matrix"
)

// LacksWorkers reports whether findings show a server without room for more connections.
func LacksWorkers(findings []Finding) bool {
	causes := []matrix.Cause{matrix.CauseServerWorkers, matrix.CauseServerNofile, matrix.CauseServerNproc, matrix.CauseListenOverflow}
	return slices.ContainsFunc(findings, func(f Finding) bool {
		return slices.Contains(causes, f.Cause) || f.Topic == topicPool || f.Topic == topicQueue
	})
}
