package output

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// cellGauge is a metric with a series for each cell and column. All metrics are
// gauges, as each run starts from 0.
type cellGauge struct {
	name, help string
	// scale turns a column's unit into the base unit.
	scale float64
	// label tells several columns apart.
	label   string
	columns []labelledColumn
}

type labelledColumn struct {
	value string
	matrix.Column
}

func plainGauge(name, help string, scale float64, column matrix.Column) cellGauge {
	return cellGauge{name: name, help: help, scale: scale, columns: []labelledColumn{{Column: column}}}
}

var cellGauges = []cellGauge{
	plainGauge("requests_per_second", "Good requests each second.", 1, colRPS),
	plainGauge("received_bytes_per_second", "Body bytes of good replies each second.", 1e6, colMBPerS),
	plainGauge("capacity", "The highest concurrency or rate at which a search's goal held.", 1, colCapacity),
	// Prometheus reserves the label "quantile" for summaries.
	{"latency_seconds", "Latency at a percentile.", 1e-3, "percentile", []labelledColumn{
		{"0", colMin}, {"50", colP50}, {"90", colP90}, {"95", colP95}, {"99", colP99}, {"99.9", colP999}, {"100", colMax},
	}},
	plainGauge("latency_mean_seconds", "Mean latency.", 1e-3, colMean),
	plainGauge("latency_stddev_seconds", "Standard deviation of the latency.", 1e-3, colSD),
	plainGauge("connect_seconds", "Mean time to connect.", 1e-3, colConnect),
	plainGauge("wait_seconds", "Mean time to the first byte of a reply.", 1e-3, colWait),
	plainGauge("sent_requests", "Requests sent.", 1, colSent),
	plainGauge("ok_requests", "Good requests.", 1, colOK),
	{"failed_requests", "Requests that failed, by kind.", 1, "kind", []labelledColumn{
		{colBadStatus.Name, colBadStatus}, {colBadBody.Name, colBadBody}, {colTimeouts.Name, colTimeouts}, {colConnErrors.Name, colConnErrors},
	}},
	plainGauge("retried_requests", "Requests that were sent again.", 1, colRetries),
	plainGauge("in_flight_requests", "Mean number of requests in flight.", 1, colInFlight),
	plainGauge("opened_connections", "Connections opened.", 1, colConnections),
	plainGauge("received_bytes", "Body bytes of good replies.", 1, colBytes),
	plainGauge("elapsed_seconds", "Time under load.", 1, colElapsed),
	plainGauge("repeats", "Repeats measured.", 1, colRepeats),
	plainGauge("confirm_repeats", "Repeats that were added to confirm a difference.", 1, colConfirmRepeats),
	plainGauge("client_cpu_ratio", "Share of its CPU that the client used.", 1e-2, colClientCPU),
	plainGauge("server_cpu_ratio", "Share of its CPU that the server used.", 1e-2, colServerCPU),
	plainGauge("server_cpu_per_request_seconds", "The server's CPU time for each good request.", 1e-6, colServerCPUUS),
	plainGauge("deferred_work_ratio", "Share of the server's work that it did after its load had paused.", 1e-2, colDeferred),
	plainGauge("replay_speed_ratio", "Speed at which a log was replayed.", 1, colReplaySpeed),
}

type labels []*dto.LabelPair

func (l labels) with(name, value string) labels {
	if !utf8.ValidString(value) {
		// The format takes only UTF-8, and replacing the bytes could make two cells alike.
		value = strconv.Quote(value)
	}
	return append(slices.Clip(l), &dto.LabelPair{Name: &name, Value: &value})
}

// gauges gathers series by their metric, in the order of first appearance.
type gauges struct {
	families []*dto.MetricFamily
}

func (g *gauges) add(name, help string, l labels, value float64) {
	name = "benchmatrix_" + name
	at := slices.IndexFunc(g.families, func(f *dto.MetricFamily) bool { return f.GetName() == name })
	if at < 0 {
		at, g.families = len(g.families), append(g.families, &dto.MetricFamily{Name: &name, Help: &help, Type: dto.MetricType_GAUGE.Enum()})
	}
	g.families[at].Metric = append(g.families[at].Metric, &dto.Metric{Label: l, Gauge: &dto.Gauge{Value: &value}})
}

func (g *gauges) addBool(name, help string, l labels, holds bool) {
	if holds {
		g.add(name, help, l, 1)
	} else {
		g.add(name, help, l, 0)
	}
}

func (g *gauges) addTime(name, help string, l labels, t time.Time) {
	if !t.IsZero() {
		g.add(name, help, l, float64(t.UnixMilli())/1000)
	}
}

func writePrometheus(w io.Writer, e export) error {
	// The file's name keeps apart the series of several jobs that share a collector.
	run := cmp.Or(e.newest().Run, &matrix.RunInfo{})
	var g gauges
	common := labels{}.with("file", fileName(run.File))
	if e.result != nil {
		g.addTime("run_start_timestamp_seconds", "When the run started.", common, run.Started)
		g.addTime("run_end_timestamp_seconds", "When the run finished.", common, run.Finished)
		g.addCells(e.result, e.chosen, common)
	}
	if len(e.diffs) > 0 {
		g.addDiffs(e.diffs, common, run.Started)
	}
	for _, family := range g.families {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return err
		}
	}
	return nil
}

func (g *gauges) addCells(result *matrix.Result, chosen selection, common labels) {
	identity := newIdentityLabels(result.Axes)
	for _, row := range chosen.sorted(result.Rows) {
		cell := identity.of(common, func(column matrix.Column) string { return column.Text(&row) })
		for _, status := range []matrix.Status{matrix.StatusOK, matrix.StatusFailed, matrix.StatusSkipped, matrix.StatusPending} {
			g.addBool("status", "1 for the cell's status, and 0 for the others.", cell.with("status", string(status)), cmp.Or(row.Status, matrix.StatusOK) == status)
		}
		if colLowerBound.Text(&row) != "" {
			g.addBool("lower_bound", "1 if the server may be better than the cell's figures.", cell, row.IsLowerBound())
		}
		for _, gauge := range cellGauges {
			for _, column := range gauge.columns {
				value, known := column.Number(&row)
				if !known || !chosen.shows(column.Column) {
					continue
				}
				if column.Kind == matrix.KindNumber {
					value = human.Round(value*gauge.scale, exactDigits)
				}
				own := cell
				if gauge.label != "" {
					own = cell.with(gauge.label, column.value)
				}
				g.add(gauge.name, gauge.help, own, value)
			}
		}
	}
}

func (g *gauges) addDiffs(diffs []*matrix.Diff, common labels, started time.Time) {
	var axes []string
	for _, d := range diffs {
		axes = append(axes, d.Axes...)
	}
	identity := newIdentityLabels(axes)
	for _, d := range diffs {
		v, ofDiff := diffView{Diff: d}, common.with("by", d.By.Name)
		g.addTime("diff_run_start_timestamp_seconds", "When the newer run started.", ofDiff, started)
		g.addBool("diff_regressed", "1 if anything is worse or broke.", ofDiff, d.Regressed())
		seen := map[[2]string]bool{}
		for i := range d.Changes {
			c := &d.Changes[i]
			// Along the matrix, several table-wide changes have one identity. The worst comes first.
			key := [2]string{c.Key(), string(c.Metric)}
			if seen[key] {
				continue
			}
			seen[key] = true
			own := identity.of(ofDiff, func(column matrix.Column) string {
				if column.Name != colMatrix.Name && v.spans(c, column) {
					return ""
				}
				return column.Text(&matrix.Row{Identity: c.Identity})
			}).with("metric", string(c.Metric))
			g.add("diff_verdict", "1, with the verdict as a label.", own.with("verdict", string(c.Verdict)), 1)
			addRatio := func(name, help string, pct matrix.Measured[float64]) {
				if pct.Known {
					g.add(name, help, own, human.Round(pct.Value/100, exactDigits))
				}
			}
			addRatio("diff_change_ratio", "The change from old to new: -0.1 is 10% less.", c.Pct)
			addRatio("diff_change_low_ratio", "The low end of the change's interval.", c.LowPct)
			addRatio("diff_change_high_ratio", "The high end of the change's interval.", c.HighPct)
			if isFigure(c) && !c.IsTableWide() {
				g.addBool("diff_lower_bound", "1 if a side is only a lower bound.", own, c.Before.IsLowerBound() || c.After.IsLowerBound())
			}
		}
	}
}

// identityLabels has the name of the label for each identity column.
type identityLabels []labelledColumn

var notInLabels = regexp.MustCompile(`[^a-z0-9_]`)

// newIdentityLabels has streams even for a result without them, so that a cell stays one series when they are added.
func newIdentityLabels(axes []string) identityLabels {
	clean := func(name string) string { return notInLabels.ReplaceAllString(strings.ToLower(name), "_") }
	// An axis whose name is a label's already gets that label, whatever the order of the axes.
	var valid, others []string
	for _, axis := range slices.Compact(slices.Sorted(slices.Values(axes))) {
		if clean(axis) == axis {
			valid = append(valid, axis)
		} else {
			others = append(others, axis)
		}
	}
	var identity identityLabels
	taken := map[string]bool{}
	for _, column := range matrix.IdentityColumns(slices.Concat(valid, others, []string{matrix.StreamsAxis})) {
		base := clean(column.Name)
		if stem, isTime := strings.CutSuffix(base, "_s"); isTime && column.Kind != matrix.KindAxis {
			base = stem + "_seconds"
		}
		name := base
		for n := 2; taken[name]; n++ {
			name = base + "_" + strconv.Itoa(n)
		}
		taken[name], identity = true, append(identity, labelledColumn{name, column})
	}
	return identity
}

func (identity identityLabels) of(l labels, text func(matrix.Column) string) labels {
	for _, label := range identity {
		l = l.with(label.value, text(label.Column))
	}
	return l
}
