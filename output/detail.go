package output

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

var (
	// abPercentiles are the nine that ab prints.
	abPercentiles = []int{50, 66, 75, 80, 90, 95, 98, 99, 100}
	phaseNames    = []string{"connect", "processing", "waiting", "total"}
	statNames     = []string{"min", "mean", "sd", "median", "max"}
)

func detailView(result *matrix.Result) content {
	return content{
		data: func() doc.Data { return detailData(result) },
		document: func() doc.Document {
			const lacking = "the status codes, the reasons for errors, and most phase times and percentiles are not known"
			var servers doc.Document
			if result.Run != nil {
				for _, item := range serverItems(result.Run) {
					servers = append(servers, doc.Paragraph{Text: item.Text})
				}
			}
			return append(servers, perCell(result, lacking, detailSection)...)
		},
	}
}

func detailData(result *matrix.Result) doc.Rows {
	columns := matrix.Columns(result.Axes)
	further := []string{"has_detail", "time_per_request_ms", "time_per_request_all_ms"}
	for _, phase := range phaseNames {
		for _, stat := range statNames {
			further = append(further, phase+"_"+stat+"_ms")
		}
	}
	for _, p := range abPercentiles {
		further = append(further, fmt.Sprintf("total_p%d_ms", p))
	}
	t := doc.Rows{Columns: dataColumns(columns, append(further, "status_codes", "error_reasons", "failed_urls", "probes")...)}
	t.All = forEach(result.Rows, func(row *matrix.Row) []doc.Cell {
		each, all := timesPerRequest(row)
		cells := append(dataCells(columns, row), boolCell(row.Detail != nil), each, all)
		cells = append(cells, slices.Concat(phaseTimes(row)...)...)
		for _, p := range abPercentiles {
			cells = append(cells, percentileCell(row, p))
		}
		codes, reasons := tallies(row, func(what string, n int64) string { return fmt.Sprintf("%s=%d", what, n) })
		return append(cells, doc.TextCell(strings.Join(codes, " ")), doc.TextCell(strings.Join(reasons, "; ")),
			failedURLsCell(row), probesCell(row))
	})
	return t
}

func detailSection(row *matrix.Row) doc.Document {
	times := doc.Table{Columns: []doc.Column{{Name: "ms", Role: doc.Key}}}
	for _, name := range statNames {
		times.Columns = append(times.Columns, doc.Column{Name: name, Align: doc.Right, Role: doc.Series})
	}
	for i, cells := range phaseTimes(row) {
		if slices.ContainsFunc(cells, func(cell doc.Cell) bool { return cell.Kind != doc.Null }) {
			times.Rows = append(times.Rows, append([]doc.Cell{doc.TextCell(phaseNames[i])}, cells...))
		}
	}
	return slices.Concat(doc.Document{detailFacts(row), times}, percentileLine(row, abPercentiles...), failedURLs(row), probes(row))
}

func detailFacts(row *matrix.Row) doc.List {
	var list doc.List
	fact := func(label string, parts ...string) {
		if text := joinKnown(", ", parts...); text != "" {
			list.Items = append(list.Items, doc.Item{Text: label + ": " + text})
		}
	}
	metric := func(column matrix.Column, unit string) string {
		return withUnit(metricCell(column, row), unit)
	}
	ifAny := func(column matrix.Column, unit string) string {
		if value, _ := column.Number(row); value == 0 {
			return ""
		}
		return metric(column, unit)
	}
	each, all := timesPerRequest(row)
	codes, reasons := tallies(row, func(what string, n int64) string { return what + " (" + human.Count(n) + ")" })

	fact("Capacity", metric(colCapacity, ""))
	fact("Time taken", metric(colElapsed, " s"))
	fact("Requests", metric(colSent, " sent"), metric(colOK, " ok"), withUnit(errorsCell(row), " failed"), ifAny(colRetries, " retried"))
	fact("Failed", ifAny(colBadStatus, " by status"), ifAny(colBadBody, " by body"),
		ifAny(colTimeouts, " by timeout"), ifAny(colConnErrors, " by connection error"))
	fact("Reasons", reasons...)
	fact("Status codes", codes...)
	fact("Connections", metric(colConnections, " established"), metric(colInFlight, " requests in flight on average"))
	fact("TLS", row.TLS.Version, row.TLS.Cipher, row.TLS.Group)
	fact("Requests per second", metric(colRPS, ""))
	if len(row.RPSRuns) > 1 {
		fact("In each repeat", figureList(row.RPSRuns))
	}
	fact("Time per request", withUnit(each, " ms (mean)"), withUnit(all, " ms (across all connections)"))
	fact("Bodies", metric(colBytes, " bytes"), withUnit(bodySize(row), " bytes each"), metric(colMBPerS, " MB/s"))
	fact("CPU", metric(colClientCPU, "% client"), metric(colServerCPU, "% server"))
	var tiers []string
	for _, cpu := range row.TierCPU {
		tiers = append(tiers, percentCell(cpu.Pct).Shown()+" "+cpu.Tier)
	}
	fact("CPU of each tier", tiers...)
	fact("Limiting tier", row.Tier)
	fact("Server CPU time", metric(colServerCPUUS, " µs for each good request"), metric(colDeferred, "% of its work done after the load had paused"))
	return list
}

func withUnit(cell doc.Cell, unit string) string {
	if cell.Kind == doc.Null {
		return ""
	}
	return cell.Shown() + unit
}

func figureList(values []float64) string {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = human.Figure(value)
	}
	return strings.Join(words, "; ")
}

func bodySize(row *matrix.Row) doc.Cell {
	if !row.Bytes.Known || row.OK.Value == 0 {
		return unmeasured
	}
	return countCell((row.Bytes.Value + row.OK.Value/2) / row.OK.Value)
}

// timesPerRequest returns ab's two figures: concurrency / rps, and 1 / rps. The
// first has no meaning where connections idle between requests.
func timesPerRequest(row *matrix.Row) (each, all doc.Cell) {
	if row.RPS.Value <= 0 {
		return unmeasured, unmeasured
	}
	ms := 1000 / row.RPS.Value
	if row.Concurrency == 0 || compare.IsPaced(row) {
		return unmeasured, figureCell(ms)
	}
	return figureCell(ms * float64(row.Users())), figureCell(ms)
}

// phaseTimes has a row for each of phaseNames, and a cell for each of statNames.
func phaseTimes(row *matrix.Row) [][]doc.Cell {
	none := slices.Repeat([]doc.Cell{unmeasured}, len(statNames))
	if d := row.Detail; d != nil {
		var rows [][]doc.Cell
		for _, s := range []matrix.Spread{d.Connect, d.Processing, d.Waiting, d.Total} {
			cells := none
			if s.Count > 0 {
				ms := millisecondsCell
				cells = []doc.Cell{ms(s.Min), ms(s.Mean), ms(s.SD), ms(s.Median), ms(s.Max)}
			}
			rows = append(rows, cells)
		}
		return rows
	}
	ms := func(column matrix.Column) doc.Cell { return metricCell(column, row) }
	meanOnly := func(column matrix.Column) []doc.Cell {
		return []doc.Cell{unmeasured, ms(column), unmeasured, unmeasured, unmeasured}
	}
	total := []doc.Cell{ms(colMin), ms(colMean), ms(colSD), ms(colP50), ms(colMax)}
	return [][]doc.Cell{meanOnly(colConnect), none, meanOnly(colWait), total}
}

func tallies(row *matrix.Row, word func(what string, n int64) string) (codes, reasons []string) {
	if row.Detail == nil {
		return nil, nil
	}
	for _, status := range row.Detail.StatusCodes {
		codes = append(codes, word(strconv.Itoa(status.Code), status.Count))
	}
	for _, failure := range row.Detail.Errors {
		reasons = append(reasons, word(failure.What, failure.Count))
	}
	return codes, reasons
}
