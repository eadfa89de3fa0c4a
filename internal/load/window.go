package load

import "time"

// windows merges the loops' tallies of each interval.
type windows struct {
	interval time.Duration
	emit     func(Window)
	// reached is the window that each running loop is in.
	reached map[*loop]int
	// open holds the tallies from window number first on.
	open  []Tally
	first int
}

func newWindows(interval time.Duration, loops []*loop, emit func(Window)) *windows {
	w := &windows{interval: interval, reached: map[*loop]int{}}
	if interval > 0 {
		w.emit = emit
	}
	for _, l := range loops {
		w.reached[l] = 0
	}
	return w
}

func (w *windows) add(r *report) {
	if w.emit == nil {
		return
	}
	for len(w.open) <= r.window-w.first {
		w.open = append(w.open, Tally{})
	}
	w.open[r.window-w.first].Add(&r.tally)
	if w.reached[r.loop] = r.window + 1; r.last {
		delete(w.reached, r.loop)
	}
	for len(w.reached) > 0 && len(w.open) > 0 && w.allPassed(w.first) {
		w.emitFirst(w.interval)
	}
}

func (w *windows) allPassed(window int) bool {
	for _, reached := range w.reached {
		if reached <= window {
			return false
		}
	}
	return true
}

// finish emits what is left. The last window runs up to end, or up to now if it
// holds only replies that arrived before it began and were read after. It
// loses the seconds that requests spent in flight after end.
func (w *windows) finish(end, now instant, lateSeconds float64) {
	for len(w.open) > 1 {
		w.emitFirst(w.interval)
	}
	switch {
	case len(w.open) == 0:
	case end > w.start():
		w.open[0].BusySeconds = max(w.open[0].BusySeconds-lateSeconds, 0)
		w.emitFirst(end - w.start())
	case w.open[0].Sent()+w.open[0].Connections > 0:
		w.emitFirst(now - w.start())
	}
}

func (w *windows) start() instant { return instant(w.first) * w.interval }

func (w *windows) emitFirst(length time.Duration) {
	w.emit(Window{Tally: w.open[0], Start: w.start(), Length: length})
	w.open, w.first = w.open[1:], w.first+1
}
