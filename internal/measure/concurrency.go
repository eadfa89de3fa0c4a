package measure

import (
	"fmt"

	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// unreachedConcurrency notes that under half of the users had a request in flight, on average.
// That is as intended under a rate, a think time or a replay, and one user is one however fast the replies.
func unreachedConcurrency(c *matrix.Cell, row *matrix.Row) string {
	const minRequestsPerUser = 5
	users := int64(c.ID.Concurrency)
	if c.ID.Rate > 0 || c.ID.Think > 0 || isReplay(c) || c.Search != nil || users < 2 || !row.InFlight.Known || 2*row.InFlight.Value >= float64(users) {
		return ""
	}
	note := fmt.Sprintf("the concurrency of %s was not reached: %s requests were in flight on average", human.Count(users), human.Figure(row.InFlight.Value))
	switch {
	case row.Sent.Value < minRequestsPerUser*users*row.Repeats.Value:
		return fmt.Sprintf("%s. With under %d requests for each connection, the first were done before the last began. Send more.", note, minRequestsPerUser)
	case row.ClientWasLimit():
		return note + ", as the client could not keep up."
	case c.ID.Requests > 0 && row.MaxMS.Value >= 1000*row.ElapsedS.Value/float64(row.Repeats.Value)/2:
		return note + ", as most connections were done while a few waited for their replies. Use duration in place of requests."
	}
	return note + ", as replies waited for the client to send the next request."
}

func isReplay(c *matrix.Cell) bool { return c.Target != nil && c.Target.Replay != nil }
