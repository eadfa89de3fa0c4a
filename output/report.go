package output

import (
	"maps"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

func reportView(result *matrix.Result, s settings) content {
	return content{data: cellsView(result, s).data, document: func() doc.Document {
		if s.format == FormatHTML {
			return pageDocument(result)
		}
		return reportDocument(result)
	}}
}

// reportDocument is results.md.
func reportDocument(whole *matrix.Result) doc.Document {
	result, raced := compare.SplitRaced(whole)
	names := newNaming(result.Axes, result.Rows)
	document := reportHead(whole, names, FormatMarkdown)
	grids := forEach([]matrix.Column{colCapacity, colRPS, colP50, colP99}, func(metric *matrix.Column) doc.Document {
		if !anyKnown(result.Rows, *metric) {
			return nil
		}
		return gridSection(rowsFor(*metric, result.Rows), names, *metric)
	})
	return slices.Concat(document, doc.Document{doc.Sections(grids)}, noteSections(result, names), racedCells(raced), runSections(result.Run))
}

// reportHead takes the whole result, and the names of its ordinary cells.
func reportHead(result *matrix.Result, names naming, format Format) doc.Document {
	ordinary, raced := compare.SplitRaced(result)
	against := againstSection(ordinary, format)
	var lead doc.Document
	counts := countsLine(result)
	if raced == nil && against == nil {
		lead, counts.Style = verdict(result, warningClause(result.Rows)), doc.Plain
	}
	return slices.Concat(
		resultHead(result),
		lead,
		tuningSections(result, format),
		finalistCells(result),
		raceCaveat(result),
		against,
		doc.Document{counts},
		caveats(result),
		ordinaryHeading(ordinary, raced),
		names.preface(),
		listSection(2, "Findings", append(headlines(ordinary, names), worstItems(warningItems(ordinary.Rows, names), "warnings")...)),
		listSection(2, "Warnings", runWarningItems(result.Run)),
	)
}

func noteSections(result *matrix.Result, names naming) doc.Document {
	failedOrSkipped := func(row *matrix.Row) bool {
		return row.Status == matrix.StatusFailed || row.Status == matrix.StatusSkipped
	}
	remarkable := func(row *matrix.Row) bool {
		return !failedOrSkipped(row) && (hasNote(row) || errorCount(row).Value > 0)
	}
	return slices.Concat(
		listSection(2, "Failed and skipped cells", cellNotes(result.Rows, names, failedOrSkipped)),
		listSection(2, "Notes on other cells", cellNotes(result.Rows, names, remarkable)),
	)
}

// rowsFor keeps matrices without a search out of the capacity grid.
func rowsFor(metric matrix.Column, rows []matrix.Row) []matrix.Row {
	if metric.Name != colCapacity.Name {
		return rows
	}
	searches := map[string]bool{}
	for i := range rows {
		searches[rows[i].Matrix] = searches[rows[i].Matrix] || rows[i].Capacity.Known
	}
	return copyRows(rowsWhere(rows, func(row *matrix.Row) bool { return searches[row.Matrix] }))
}

// listSection is a list under a heading, or nothing if it is empty.
func listSection(level int, title string, items []doc.Item) doc.Document {
	if len(items) == 0 {
		return nil
	}
	return doc.Document{doc.Heading{Level: level, Text: title}, doc.List{Items: items}}
}

func plainItems(texts []string) []doc.Item {
	items := make([]doc.Item, len(texts))
	for i, text := range texts {
		items[i].Text = text
	}
	return items
}

// cellNotes has every note once, with the cells that it is about.
func cellNotes(rows []matrix.Row, names naming, want func(*matrix.Row) bool) []doc.Item {
	text := func(row *matrix.Row) string { return joinKnown(": ", statusText(row), row.Note) }
	var items []doc.Item
	for _, group := range groupRows(rows, want, text) {
		item := doc.Item{Text: text(group[0])}
		for _, row := range group {
			name := names.title(row.Identity)
			if errors := errorCount(row).Value; errors > 0 {
				name += ": " + human.Plural(errors, "error")
			}
			item.Details = append(item.Details, name)
		}
		items = append(items, item)
	}
	return items
}

func runSections(run *matrix.RunInfo) doc.Document {
	if run == nil {
		return nil
	}
	return listSection(2, "Setting", settingItems(run))
}

func settingItems(run *matrix.RunInfo) []doc.Item {
	items := serverItems(run)
	fact := func(label, value string) {
		if value != "" {
			items = append(items, doc.Item{Text: label + ": " + value})
		}
	}
	pairs := func(label string, values map[string]string) {
		item := doc.Item{Text: label + ":"}
		for _, name := range slices.Sorted(maps.Keys(values)) {
			item.Details = append(item.Details, name+" = "+values[name])
		}
		if len(values) > 0 {
			items = append(items, item)
		}
	}
	if len(run.Workers) == 0 {
		fact("Client", machineText(run.Machine))
	} else {
		items = append(items, workerItems(run.Workers)...)
		fact("Controller", machineText(run.Machine))
	}
	fact("Matrix file", run.File)
	fact("SHA-256", run.FileSHA256)
	fact("Git commit", run.GitCommit)
	pairs("Variables", run.Variables)
	pairs("Limits", run.Limits)
	pairs("Kernel settings", run.KernelSettings)
	fact("benchmatrix", run.ToolVersion)
	fact("Started", timeText(run.Started))
	fact("Finished", timeText(run.Finished))
	return items
}

func serverItems(run *matrix.RunInfo) []doc.Item {
	var items []doc.Item
	for _, server := range run.Servers {
		// The built-in server's port changes with each run.
		text := "built-in"
		if !server.BuiltIn {
			address := ""
			if server.Address != "" && !strings.HasSuffix(server.Origin, "/"+server.Address) {
				address = "at " + server.Address
			}
			text = joinKnown(", ", server.Origin, address, server.Software)
		}
		items = append(items, doc.Item{Text: joinKnown(" ", "Server", server.Block) + ": " + text})
	}
	return items
}

func machineText(m matrix.Machine) string {
	var cores, memory string
	if m.Cores > 0 {
		cores = human.Plural(m.Cores, "core")
	}
	if m.MemoryBytes > 0 {
		memory = human.Bytes(m.MemoryBytes) + " of memory"
	}
	return joinKnown(", ", m.Hostname, joinKnown(" ", m.OS, m.Kernel, m.Arch), m.CPU, cores, memory)
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.DateTime) + " UTC"
}

// workerItems says who sends the load. It is empty for a single machine.
func workerItems(workers []matrix.WorkerInfo) []doc.Item {
	if len(workers) == 0 {
		return nil
	}
	item := doc.Item{Text: "Load from " + human.Plural(len(workers), "worker") + ":"}
	for _, worker := range workers {
		item.Details = append(item.Details, worker.String())
	}
	return []doc.Item{item}
}
