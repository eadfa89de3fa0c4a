package load

import (
	"time"

	"golang.org/x/sys/unix"
)

// shortestDoze is worth more than the wake-up that it costs.
const shortestDoze = 200 * time.Microsecond

// dozer lets the replies of users who think gather in their sockets, so that one
// wake-up serves many. That changes no figure: the kernel notes when each reply
// came, and the user's pause runs from then. So the loop dozes only while
// nothing needs it sooner: a connect, a handshake, an upload, an asset or a body
// that does not fit a socket's buffer.
type dozer struct {
	// longest is 0 once the job has shown that it cannot doze.
	longest time.Duration
	// settingUp counts the connections that cannot take a request yet.
	settingUp int
	// stamped says that the last reply had the kernel's time on it.
	stamped bool
}

func newDozer(l *loop) dozer {
	if len(l.script.assets) > 0 || len(l.job.Target.Body) > oneSegment || !l.job.Keepalive {
		return dozer{}
	}
	return dozer{longest: l.job.wakeGrain()}
}

func (d *dozer) replied(bytes int64, stamped bool) {
	if d.stamped = stamped; bytes >= worthDropping {
		d.longest = 0
	}
}

// doze sleeps through a part of the wait, if it may, and returns what to wait for then.
func (d *dozer) doze(wait time.Duration) time.Duration {
	length := min(wait, d.longest)
	if length < shortestDoze || d.settingUp > 0 || !d.stamped {
		return wait
	}
	pause := unix.NsecToTimespec(int64(length))
	_ = unix.Nanosleep(&pause, nil) // A signal only shortens it.
	return 0
}
