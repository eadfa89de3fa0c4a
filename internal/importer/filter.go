package importer

import (
	"slices"
	"strings"
)

// ab and wrk print a line of errors only if there were any, so its absence
// means "none" only in output from which no line was removed.

// errorLines are those lines, each with a word that a grep for it has.
var errorLines = map[*field]string{abNon2xx: "2xx", wrkPages: "2xx", wrkErrors: "error"}

// abSummary lists the lines that ab always prints around that of its error pages.
var abSummary = []*field{abPath, abLength, abConcurrency, abElapsed, abComplete, abFailed, abTransferred, abBodies, abRate}

// isFiltered reports whether lines were picked from the output, in place of its start or end being cut off.
func (p *runOutput) isFiltered() bool {
	for f, word := range errorLines {
		if f.tool == p.tool && strings.Contains(p.filter, word) && invertedGrep.MatchString(p.filter) {
			return true
		}
	}
	if p.tool == wrk {
		return !p.has(wrkColumns) || !p.has(wrkThreadRate)
	}
	if !p.has(abTransferred) {
		return true
	}
	kept := abSummary[slices.IndexFunc(abSummary, p.has):]
	if gap := slices.IndexFunc(kept, func(f *field) bool { return !p.has(f) }); gap >= 0 && slices.ContainsFunc(kept[gap:], p.has) {
		return true
	}
	// A few lines in a row are what a grep leaves too.
	return !p.has(abLength) && (!p.has(abPerRequest) || !p.has(abTransferRate))
}

// wouldShow reports whether the filter lets a line of errors through.
func (p *runOutput) wouldShow(f *field) bool {
	return p.has(f) || p.passed[f] || strings.Contains(p.filter, errorLines[f]) && !invertedGrep.MatchString(p.filter)
}

// passedLines returns the lines of errors that filtered runs in the text have.
// The filter of one file is taken to be the same throughout.
func passedLines(text string) map[*field]bool {
	passed := map[*field]bool{}
	if !strings.Contains(text, "Non-2xx") && !strings.Contains(text, "Socket errors") {
		return passed
	}
	scan(text, func(p *runOutput) {
		for f := range errorLines {
			passed[f] = passed[f] || p.has(f) && (p.has(abRate) || p.has(ratePerSec)) && p.isFiltered()
		}
	})
	return passed
}
