package load

// pacer decides when a loop's users start their requests.
type pacer interface {
	// step does one thing that is due, and reports whether there was one.
	step() bool
	// next returns when something is due, or never if that depends on a reply.
	next() instant
	// free takes back a user whose request has ended. It starts nothing.
	free(*user)
	// isHeld reports whether all that is left to start has to wait for the next slice.
	isHeld(now instant) bool
	// resume follows a pause, which may have set the clock back.
	resume()
	// postpone follows an outage of the loop.
	postpone(from, to instant)
}

func newPacer(l *loop) pacer {
	if l.job.IsOpenLoop() {
		return newOpenLoop(l)
	}
	return newClosedLoop(l)
}
