package output

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/internal/present"
	"benchmatrix/matrix"
)

// maxWindowRows of one repeat fit on a screen.
const maxWindowRows = 24

func intervalsView(result *matrix.Result) present.Content {
	return present.Content{
		Data: func() doc.Table { return intervalsData(result) },
		Document: func() doc.Document {
			names, soaks := present.NewNaming(result.Axes, result.Rows), soaksOf(result.Rows)
			document := names.Preface()
			if len(soaks) == 0 {
				document = doc.Document{doc.Paragraph{Tone: doc.Warning, Text: "No intervals. They come from a matrix " +
					"that sets interval, and are kept in the journal.jsonl of a run folder, not in results.csv."}}
			}
			for _, s := range soaks {
				document = slices.Concat(document, doc.Document{
					doc.Heading{Level: 2, Text: present.JoinKnown(": ", subject(names, s.Identity), verdict(s.Row))},
					doc.List{Items: []doc.Item{s.item()}},
				}, soakPlots(s), windowTables(s))
			}
			return append(document, closing(result)...)
		},
	}
}

func intervalsData(result *matrix.Result) doc.Table {
	identity := matrix.IdentityColumns(result.Axes)
	outcome := present.OutcomeColumns("sent", "ok", "bad_status", "bad_body", "timeouts", "conn_errors", "connections", "retries",
		"bytes", "elapsed_s", "rps", "mb_per_s", "mean_ms", "sd_ms", "min_ms", "p50_ms", "p90_ms", "p95_ms", "p99_ms", "p999_ms", "max_ms")
	t := doc.Table{Columns: append(present.DataColumns(identity, "repeat", "start_s"),
		present.DataColumns(outcome, "server_memory_bytes", "server_files")...)}
	for _, s := range soaksOf(result.Rows) {
		lead := present.DataCells(identity, s.Row)
		for _, w := range s.Detail.Intervals {
			t.Rows = append(t.Rows, slices.Concat(
				lead, []doc.Cell{present.CountCell(int64(w.Repeat)), timeCell(w.Start)},
				present.DataCells(outcome, &matrix.Row{Outcome: w.Outcome}),
				[]doc.Cell{knownCount(w.ServerMemory), knownCount(w.ServerFiles)},
			))
		}
	}
	return t
}

func timeCell(d time.Duration) doc.Cell {
	return doc.Cell{Kind: doc.Number, Value: strconv.FormatFloat(float64(d)/1e9, 'f', -1, 64), Display: present.ExactDuration(d)}
}

func knownCount(count matrix.Measured[int64]) doc.Cell {
	if !count.Known {
		return present.Unmeasured
	}
	return present.CountCell(count.Value)
}

func knownFigure(value float64) doc.Cell {
	if math.IsNaN(value) {
		return present.Unmeasured
	}
	return present.FigureCell(value)
}

// windowTables has a table for each repeat. Percentiles do not add up, so a row
// of several windows shows the highest.
func windowTables(s soak) doc.Document {
	var document doc.Document
	for _, windows := range s.repeats {
		if len(s.repeats) > 1 {
			name := repeatName(windows)
			document = append(document, doc.Heading{Level: 3, Text: strings.ToUpper(name[:1]) + name[1:]})
		}
		each := windowsPerRow(len(s.whole(windows)), windows[0].Length)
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
	least := max((windows+maxWindowRows-1)/maxWindowRows, 1)
	if least == 1 || length <= 0 {
		return least
	}
	for _, unit := range []time.Duration{time.Second, time.Minute, time.Hour} {
		for _, n := range []int{1, 2, 5, 10, 15, 30} {
			row := time.Duration(n) * unit
			if each := int(row / length); row%length == 0 && each >= least && each <= 3*least {
				return each
			}
		}
	}
	return least
}

func windowTable(s soak, windows []matrix.Interval, each int) doc.Table {
	figure := func(name string, role doc.Role) doc.Column {
		return doc.Column{Name: name, Align: doc.Right, Role: role}
	}
	t := doc.Table{Columns: []doc.Column{
		figure("from", doc.Key), figure("for", doc.Essential), figure("ok", doc.Optional), figure("rps", doc.Essential),
		figure("lowest rps", doc.Optional), figure("MB/s", doc.Essential), figure("errors", doc.Essential),
		figure("p50 ms", doc.Essential), figure("p99 ms", doc.Essential),
		figure("server MB", doc.Essential), figure("descriptors", doc.Essential),
	}}
	whole := len(s.whole(windows))
	// The tail gets a row of its own, so that it spoils no lowest rate.
	for _, group := range slices.Concat(slices.Collect(slices.Chunk(windows[:whole], each)), [][]matrix.Interval{windows[whole:]}) {
		if len(group) > 0 {
			t.Rows = append(t.Rows, windowCells(group, group[0].Start < windows[0].Length*time.Duration(whole), each > 1))
		}
	}
	return t.WithoutBlankColumns()
}

// windowCells gives no rates for the tail, where a few replies would make any rate at all.
func windowCells(group []matrix.Interval, whole, merged bool) []doc.Cell {
	extreme := func(m windowMetric, pick func([]float64) float64) doc.Cell {
		var values []float64
		for _, w := range group {
			if value := m.value(w); !math.IsNaN(value) {
				values = append(values, value)
			}
		}
		if len(values) == 0 {
			return present.Unmeasured
		}
		return present.FigureCell(pick(values))
	}
	sum, last := spanOf(group), group[len(group)-1]
	length, errors := timeCell(sum.length), present.CountCell(sum.errors)
	if length.Display = human.Duration(sum.length); sum.errors > 0 {
		errors.Tone = doc.Bad
	}
	rate, lowest, bandwidth := present.Unmeasured, present.Unmeasured, present.Unmeasured
	if whole {
		rate, bandwidth = present.FigureCell(sum.per(time.Second, sum.ok)), present.FigureCell(sum.per(time.Second, sum.bytes)/1e6)
	}
	if whole && merged {
		lowest = extreme(windowRate, slices.Min)
	}
	return []doc.Cell{
		timeCell(group[0].Start), length, present.CountCell(sum.ok), rate, lowest, bandwidth, errors,
		extreme(windowP50, slices.Max), extreme(windowP99, slices.Max), knownFigure(windowMemory.value(last)), knownCount(last.ServerFiles),
	}
}
