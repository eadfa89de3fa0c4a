package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/group"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// onePerCell keeps one change of each cell: that of its throughput, if there is one.
func onePerCell(changes []*matrix.Change) []*matrix.Change {
	var kept []*matrix.Change
	places := map[*matrix.Row]int{}
	for _, c := range changes {
		row := cmp.Or(c.After, c.Before)
		if place, seen := places[row]; !seen {
			places[row], kept = len(kept), append(kept, c)
		} else if c.Metric.HigherIsBetter() {
			kept[place] = c
		}
	}
	return kept
}

func (v diffView) cellsWith(verdict matrix.Verdict) []*matrix.Change {
	return onePerCell(v.pick(func(c *matrix.Change) bool { return counts(c) && c.Verdict == verdict && !c.IsTableWide() }))
}

func amount(c *matrix.Change) string {
	if !c.Pct.Known {
		return fmt.Sprintf("%s from 0 to %s", c.Metric, human.Figure(c.New.Value))
	}
	return string(c.Metric) + " " + human.SignedPct(c.Pct.Value)
}

// largestAmount leads with throughput. Where only latencies changed, it first gives the rps of the cell that it cites.
func (v diffView) largestAmount(cells []*matrix.Change) string {
	upTo := byCount(len(cells), "", "up to ")
	if rates := slices.DeleteFunc(slices.Clone(cells), func(c *matrix.Change) bool { return !c.Metric.HigherIsBetter() }); len(rates) > 0 {
		return upTo + amount(slices.MaxFunc(rates, func(a, b *matrix.Change) int { return cmp.Compare(magnitude(a), magnitude(b)) }))
	}
	latency := cells[0]
	if rate := v.pick(func(c *matrix.Change) bool { return c.After == latency.After && c.Metric == matrix.MetricRPS }); len(rate) > 0 {
		return fmt.Sprintf("%s, %s; %s%s", amount(rate[0]), rate[0].Verdict, upTo, amount(latency))
	}
	return upTo + amount(latency)
}

// summary says in one sentence what changed.
func (v diffView) summary() string {
	if v.isSequential() {
		return newComparison(v).sentence()
	}
	if v.By.Name != "" {
		return v.summaryBy()
	}
	var parts []string
	for _, verdict := range []matrix.Verdict{matrix.VerdictBroke, matrix.VerdictWorse, matrix.VerdictFixed, matrix.VerdictBetter} {
		shared := v.pick(func(c *matrix.Change) bool { return counts(c) && c.IsTableWide() && c.Verdict == verdict })
		// A shared change of latency alone comes after the cells, which have a rate to show.
		var latencies []string
		for _, changes := range group.By(shared, v.name) {
			c := onePerCell(changes)[0]
			if part := fmt.Sprintf("%s got %s (%s)", v.name(c), verdict, amount(c)); c.Metric.HigherIsBetter() {
				parts = append(parts, part)
			} else {
				latencies = append(latencies, part)
			}
		}
		switch cells := v.cellsWith(verdict); {
		case len(cells) == 0:
		case verdict == matrix.VerdictBroke:
			parts = append(parts, human.Count(len(cells))+" broke")
		case verdict == matrix.VerdictFixed:
			parts = append(parts, human.Count(len(cells))+" got fixed")
		default:
			parts = append(parts, fmt.Sprintf("%s got %s (%s)", human.Count(len(cells)), verdict, v.largestAmount(cells)))
		}
		parts = append(parts, latencies...)
	}
	clauses := []string{fmt.Sprintf("Of %s compared, %s", human.Plural(v.Matched, "cell"), cmp.Or(andList(parts), v.noChange()))}
	for _, verdict := range []matrix.Verdict{matrix.VerdictAdded, matrix.VerdictRemoved} {
		if n := len(v.cellsWith(verdict)); n > 0 {
			clauses = append(clauses, human.Count(n)+" "+string(verdict))
		}
	}
	return strings.Join(clauses, "; ") + "."
}

func (v diffView) noChange() string {
	unsure := v.pick(func(c *matrix.Change) bool { return isFigure(c) && counts(c) && c.Verdict == matrix.VerdictUnsure })
	switch {
	case len(v.pick(isFigure)) == 0:
		return "none has figures on both sides"
	case len(unsure) == 0:
		return fmt.Sprintf("none differs by %v%% or more", v.ThresholdPct)
	case !slices.ContainsFunc(unsure, func(c *matrix.Change) bool { return !lacksRuns(c) }):
		return "a table without its repeats cannot tell a change from noise"
	case !slices.ContainsFunc(unsure, func(c *matrix.Change) bool { return c.Reason != matrix.ReasonOneRepeat }):
		return "one repeat cannot tell a change from noise"
	}
	return "none shows a clear change"
}

// matchup is how one later value of the column fared against the first.
type matchup struct {
	first, later string
	wins, losses []*matrix.Change
	tableWide    *matrix.Change
}

func (v diffView) valueName(row *matrix.Row) string {
	return identityHeader(v.By) + "=" + cmp.Or(v.By.Text(row), "(not set)")
}

func (v diffView) matchups() []*matchup {
	var matchups []*matchup
	places := map[[2]string]int{}
	for _, c := range v.pick(func(c *matrix.Change) bool { return counts(c) && c.Significant() }) {
		first, later := identityHeader(v.By)+"="+cmp.Or(v.First, "(not set)"), v.valueName(&matrix.Row{Identity: c.Identity})
		if c.Before != nil {
			first = v.valueName(c.Before)
		} else if v.By.Name == colMatrix.Name {
			later = "the other matrices"
		}
		at, known := places[[2]string{first, later}]
		if !known {
			places[[2]string{first, later}] = len(matchups)
			at, matchups = len(matchups), append(matchups, &matchup{first: first, later: later})
		}
		switch k := matchups[at]; {
		case c.IsTableWide():
			if k.tableWide == nil || c.Metric.HigherIsBetter() {
				k.tableWide = c
			}
		case c.Verdict == matrix.VerdictBetter || c.Verdict == matrix.VerdictFixed:
			k.wins = append(k.wins, c)
		default:
			k.losses = append(k.losses, c)
		}
	}
	for _, k := range matchups {
		k.wins, k.losses = onePerCell(k.wins), onePerCell(k.losses)
	}
	return matchups
}

// place names a cell without the column that is compared.
func (v diffView) place(c *matrix.Change) string {
	return naming{varying: without(v.naming.varying, v.By)}.name(c.After)
}

func (v diffView) summaryBy() string {
	var parts []string
	for _, k := range v.matchups() {
		var outcomes []string
		if k.tableWide != nil {
			verb := map[matrix.Verdict]string{matrix.VerdictBetter: "wins", matrix.VerdictWorse: "loses"}[k.tableWide.Verdict]
			outcomes = append(outcomes, fmt.Sprintf("%s as a whole (%s)", verb, amount(k.tableWide)))
		}
		for i, cells := range [][]*matrix.Change{k.wins, k.losses} {
			switch verb := []string{"wins", "loses"}[i]; len(cells) {
			case 0:
			case 1:
				outcomes = append(outcomes, fmt.Sprintf("%s (%s)", joinKnown(" at ", verb, v.place(cells[0])), margin(cells[0])))
			default:
				outcomes = append(outcomes, verb+" in "+human.Plural(len(cells), "cell"))
			}
		}
		parts = append(parts, fmt.Sprintf("against %s, %s %s", k.first, k.later, andList(outcomes)))
	}
	if len(parts) == 0 {
		return fmt.Sprintf("No value of %s wins: of %s compared, %s.", identityHeader(v.By), human.Plural(v.Matched, "pair"), v.noChange())
	}
	return human.Sentence(strings.Join(truncate(parts, maxNamed), "; "))
}

func margin(c *matrix.Change) string {
	if isFigure(c) {
		return amount(c)
	}
	return fmt.Sprintf("%s against %s", compare.StatusOf(c.After), compare.StatusOf(c.Before))
}

// winners lists the cells in which a value wins, where the summary only counts them.
func (v diffView) winners() doc.Document {
	if v.By.Name == "" {
		return nil
	}
	var list doc.List
	for _, k := range v.matchups() {
		for i, cells := range [][]*matrix.Change{k.wins, k.losses} {
			if len(cells) < 2 {
				continue
			}
			var places []string
			for _, c := range cells {
				places = append(places, v.place(c))
			}
			sides := []string{k.later, k.first}
			list.Items = append(list.Items, doc.Item{Text: fmt.Sprintf("%s wins over %s at: %s", sides[i], sides[1-i], strings.Join(truncate(places, maxPlaces), "; "))})
		}
	}
	return doc.Document{list}
}

// advice says why verdicts are unsure, and how to settle them.
func (v diffView) advice() doc.Document {
	var list doc.List
	for _, reason := range []matrix.Reason{
		matrix.ReasonFirstSeen, matrix.ReasonOneRepeat, matrix.ReasonNoise, matrix.ReasonDrift,
		matrix.ReasonInstance, matrix.ReasonDeferredWork, matrix.ReasonLowerBound, matrix.ReasonZero,
	} {
		if changes := v.pick(func(c *matrix.Change) bool {
			return counts(c) && c.Verdict == matrix.VerdictUnsure && c.Reason == reason
		}); len(changes) > 0 {
			list.Items = append(list.Items, doc.Item{Text: human.Plural(len(changes), "figure") + ": " + v.remedy(reason, changes)})
		}
	}
	return listSection(3, "Why unsure", list.Items)
}

func (v diffView) remedy(reason matrix.Reason, changes []*matrix.Change) string {
	switch reason {
	case matrix.ReasonFirstSeen:
		return "unusual for the first time. That counts if the next run shows it too."
	case matrix.ReasonOneRepeat:
		if slices.ContainsFunc(changes, lacksRuns) {
			return "a table lacks the repeats' own figures, which show the noise. Measure with repeats = 5 and keep columns such as rps_runs and p99_ms_runs, or judge by the threshold alone with diff --raw."
		}
		return "one repeat does not show the noise. Set repeats = 5 and measure both sides again, or judge by the threshold alone with diff --raw."
	case matrix.ReasonDrift:
		if v.Method == matrix.MethodSideBySide {
			return "too near the threshold to tell on which side."
		}
		return "within what separate runs drift, which more repeats cannot settle. Measure both sides in one run, with compare."
	case matrix.ReasonLowerBound:
		return "a figure is only a bound (a starved or paused client, or a search that ended early), so the server may be better. Give the client cores of its own, or widen the search."
	case matrix.ReasonInstance:
		return instanceRemedy
	case matrix.ReasonDeferredWork:
		return v.deferredRemedy(changes)
	case matrix.ReasonZero:
		return "a repeat measured 0, from which no ratio follows."
	}
	var needed []int
	for _, c := range changes {
		if c.RepeatsNeeded > 0 {
			needed = append(needed, c.RepeatsNeeded)
		}
	}
	slices.Sort(needed)
	switch half := (len(needed) + 1) / 2; {
	case half == 0:
		return "within the noise, and hundreds of repeats from an answer. Make the cells longer, or raise --threshold."
	case len(changes) == 1:
		return fmt.Sprintf("within the noise. About %d repeats would settle it.", needed[0])
	default:
		return fmt.Sprintf("within the noise. About %d repeats would settle %s of them; longer cells are quieter too.", needed[half-1], human.Count(half))
	}
}

func runName(result *matrix.Result) string {
	if result.Run != nil && result.Run.Label != "" && !strings.Contains(result.Path, result.Run.Label) {
		return fmt.Sprintf("%s (%s)", result.Path, result.Run.Label)
	}
	return result.Path
}

func earlierRuns(n int) string { return human.Plural(n, "earlier run") }

func (v diffView) sides() string {
	switch {
	case v.By.Name != "":
		return fmt.Sprintf("%s by %s, each value against %s", runName(v.New), identityHeader(v.By), cmp.Or(v.First, "the first"))
	case v.EarlierRuns > 0:
		return fmt.Sprintf("%s against %s up to %s", runName(v.New), earlierRuns(v.EarlierRuns), runName(v.Old))
	}
	return runName(v.New) + " against " + runName(v.Old)
}

func (v diffView) method() string {
	allowance := map[matrix.Method]string{
		matrix.MethodTwoRuns:     "Intervals allow for noise, for drift between runs and for the number of cells",
		matrix.MethodEarlierRuns: "Intervals allow for the noise of those runs and for the number of cells",
		matrix.MethodSideBySide:  "Intervals allow for noise and for the number of cells",
		matrix.MethodThreshold:   "Noise is not allowed for (--raw)",
	}[v.Method]
	return joinKnown(" ", fmt.Sprintf("Compared: %s. %s; the threshold is %v%%.", v.sides(), allowance, v.ThresholdPct), v.serverCPULegend(), v.tuningLegend())
}

// tuningLegend is empty unless a side has a tuned matrix.
func (v diffView) tuningLegend() string {
	switch {
	case v.By.Name != "" && compare.IsTuned(v.New):
		return "A tuning's rows come from different rounds, and count as separate runs. The race chose them by their figures, so only report --view tuning has confirmed effects."
	case compare.IsTuned(v.New):
		return onlyTodayLegend
	case compare.IsTuned(v.Old):
		return "The old run was tuned, and combinations that only one side has are left out."
	}
	return ""
}

const onlyTodayLegend = "Of a tuned matrix only today's settings count, since the candidates differ from run to run."

// serverCPULegend is empty unless the diff has that metric.
func (v diffView) serverCPULegend() string {
	if len(v.pick(counts)) == len(v.Changes) {
		return ""
	}
	return "server_cpu_us, the server's CPU time for each good request, never counts as a regression."
}

// lacksRuns reports whether a side of a change may have had repeats, whose figures its table leaves out.
func lacksRuns(c *matrix.Change) bool {
	runs, err := matrix.FindColumn(fixedColumns, string(c.Metric)+"_runs")
	return err == nil && slices.ContainsFunc([]*matrix.Row{c.Before, c.After}, func(row *matrix.Row) bool {
		return row != nil && row.Repeats.Value != 1 && runs.Text(row) == ""
	})
}
