package progress

import (
	"strings"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// tuningCounter stands in for the steps, whose number a tuning does not know.
func tuningCounter(t *matrix.TuningProgress) string {
	return string(t.Stage) + ", " + human.Count(t.Tried) + " tried"
}

func bestSettings(t *matrix.TuningProgress) string {
	if len(t.Best) == 0 {
		return "today's settings"
	}
	texts := make([]string, len(t.Best))
	for i, v := range t.Best {
		texts[i] = v.Name + "=" + v.Value
	}
	return doc.Clean(strings.Join(texts, ", "))
}

// bestText has the figure before the settings, which a narrow terminal cuts:
//
//	best so far (about +212%, unconfirmed): children=40, gzip=1
func bestText(t *matrix.TuningProgress) string {
	text := "best so far"
	if t.Pct.Known && len(t.Best) > 0 {
		text += " (about " + human.SignedPct(t.Pct.Value) + ", unconfirmed)"
	}
	return text + ": " + bestSettings(t)
}

// tuningLines has the line below the bar, of at most width columns, if a tuning is under way.
func tuningLines(t *matrix.TuningProgress, width int) []string {
	if t == nil || width < minNameWidth {
		return nil
	}
	line := separator + bestText(t)
	if head, _, _ := strings.Cut(line, ": "); doc.Width(head)+minNameWidth > width {
		line = separator + "best: " + bestSettings(t)
	}
	return []string{shortName(line, width)}
}

// tuningLog is what a log last said of a tuning.
type tuningLog struct {
	matrix, best string
	stage        matrix.TuningStage
}

// lines has one if the stage or the best combination has changed.
func (l *tuningLog) lines(p matrix.Progress) string {
	now := tuningLog{p.Cell.Matrix, bestSettings(p.Tuning), p.Tuning.Stage}
	if now == *l {
		return ""
	}
	*l = now
	state := counter(p)
	if p.Left > 0 {
		state += ", at most " + timeLeft(p.Left)
	}
	return "[" + state + "] " + doc.Clean(p.Cell.Matrix) + ": " + bestText(p.Tuning) + "\n"
}
