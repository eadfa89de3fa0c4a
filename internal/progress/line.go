package progress

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

const (
	separator = "  "
	ellipsis  = "..."
	// A narrow terminal loses the bar first, then the cell's name, then the figures.
	barWidth, minWidthForBar = 12, 70
	minNameWidth             = 8
	// activityWidth keeps the name still while the rate gains and loses digits.
	activityWidth = len("999,999 rps")
)

// barLine is at most width columns long:
//
//	[====>       ] 31/90  45 s left   12,345 rps  large, 5,000 requests, 500 connections
func barLine(p matrix.Progress, width int) string {
	line, left := counter(p), timeLeft(p.Left)
	if len(p.Standings) > 0 || p.Tuning != nil {
		left = "at most " + left
	}
	if width >= minWidthForBar && p.Tuning == nil {
		line = bar(p) + " " + line
	}
	parts := []string{fmt.Sprintf("%*s", activityWidth, activity(p))}
	if p.Left > 0 {
		parts = slices.Insert(parts, 0, left)
	}
	for _, part := range parts {
		if longer := line + separator + part; doc.Width(longer) <= width {
			line = longer
		}
	}
	if room := width - doc.Width(line+separator); room >= minNameWidth {
		line += separator + shortName(cellName(p), room)
	}
	line, _ = doc.Cut(line, width)
	return line
}

// soFarLines has the line below the bar while a measurement runs, of at most width columns:
//
//	so far: 3 errors, p99 61 ms, trying rate 200
func soFarLines(p matrix.Progress, width int) []string {
	if p.Phase != matrix.PhaseMeasuring || !p.Errors.Known || width < minNameWidth {
		return nil
	}
	line := separator + "so far: " + human.Plural(p.Errors.Value, "error")
	if p.P99MS.Known {
		// A third digit would be finer than the histogram.
		line += ", p99 " + human.Number(human.Round(p.P99MS.Value, 2)) + " ms"
	}
	if p.Reason != "" {
		line += ", " + doc.Clean(p.Reason)
	}
	return []string{shortName(line, width)}
}

func bar(p matrix.Progress) string {
	fraction := 0.0
	switch {
	case p.Phase == matrix.PhaseDone:
		fraction = 1
	case p.Phase == matrix.PhaseMeasuring && p.Fraction > 0:
		fraction = min(p.Fraction, 1)
	}
	done := (float64(p.Step-1) + fraction) / float64(max(p.Steps, 1))
	if len(p.Standings) > 0 {
		done = float64(p.Step) / float64(max(p.Steps, 1))
	}
	filled := min(max(int(done*barWidth), 0), barWidth)
	return "[" + (strings.Repeat("=", filled) + ">" + strings.Repeat(" ", barWidth))[:barWidth] + "]"
}

func counter(p matrix.Progress) string {
	if p.Tuning != nil {
		return tuningCounter(p.Tuning)
	}
	text := fmt.Sprintf("%*d/%d", len(strconv.Itoa(p.Steps)), p.Step, p.Steps)
	if len(p.Standings) > 0 {
		text += " settled"
	}
	return text
}

func activity(p matrix.Progress) string {
	switch {
	case p.Phase == matrix.PhaseWaiting && p.Reason != "":
		return doc.Clean(p.Reason)
	case p.Phase == matrix.PhaseMeasuring && p.Rate > 0:
		return human.Number(p.Rate) + " rps"
	default:
		return string(p.Phase)
	}
}

func timeLeft(left time.Duration) string {
	if left >= 2*time.Minute {
		left = left.Round(time.Minute)
	}
	return human.Duration(max(left.Round(time.Second), time.Second)) + " left"
}

func cellName(p matrix.Progress) string {
	name := doc.Clean(p.Cell.String())
	if p.Rounds > 1 {
		name += fmt.Sprintf(", round %d/%d", p.Round, p.Rounds)
	} else if p.Rounds == 0 && p.Round > 0 {
		name += fmt.Sprintf(", round %d", p.Round)
	}
	return name
}

// shortName ends a name after a whole part where it can, because "1,0..." misleads.
func shortName(name string, width int) string {
	if doc.Width(name) <= width {
		return name
	}
	head, _ := doc.Cut(name, width-len(ellipsis))
	if end := strings.LastIndex(head, ", "); end >= 0 {
		head = head[:end+len(", ")]
	}
	return head + ellipsis
}
