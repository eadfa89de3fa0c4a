package compare_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
)

func repeatsOf(runs ...float64) matrix.Outcome {
	var sum float64
	for _, value := range runs {
		sum += value
	}
	return matrix.Outcome{Status: matrix.StatusOK, RPS: matrix.Known(sum / float64(len(runs))), RPSRuns: runs}
}

func steadyAt(level float64) matrix.Outcome {
	return repeatsOf(level, level*1.01, level*0.99, level*1.005, level*0.995)
}

func saturated(o matrix.Outcome) matrix.Outcome {
	o.Causes = []matrix.Cause{matrix.CauseClientCPU}
	return o
}

func tableOf(outcomes ...matrix.Outcome) *matrix.Result {
	result := &matrix.Result{Path: "table"}
	for i, outcome := range outcomes {
		row := simulatedRow(i)
		row.Outcome = outcome
		result.Rows = append(result.Rows, row)
	}
	return result
}

func mustDiff(t *testing.T, options compare.Options, results ...*matrix.Result) *matrix.Diff {
	t.Helper()
	d, err := compare.Diff(results[:len(results)-1], results[len(results)-1], options)
	if err != nil {
		t.Fatal(err)
	}
	checkIntervals(t, d)
	return d
}

func verdictsOf(d *matrix.Diff) string {
	var verdicts []string
	for _, c := range d.Changes {
		verdicts = append(verdicts, string(c.Metric)+" "+string(c.Verdict))
	}
	return strings.Join(verdicts, ", ")
}

func TestDiffOfOneCell(t *testing.T) {
	status := func(s matrix.Status) matrix.Outcome { return matrix.Outcome{Status: s} }
	typed := func(rps float64) matrix.Outcome { return matrix.Outcome{RPS: matrix.Known(rps)} }
	failing := func(o matrix.Outcome) matrix.Outcome { o.Status = matrix.StatusFailed; return o }
	search := func(runs ...float64) matrix.Outcome {
		return matrix.Outcome{Capacity: matrix.Known(runs[0]), CapacityRuns: runs, P99MS: matrix.Known(runs[0])}
	}
	for name, c := range map[string]struct {
		old, now matrix.Outcome
		want     string
		reason   matrix.Reason
	}{
		"slower":               {steadyAt(1000), steadyAt(750), "rps worse", 0},
		"faster":               {steadyAt(1000), steadyAt(1300), "rps better", 0},
		"within drift":         {steadyAt(1000), steadyAt(930), "rps unsure", matrix.ReasonDrift},
		"noisy":                {repeatsOf(700, 1300, 1000), repeatsOf(200, 700, 400), "rps unsure", matrix.ReasonDrift},
		"all tied":             {repeatsOf(500, 500, 500), repeatsOf(500, 500, 500), "rps same", 0},
		"no variance":          {repeatsOf(500, 500, 500), repeatsOf(400, 400, 400), "rps worse", 0},
		"unequal repeats":      {steadyAt(1000), repeatsOf(600, 605), "rps worse", 0},
		"one repeat":           {typed(1000), typed(340), "rps unsure", matrix.ReasonOneRepeat},
		"one repeat, a third":  {typed(900), typed(300), "rps worse", 0},
		"one repeat on a side": {typed(1000), steadyAt(500), "rps unsure", matrix.ReasonOneRepeat},
		"to zero":              {steadyAt(1000), repeatsOf(0, 0), "rps worse", 0},
		"from zero":            {repeatsOf(0, 0), steadyAt(1000), "rps better", 0},
		"zero twice":           {repeatsOf(0, 0), repeatsOf(0, 0), "rps same", 0},
		"one zero repeat":      {steadyAt(1000), repeatsOf(1000, 0, 1000), "rps unsure", matrix.ReasonZero},
		"latency of 0 ms":      {matrix.Outcome{P50MS: matrix.Known(0.0)}, matrix.Outcome{P50MS: matrix.Known(1.0)}, "p50_ms unsure", matrix.ReasonZero},
		"failed":               {steadyAt(1000), failing(steadyAt(10)), "status broke", 0},
		"skipped":              {typed(1000), status(matrix.StatusSkipped), "status broke", 0},
		"pending":              {steadyAt(1000), status(matrix.StatusPending), "status broke", 0},
		"fixed":                {status(matrix.StatusFailed), steadyAt(1000), "status fixed", 0},
		"failed twice":         {failing(repeatsOf(0)), failing(repeatsOf(0)), "status same, rps same", 0},
		"failing and slower":   {failing(steadyAt(1000)), failing(steadyAt(500)), "rps worse, status same", 0},
		"new is a bound":       {steadyAt(1000), saturated(steadyAt(500)), "rps unsure", matrix.ReasonLowerBound},
		"old is a bound":       {saturated(steadyAt(500)), steadyAt(1000), "rps unsure", matrix.ReasonLowerBound},
		"below a bound":        {saturated(steadyAt(1000)), steadyAt(500), "rps worse", 0},
		"a bound above":        {steadyAt(500), saturated(steadyAt(1000)), "rps better", 0},
		"one repeat, a bound":  {typed(1000), saturated(typed(100)), "rps unsure", matrix.ReasonLowerBound},
		"capacity":             {search(400, 404, 396), search(200, 202, 200), "capacity worse", 0},
	} {
		d := mustDiff(t, defaultOptions, tableOf(c.old), tableOf(c.now))
		if got := verdictsOf(d); got != c.want || d.Changes[0].Reason != c.reason {
			t.Errorf("%s: %s with reason %d, want %s with %d", name, got, d.Changes[0].Reason, c.want, c.reason)
		}
	}
}

func TestRawGoesByTheThresholdAlone(t *testing.T) {
	old := tableOf(repeatsOf(1000), repeatsOf(1000), repeatsOf(1000))
	d := mustDiff(t, compare.Options{ThresholdPct: 10, Raw: true}, old, tableOf(repeatsOf(901), repeatsOf(1100), repeatsOf(900)))
	if got, want := verdictsOf(d), "rps worse, rps better, rps same"; got != want || d.Changes[0].Concurrency != 3 {
		t.Errorf("%s, want %s", got, want)
	}
}

func TestOneOfTwoCellsChanges(t *testing.T) {
	d := mustDiff(t, defaultOptions, tableOf(steadyAt(1000), steadyAt(1000)), tableOf(steadyAt(500), steadyAt(1000)))
	if got, want := verdictsOf(d), "rps worse, rps unsure"; got != want || !namesFirstCell(d) {
		t.Errorf("%s, want %s", got, want)
	}
}

func TestUnchangedMinorityIsNotFlagged(t *testing.T) {
	const cells, unchanged, tables = 30, 6, 40
	random := rand.New(rand.NewPCG(2, 2))
	for _, factor := range []float64{0.5, 0.7, 1.5} {
		wronged, named := 0, 0
		for range tables {
			w := newWorld(random, cells, 0.01, 0.03)
			old, now := w.run(false), w.run(false)
			for i := range now.Rows[unchanged:] {
				row := &now.Rows[unchanged+i]
				row.RPS.Value *= factor
				for round := range row.RPSRuns {
					row.RPSRuns[round] *= factor
				}
			}
			for _, c := range mustDiff(t, defaultOptions, old, now).Changes {
				switch {
				case c.IsTableWide() || !c.Significant() || c.Metric != matrix.MetricRPS:
				case c.Concurrency <= unchanged:
					wronged++
				default:
					named++
				}
			}
		}
		if wronged > tables*unchanged/50 || named < tables*(cells-unchanged)*9/10 {
			t.Errorf("times %v: %d unchanged and %d changed cells were flagged", factor, wronged, named)
		}
	}
}

func TestSecondNightAlarms(t *testing.T) {
	var runs []*matrix.Result
	for _, level := range []float64{1000, 1020, 980, 1010, 990, 1030, 970, 1000, 1015, 985, 930, 930} {
		runs = append(runs, tableOf(repeatsOf(level)))
	}
	if d := mustDiff(t, defaultOptions, runs[:11]...); d.Regressed() || d.Changes[0].Reason != matrix.ReasonFirstSeen {
		t.Errorf("the first night: %s", verdictsOf(d))
	}
	if d := mustDiff(t, defaultOptions, runs...); !d.Regressed() || d.Changes[0].Old.Value != 1000 {
		t.Errorf("the second night: %s", verdictsOf(d))
	}
	if d := mustDiff(t, defaultOptions, append(runs[:11], tableOf(repeatsOf(1000)))...); anySignificant(d) {
		t.Errorf("after one odd night: %s", verdictsOf(d))
	}
}

func TestAdvisedRepeatsSettleANoisyCell(t *testing.T) {
	diff := func(times int) matrix.Change {
		steady := repeatsOf(slices.Repeat(steadyAt(1000).RPSRuns, times)...)
		old, now := slices.Repeat([]matrix.Outcome{steady}, 20), slices.Repeat([]matrix.Outcome{steady}, 20)
		old[0] = repeatsOf(slices.Repeat([]float64{800, 1200, 1000, 900, 1100}, times)...)
		now[0] = repeatsOf(slices.Repeat([]float64{1020, 680, 765, 935, 850}, times)...)
		return mustDiff(t, defaultOptions, tableOf(old...), tableOf(now...)).Changes[0]
	}
	first := diff(1)
	if first.Reason != matrix.ReasonNoise || first.RepeatsNeeded <= 5 {
		t.Fatalf("%s with reason %d and %d repeats", first.Verdict, first.Reason, first.RepeatsNeeded)
	}
	if again := diff((first.RepeatsNeeded + 4) / 5); again.Verdict != matrix.VerdictWorse {
		t.Errorf("%s after %d repeats", again.Verdict, first.RepeatsNeeded)
	}
}

func TestMatching(t *testing.T) {
	old, now := tableOf(steadyAt(1), steadyAt(1)), tableOf(steadyAt(1), steadyAt(1), steadyAt(1))
	now.Rows = now.Rows[1:]
	if got, want := verdictsOf(mustDiff(t, defaultOptions, old, now)), "status removed, status added, rps unsure"; got != want {
		t.Errorf("%s, want %s", got, want)
	}
	if _, err := compare.Diff([]*matrix.Result{old}, now, compare.Options{Ignore: []string{"Concurrency"}}); err == nil || !strings.Contains(err.Error(), "alike") {
		t.Errorf("ambiguous cells: %v", err)
	}
	for i := range now.Rows {
		now.Rows[i].Matrix = "other"
	}
	if _, err := compare.Diff([]*matrix.Result{old}, now, defaultOptions); err == nil || !strings.Contains(err.Error(), "--ignore matrix") {
		t.Errorf("no cell in common: %v", err)
	}
	if d := mustDiff(t, compare.Options{Ignore: []string{"matrix"}}, old, now); d.Matched != 1 {
		t.Errorf("%d cells match without the matrix", d.Matched)
	}
}

func sidesOf(outcomes ...matrix.Outcome) *matrix.Result {
	result := tableOf(outcomes...)
	for i := range result.Rows {
		result.Rows[i].Concurrency, result.Rows[i].Keepalive = i/2+1, i%2 == 1
	}
	return result
}

func TestCandidates(t *testing.T) {
	var outcomes []matrix.Outcome
	for _, level := range []float64{1000, 500, 600, 980, 700, 800, 850, 900} {
		outcomes = append(outcomes, steadyAt(1000), steadyAt(level))
	}
	want := [][]int{{2, 3}, {4, 5}, {8, 9}, {10, 11}, {12, 13}}
	if diff := cmp.Diff(want, compare.Candidates(sidesOf(outcomes...).Rows, nil, "keepalive", 5)); diff != "" {
		t.Error(diff)
	}
	for _, result := range []*matrix.Result{sidesOf(steadyAt(1000), steadyAt(980)), sidesOf(repeatsOf(1000), repeatsOf(100))} {
		if got := compare.Candidates(result.Rows, nil, "keepalive", 5); got != nil {
			t.Errorf("candidates %v in %+v", got, result.Rows)
		}
	}
}

// confirmedAt has five planned repeats at one level, and then confirming ones at another.
func confirmedAt(planned, fresh float64, rounds int) matrix.Outcome {
	o := repeatsOf(slices.Concat(steadyAt(planned).RPSRuns, slices.Repeat(steadyAt(fresh).RPSRuns, 2)[:rounds])...)
	o.ConfirmRepeats = matrix.Known(int64(rounds))
	return o
}

func TestCandidatesAreJudgedOnConfirmingRounds(t *testing.T) {
	// All fifteen rounds together would pass for a change.
	inconclusive := repeatsOf(slices.Concat(steadyAt(850).RPSRuns, slices.Repeat([]float64{920, 1020}, 5))...)
	inconclusive.ConfirmRepeats = matrix.Known[int64](10)
	unmarked := func(o matrix.Outcome) matrix.Outcome { o.ConfirmRepeats = matrix.Measured[int64]{}; return o }
	overstated := func(o matrix.Outcome) matrix.Outcome { o.ConfirmRepeats.Value = 1 << 40; return o }
	for name, c := range map[string]struct {
		first, second matrix.Outcome
		worse         bool
	}{
		"confirmed":                    {confirmedAt(1000, 1000, 10), confirmedAt(800, 800, 10), true},
		"not confirmed":                {confirmedAt(1000, 1000, 10), inconclusive, false},
		"contradicted":                 {confirmedAt(1000, 1000, 10), confirmedAt(1100, 800, 10), false},
		"cut off, confirmed":           {confirmedAt(1000, 1000, 4), confirmedAt(800, 800, 3), true},
		"cut off, not confirmed":       {confirmedAt(1000, 1000, 3), confirmedAt(700, 1000, 4), false},
		"cut off in the first round":   {confirmedAt(1000, 1000, 1), confirmedAt(800, 800, 0), true},
		"fifteen planned repeats":      {unmarked(confirmedAt(1000, 1000, 10)), unmarked(confirmedAt(1001, 700, 10)), true},
		"more confirming than repeats": {overstated(confirmedAt(1000, 1000, 10)), overstated(confirmedAt(800, 800, 10)), true},
	} {
		// The verdict is the same beside a cell with five repeats, and alone.
		for _, only := range [][]string{nil, {"concurrency=1"}} {
			options := compare.Options{ThresholdPct: 5, Only: only}
			d, err := compare.DiffBy(sidesOf(c.first, c.second, steadyAt(1000), steadyAt(1000)), "keepalive", options)
			if err != nil {
				t.Fatal(err)
			}
			if checkIntervals(t, d); namesFirstCell(d) != c.worse {
				t.Errorf("%s, only %v: %s", name, only, verdictsOf(d))
			}
		}
	}
}

func TestAnyFiguresGiveSoundIntervals(t *testing.T) {
	value := rapid.SampledFrom([]float64{0, 1e-9, 1, 1, 100, 100, 101, 130, 1e12})
	outcome := rapid.Map(rapid.SliceOfN(value, 1, 3), func(runs []float64) matrix.Outcome { return repeatsOf(runs...) })
	rapid.Check(t, func(r *rapid.T) {
		runs := rapid.SliceOfN(rapid.Map(rapid.SliceOfN(outcome, 2, 10), func(o []matrix.Outcome) *matrix.Result { return sidesOf(o...) }), 2, 7).Draw(r, "runs")
		mustDiff(t, defaultOptions, runs...)
		d, err := compare.DiffBy(runs[0], "keepalive", defaultOptions)
		if err != nil {
			r.Fatal(err)
		}
		checkIntervals(t, d)
	})
}

func TestDifferences(t *testing.T) {
	old := &matrix.RunInfo{
		Label: "a", ToolVersion: "1", Variables: map[string]string{"workers": "4", "same": "1"}, Machine: matrix.Machine{MemoryBytes: 8e9},
		Servers: []matrix.ServerInfo{{Origin: "http://a", Software: "nginx/1"}, {Origin: "http://b"}},
	}
	now := &matrix.RunInfo{
		Label: "b", ToolVersion: "2", Variables: map[string]string{"same": "1"}, Machine: matrix.Machine{MemoryBytes: 4e9},
		Servers: []matrix.ServerInfo{{Origin: "http://b"}, {Origin: "http://a", Software: "nginx/2"}},
	}
	want := []compare.Difference{
		{What: "machine memory_bytes", Old: "8000000000", New: "4000000000"}, {What: "server http://a software", Old: "nginx/1", New: "nginx/2"},
		{What: "tool version", Old: "1", New: "2"}, {What: "variable workers", Old: "4"},
	}
	if diff := cmp.Diff(want, compare.Differences(old, now)); diff != "" {
		t.Error(diff)
	}
}

// fill sets all that a value holds to something other than zero.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("x")
	case reflect.Int, reflect.Int64:
		v.SetInt(1)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		item := reflect.New(v.Type().Elem()).Elem()
		fill(item)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key"), item)
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	default:
	}
}

func TestEachFactOfARunIsCompared(t *testing.T) {
	// These say nothing about the setting, or differ in every run.
	incidental := []string{"FormatVersion", "Label", "Started", "Finished", "Only", "File", "Warnings", "BuiltIn", "BusyWith", "TimeNeeded", "Tunings", "Differences", "OtherCPUPct"}
	// The matrix file's hash covers these, and release 1 did not keep them.
	incidental = append(incidental, "Goals", "Block")
	old := matrix.RunInfo{FileSHA256: "abc"}
	var now matrix.RunInfo
	var check func(locate func() reflect.Value)
	check = func(locate func() reflect.Value) {
		for field := range locate().Type().Fields() {
			value := func() reflect.Value { return locate().FieldByIndex(field.Index) }
			switch {
			case slices.Contains(incidental, field.Name):
			case field.Type.Kind() == reflect.Struct:
				check(value)
			case field.Type.Kind() == reflect.Slice && field.Type.Elem().Kind() == reflect.Struct:
				check(func() reflect.Value { value().Set(reflect.MakeSlice(field.Type, 1, 1)); return value().Index(0) })
			case field.Type.Kind() == reflect.Pointer:
				check(func() reflect.Value { value().Set(reflect.New(field.Type.Elem())); return value().Elem() })
			default:
				now = old
				if fill(value()); len(compare.Differences(&old, &now)) != 1 {
					t.Errorf("a change of %s gives %v", field.Name, compare.Differences(&old, &now))
				}
			}
		}
	}
	check(func() reflect.Value { return reflect.ValueOf(&now).Elem() })
}

func TestAnOriginThatRelease1HidIsNoDifference(t *testing.T) {
	at := func(origin string) *matrix.RunInfo {
		return &matrix.RunInfo{Servers: []matrix.ServerInfo{{Origin: origin}}, ServerLimits: map[string][]string{origin + " backlog": {"511"}}}
	}
	if got := compare.Differences(at("http://(sensitive):80"), at("http://localhost:80")); len(got) > 0 {
		t.Errorf("got %v", got)
	}
}

func TestAReplayIsNotJudgedByItsRate(t *testing.T) {
	replayed := func(speed, p50 float64) *matrix.Result {
		o, latency := steadyAt(100*speed), steadyAt(p50)
		o.ReplaySpeed, o.P50MS, o.P50MSRuns = matrix.Known(speed), latency.RPS, latency.RPSRuns
		return tableOf(o)
	}
	d := mustDiff(t, compare.Options{ThresholdPct: 5}, replayed(1, 10), replayed(4, 30))
	if len(d.Changes) != 1 || d.Changes[0].Metric != matrix.MetricP50 || d.Changes[0].Verdict != matrix.VerdictWorse {
		t.Errorf("want only a worse p50, got %+v", d.Changes)
	}
}
