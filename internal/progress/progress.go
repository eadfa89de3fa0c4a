// Package progress shows a run under way: as a line, or a few, that are redrawn on a
// terminal, and as a plain log anywhere else.
package progress

import (
	"io"
	"slices"
	"strings"
	"sync"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

const (
	defaultWidth = 80
	eraseLine    = "\r\x1b[K"
	lineUp       = "\x1b[A"
)

// Options describes where the progress goes.
type Options struct {
	// Terminal allows escape codes. Without it Color has no effect.
	Terminal, Color bool
	// Width is asked before each redraw. Nil, or a result below 1, means 80.
	Width func() int
}

// Display shows progress. Its methods may be called from any goroutine. It
// ignores write errors: a closed stderr is no reason to lose a run.
type Display struct {
	w       io.Writer
	options Options

	mu     sync.Mutex
	latest *matrix.Progress
	// drawn is the bar with the lines below it as they stand on the screen, or "".
	drawn string
	// explained holds each status with causes whose note the terminal has shown.
	explained map[string]bool
	// troubled holds each cell under repeats = "auto" that has had a line for not being ok.
	troubled map[string]bool
	log      standingsLog
	tuning   tuningLog
	closed   bool
}

// New returns a display that writes to w.
func New(w io.Writer, options Options) *Display {
	return &Display{w: w, options: options, explained: map[string]bool{}, troubled: map[string]bool{}}
}

// Update shows the state of the run.
func (d *Display) Update(p matrix.Progress) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return
	}
	// A warning redraws them after Update has returned.
	p.Standings = slices.Clone(p.Standings)
	if p.Tuning != nil {
		p.Tuning = new(*p.Tuning)
		p.Tuning.Best = slices.Clone(p.Tuning.Best)
	}
	d.latest = &p
	above := ""
	// A candidate that fails is part of a tuning, whose report lists it.
	if p.Phase == matrix.PhaseDone && p.Row != nil && p.Tuning == nil {
		above = d.finished(p)
	}
	// Tunings and comparisons may have hundreds of rounds, and logs of their own.
	if p.Probe != nil && !d.options.Terminal && p.Tuning == nil && len(p.Standings) == 0 {
		above = probeLine(p) + "\n"
	}
	if p.Tuning != nil && !d.options.Terminal {
		above += d.tuning.lines(p)
	}
	if len(p.Standings) > 0 && !d.options.Terminal {
		above += d.log.lines(p)
	}
	d.show(above)
}

// Warn prints a warning on a line of its own, also after Close.
func (d *Display) Warn(text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.show(d.paragraph("warning:", doc.Warning, text))
}

// Close removes the bar. Later updates are ignored.
func (d *Display) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed, d.latest = true, nil
	d.show("")
}

// finished returns the lines to print for a step that has ended.
func (d *Display) finished(p matrix.Progress) string {
	row := p.Row
	if len(p.Standings) > 0 {
		// There may be hundreds of rounds.
		if row.Status == matrix.StatusOK || d.troubled[p.Cell.Key()] {
			return ""
		}
		d.troubled[p.Cell.Key()] = true
	}
	if !d.options.Terminal {
		return logLine(p) + "\n"
	}
	style := doc.Bad
	switch row.Status {
	case matrix.StatusFailed:
	case matrix.StatusSkipped:
		style = doc.Warning
	default:
		columns, rest := okRow(p, d.width())
		return d.paragraph(columns, doc.Plain, rest)
	}
	lines := d.paragraph(string(row.Status), style, human.WithCodes(cellName(p), row.Causes))
	// Many cells may hit one limit, and its fix is shown once.
	if key := human.WithCodes(row.Status, row.Causes); row.Note != "" && (len(row.Causes) == 0 || !d.explained[key]) {
		d.explained[key] = true
		lines += d.paragraph(" ", doc.Plain, row.Note)
	}
	return lines
}

// paragraph puts text after a label. On a terminal it wraps between words, clear of the label.
func (d *Display) paragraph(label string, style doc.Style, text string) string {
	if !d.options.Terminal {
		return label + " " + doc.Clean(text) + "\n"
	}
	lines := strings.Join(doc.Wrap(label+" ", text, d.width()-1), "\n")
	return d.paint(label, style) + strings.TrimPrefix(lines, label) + "\n"
}

// show prints whole lines above the bar, and brings the bar up to date.
func (d *Display) show(above string) {
	bar := ""
	if d.options.Terminal && d.latest != nil {
		// Some terminals wrap as soon as the last column is written.
		width := d.width() - 1
		bar = strings.Join(slices.Concat([]string{barLine(*d.latest, width)}, soFarLines(*d.latest, width), standingLines(d.latest.Standings, width), tuningLines(d.latest.Tuning, width)), "\n")
	}
	if above == "" && bar == d.drawn {
		return
	}
	if d.drawn != "" {
		above = eraseLine + strings.Repeat(lineUp+eraseLine, strings.Count(d.drawn, "\n")) + above
	}
	d.drawn = bar
	_, _ = io.WriteString(d.w, above+bar)
}

func (d *Display) width() int {
	if d.options.Width != nil {
		if width := d.options.Width(); width > 0 {
			return width
		}
	}
	return defaultWidth
}

func (d *Display) paint(text string, style doc.Style) string {
	if !d.options.Terminal || !d.options.Color {
		return text
	}
	return style.Paint(text)
}
