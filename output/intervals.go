package output

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// maxWindowRows of one repeat fit on a screen.
const maxWindowRows = 24

func intervalsView(result *matrix.Result) content {
	return content{
		data: func() doc.Data { return intervalsData(result) },
		document: func() doc.Document {
			names, soaks := newNaming(result.Axes, result.Rows), compare.Soaks(result.Rows)
			document := names.preface()
			if len(soaks) == 0 {
				document = doc.Document{doc.Paragraph{Style: doc.Warning, Text: "No intervals. They come from a matrix " +
					"that sets interval, and are kept in the journal.jsonl of a run folder, not in results.csv."}}
			}
			sections := forEach(soaks, func(s *compare.Soak) doc.Document {
				return slices.Concat(doc.Document{
					doc.Heading{Level: 2, Text: joinKnown(": ", subject(names, s.Identity), statusText(s.Row))},
					doc.List{Items: []doc.Item{soakItem(*s, "About")}},
				}, soakPlots(*s), windowTables(*s))
			})
			return slices.Concat(document, doc.Document{doc.Sections(sections)}, closing(result))
		},
	}
}

func intervalsData(result *matrix.Result) doc.Rows {
	identity := matrix.IdentityColumns(result.Axes)
	outcome := []matrix.Column{colSent, colOK, colBadStatus, colBadBody, colTimeouts, colConnErrors, colConnections, colRetries,
		colBytes, colElapsed, colRPS, colMBPerS, colMean, colSD, colMin, colP50, colP90, colP95, colP99, colP999, colMax}
	t := doc.Rows{Columns: append(dataColumns(identity, "repeat", "start_s"),
		dataColumns(outcome, "server_memory_bytes", "server_files")...)}
	t.All = func(yield func([]doc.Cell) bool) {
		for _, s := range compare.Soaks(result.Rows) {
			lead := dataCells(identity, s.Row)
			for _, w := range s.Detail.Intervals {
				if !yield(slices.Concat(
					lead, []doc.Cell{countCell(int64(w.Repeat)), timeCell(w.Start)},
					dataCells(outcome, &matrix.Row{Outcome: w.Outcome}),
					[]doc.Cell{knownCount(w.ServerMemory), knownCount(w.ServerFiles)},
				)) {
					return
				}
			}
		}
	}
	return t
}

func timeCell(d time.Duration) doc.Cell {
	return doc.Cell{Kind: doc.Number, Value: strconv.FormatFloat(float64(d)/1e9, 'f', -1, 64), Display: exactDuration(d)}
}

func knownCount(count matrix.Measured[int64]) doc.Cell {
	if !count.Known {
		return unmeasured
	}
	return countCell(count.Value)
}

func knownFigure(value float64) doc.Cell {
	if math.IsNaN(value) {
		return unmeasured
	}
	return figureCell(value)
}

// windowTables has a table for each repeat. Percentiles do not add up, so a row
// of several windows shows the highest.
func windowTables(s compare.Soak) doc.Document {
	var document doc.Document
	for _, windows := range s.Attempts {
		if len(s.Attempts) > 1 {
			document = append(document, doc.Heading{Level: 3, Text: attemptName(windows, "Repeat", "The attempt")})
		}
		each := windowsPerRow(len(s.FullWindows(windows)), windows[0].Length)
		document = append(document, windowTable(s, windows, each))
		if each > 1 {
			document = append(document, doc.Paragraph{Text: fmt.Sprintf(
				"A row has up to %s, with their highest p50 and p99, and the server's figures at their end. "+
					"--format csv has all %s.", human.Plural(each, "window"), human.Count(len(windows)))})
		}
	}
	return document
}

// windowsPerRow prefers rows that start at round times.
func windowsPerRow(windows int, length time.Duration) int {
	minimum := max((windows+maxWindowRows-1)/maxWindowRows, 1)
	if minimum == 1 || length <= 0 {
		return minimum
	}
	for _, unit := range []time.Duration{time.Second, time.Minute, time.Hour} {
		for _, n := range []int{1, 2, 5, 10, 15, 30} {
			row := time.Duration(n) * unit
			if each := int(row / length); row%length == 0 && each >= minimum && each <= 3*minimum {
				return each
			}
		}
	}
	return minimum
}

func windowTable(s compare.Soak, windows []matrix.Interval, each int) doc.Table {
	figure := func(name string, role doc.Role) doc.Column {
		return doc.Column{Name: name, Align: doc.Right, Role: role}
	}
	t := doc.Table{Columns: []doc.Column{
		figure("from", doc.Key), figure("for", doc.Essential), figure("ok", doc.Optional), figure("rps", doc.Essential),
		figure("lowest rps", doc.Optional), figure("MB/s", doc.Essential), figure("errors", doc.Essential),
		figure("p50 ms", doc.Essential), figure("p99 ms", doc.Essential),
		figure("server MB", doc.Essential), figure("descriptors", doc.Essential),
	}}
	full := len(s.FullWindows(windows))
	// The windows after the last full one get a row of their own, so that they do not count as a lowest rate.
	for _, group := range slices.Concat(slices.Collect(slices.Chunk(windows[:full], each)), [][]matrix.Interval{windows[full:]}) {
		if len(group) > 0 {
			t.Rows = append(t.Rows, windowCells(group, group[0].Start < windows[0].Length*time.Duration(full), each > 1))
		}
	}
	return t.WithoutBlankColumns()
}

// windowCells makes one row of some windows. Only full windows get rates, since
// a few late replies could make any rate at all.
func windowCells(group []matrix.Interval, full, merged bool) []doc.Cell {
	extreme := func(m windowMetric, pick func([]float64) float64) doc.Cell {
		values := slices.DeleteFunc(m.values(group), math.IsNaN)
		if len(values) == 0 {
			return unmeasured
		}
		return figureCell(pick(values))
	}
	sum, last := spanOf(group), group[len(group)-1]
	length, errors := timeCell(sum.length), countCell(sum.errors)
	if length.Display = human.Duration(sum.length); sum.errors > 0 {
		errors.Style = doc.Bad
	}
	rate, lowest, bandwidth := unmeasured, unmeasured, unmeasured
	if full {
		rate, bandwidth = figureCell(sum.per(time.Second, sum.ok)), figureCell(sum.per(time.Second, sum.bytes)/1e6)
	}
	if full && merged {
		lowest = extreme(windowRate, slices.Min)
	}
	return []doc.Cell{
		timeCell(group[0].Start), length, countCell(sum.ok), rate, lowest, bandwidth, errors,
		extreme(windowP50, slices.Max), extreme(windowP99, slices.Max), knownFigure(windowMemory.value(last)), knownCount(last.ServerFiles),
	}
}
