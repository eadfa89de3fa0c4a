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
	users := int64(c.ID.Users())
	if c.ID.Rate > 0 || c.ID.Think > 0 || isReplay(c) || c.Search != nil || users < 2 || !row.InFlight.Known || 2*row.InFlight.Value >= float64(users) {
		return ""
	}
	asked, user := human.Count(c.ID.Concurrency), "connection"
	if c.ID.Streams > 1 {
		asked, user = asked+" × "+human.Plural(c.ID.Streams, "stream"), "stream"
	}
	note := fmt.Sprintf("the concurrency of %s was not reached: %s requests were in flight on average", asked, human.Figure(row.InFlight.Value))
	switch {
	case row.Sent.Value < minRequestsPerUser*users*row.Repeats.Value:
		return fmt.Sprintf("%s. With under %d requests for each %s, the first were done before the last began. Send more.", note, minRequestsPerUser, user)
	case row.ClientWasLimit():
		return note + ", as the client could not keep up."
	case c.ID.Requests > 0 && row.MaxMS.Value >= 1000*row.ElapsedS.Value/float64(row.Repeats.Value)/2:
		return note + ", as most " + user + "s were done while a few waited for their replies. Use duration in place of requests."
	}
	return note + ", as replies waited for the client to send the next request."
}

// streamLimit notes that the server took fewer streams than the cell asks for.
func streamLimit(c *matrix.Cell, limit int64) string {
	if limit == 0 || c.ID.Streams <= 1 {
		return ""
	}
	return fmt.Sprintf("the server allows %s on a connection, so further requests waited at the client, and the latencies include that wait.", human.Plural(limit, "stream"))
}

func isReplay(c *matrix.Cell) bool { return c.Target != nil && c.Target.Replay != nil }
