package load

import (
	"math"
	"time"

	"benchmatrix/internal/http1"
)

// instant is a time on the monotonic clock, counted from the job's start.
type instant = time.Duration

const never = instant(math.MaxInt64)

// finWait is how long a finished connection waits for the server's FIN. Whoever
// closes first keeps the TIME_WAIT socket, and on our side each of those holds a
// port for a minute. Where we have to close first, we reset the connection.
const (
	finWait = time.Second
	// lastFinWait takes its place when the job is over.
	lastFinWait = 100 * time.Millisecond
	// pauseFinWait is how long a pause is put off for those FINs.
	pauseFinWait = 2 * time.Millisecond
)

// transport carries the exchanges of one loop, and is used by that loop alone.
// It reports through the loop's connected and finish, during send or poll.
type transport interface {
	// send asks for the slot's resource, on a new connection unless one is open.
	send(*slot)
	// drop closes the slot's open connection and forgets any exchange on it.
	drop(*slot)
	// timeout says what the slot's exchange is still waiting for.
	timeout(*slot) *Failure
	// poll handles what has happened, waiting for at most the given time.
	// more says that it may have left some for the next call.
	poll(wait time.Duration) (more bool, err error)
	// pause comes before a time without polls, with no exchange under way. resume
	// comes after it, and drops the connections that the server has closed meanwhile.
	pause()
	resume()
	close()
}

// slot is a user's place for one exchange at a time. It has a connection to
// itself, unless the job is multiplexed.
type slot struct {
	user  *user
	index int
	// group is the same for the slots that share their connections.
	group int32
	// open is the endpoint of the slot's connection, or nil. The transport keeps it.
	open *endpoint
	// resource is what is being fetched, or nil.
	resource *resource
	// started is the exchange's start, and dialled that of its latest connect.
	started, dialled instant
	// reused is set while the exchange is on a connection that served one before.
	reused bool
	// resent says that it has been sent again after a close, and refusals how often after a refusal.
	resent   bool
	refusals int32
	// draft holds the slot's latest request that was filled in, if its memory may be used again.
	draft *draft
}

// reply is how an exchange ended: with a failure, or with a complete reply.
type reply struct {
	failure *Failure
	// answered is set if any of the reply arrived.
	answered bool
	// unprocessed says that the server has promised that it did not act on the request (RFC 9113, 8.7).
	unprocessed bool
	// taken says that the server is known to have got a request that it did not answer.
	taken  bool
	status int
	bytes  int64
	// declared is the Content-Length, or -1.
	declared int64
	found    bool
	// kept is nil for most replies.
	kept *kept
	// early is set if the reply was complete before all of the request had left this machine.
	early bool
	// stamped says that end is when the kernel got the reply, and not when it was read.
	stamped bool

	wrote, firstByte, end instant
}

// parsedReply describes the reply that the parser has read to its end.
func parsedReply(parser *http1.Parser, from *collector, wrote, firstByte, end instant) reply {
	declared, ok := parser.ContentLength()
	if !ok {
		declared = -1
	}
	return reply{
		answered: true, status: parser.Status(), bytes: parser.BodyBytes(), declared: declared, found: parser.Found(),
		kept: from.take(), wrote: wrote, firstByte: firstByte, end: end,
	}
}
