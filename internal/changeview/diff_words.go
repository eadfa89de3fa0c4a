package changeview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/internal/present"
	"benchmatrix/matrix"
)

func andList(parts []string) string {
	if len(parts) < 2 {
		return strings.Join(parts, "")
	}
	return strings.Join(parts[:len(parts)-1], ", ") + " and " + parts[len(parts)-1]
}

// oneEach keeps one change of each cell: that of its throughput, if there is one.
func oneEach(changes []*matrix.Change) []*matrix.Change {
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
	return oneEach(v.pick(func(c *matrix.Change) bool { return c.Verdict == verdict && !c.IsTableWide() }))
}

func amount(c *matrix.Change) string {
	if !c.Pct.Known {
		return fmt.Sprintf("%s from 0 to %s", c.Metric, present.Figure(c.New.Value))
	}
	return string(c.Metric) + " " + signedPct(c.Pct.Value)
}

// summary is one sentence.
func (v diffView) summary() string {
	if v.By.Name != "" {
		return v.summaryAlong()
	}
	var parts []string
	for _, verdict := range []matrix.Verdict{matrix.VerdictBroke, matrix.VerdictWorse, matrix.VerdictFixed, matrix.VerdictBetter} {
		for _, c := range oneEach(v.pick(func(c *matrix.Change) bool { return c.IsTableWide() && c.Verdict == verdict })) {
			parts = append(parts, fmt.Sprintf("the table as a whole got %s (%s)", verdict, amount(c)))
		}
		switch cells := v.cellsWith(verdict); {
		case len(cells) == 0:
		case verdict == matrix.VerdictBroke:
			parts = append(parts, human.Count(len(cells))+" broke")
		case verdict == matrix.VerdictFixed:
			parts = append(parts, human.Count(len(cells))+" got fixed")
		case len(cells) == 1:
			parts = append(parts, fmt.Sprintf("1 got %s (%s)", verdict, amount(cells[0])))
		default:
			parts = append(parts, fmt.Sprintf("%s got %s (up to %s)", human.Count(len(cells)), verdict, amount(cells[0])))
		}
	}
	clauses := []string{fmt.Sprintf("Of %s compared, %s", human.Plural(v.Matched, "cell"), cmp.Or(andList(parts), v.noNews()))}
	for _, verdict := range []matrix.Verdict{matrix.VerdictAdded, matrix.VerdictRemoved} {
		if n := len(v.cellsWith(verdict)); n > 0 {
			clauses = append(clauses, human.Count(n)+" "+string(verdict))
		}
	}
	return strings.Join(clauses, "; ") + "."
}

func (v diffView) noNews() string {
	unsure := v.pick(func(c *matrix.Change) bool { return isFigure(c) && c.Verdict == matrix.VerdictUnsure })
	switch {
	case len(v.pick(isFigure)) == 0:
		return "none has figures on both sides"
	case len(unsure) == 0:
		return fmt.Sprintf("none differs by %v%% or more", v.ThresholdPct)
	case !slices.ContainsFunc(unsure, func(c *matrix.Change) bool { return c.Reason != matrix.ReasonOneRepeat }):
		return "one repeat cannot tell a change from noise"
	}
	return "none shows a clear change"
}

// contest is how one later value of the column fared against the first.
type contest struct {
	first, later string
	wins, losses []*matrix.Change
	whole        *matrix.Change
}

func (v diffView) valueName(row *matrix.Row) string {
	return present.IdentityHeader(v.By) + "=" + cmp.Or(v.By.Text(row), "(not set)")
}

func (v diffView) contests() []*contest {
	var contests []*contest
	for _, c := range v.pick((*matrix.Change).Significant) {
		first, later := present.IdentityHeader(v.By)+"="+cmp.Or(v.First, "(not set)"), v.valueName(&matrix.Row{Identity: c.Identity})
		if c.Before != nil {
			first = v.valueName(c.Before)
		} else if v.By.Name == "matrix" {
			later = "the other matrices"
		}
		at := slices.IndexFunc(contests, func(k *contest) bool { return k.first == first && k.later == later })
		if at < 0 {
			at, contests = len(contests), append(contests, &contest{first: first, later: later})
		}
		switch k := contests[at]; {
		case c.IsTableWide():
			if k.whole == nil || c.Metric.HigherIsBetter() {
				k.whole = c
			}
		case c.Verdict == matrix.VerdictBetter || c.Verdict == matrix.VerdictFixed:
			k.wins = append(k.wins, c)
		default:
			k.losses = append(k.losses, c)
		}
	}
	for _, k := range contests {
		k.wins, k.losses = oneEach(k.wins), oneEach(k.losses)
	}
	return contests
}

// place names a cell without the column that is compared.
func (v diffView) place(c *matrix.Change) string {
	others := slices.DeleteFunc(slices.Clone(v.naming.Varying), func(column matrix.Column) bool { return column.Name == v.By.Name })
	return present.Naming{Varying: others}.Name(c.After)
}

func (v diffView) summaryAlong() string {
	var parts []string
	for _, k := range v.contests() {
		var outcomes []string
		if k.whole != nil {
			verb := map[matrix.Verdict]string{matrix.VerdictBetter: "wins", matrix.VerdictWorse: "loses"}[k.whole.Verdict]
			outcomes = append(outcomes, fmt.Sprintf("%s as a whole (%s)", verb, amount(k.whole)))
		}
		for i, cells := range [][]*matrix.Change{k.wins, k.losses} {
			switch verb := []string{"wins", "loses"}[i]; len(cells) {
			case 0:
			case 1:
				outcomes = append(outcomes, fmt.Sprintf("%s (%s)", present.JoinKnown(" at ", verb, v.place(cells[0])), edge(cells[0])))
			default:
				outcomes = append(outcomes, verb+" in "+human.Plural(len(cells), "cell"))
			}
		}
		parts = append(parts, fmt.Sprintf("against %s, %s %s", k.first, k.later, andList(outcomes)))
	}
	if len(parts) == 0 {
		return fmt.Sprintf("No value of %s wins: of %s compared, %s.", present.IdentityHeader(v.By), human.Plural(v.Matched, "pair"), v.noNews())
	}
	return "A" + strings.Join(parts, "; ")[1:] + "."
}

func edge(c *matrix.Change) string {
	if isFigure(c) {
		return amount(c)
	}
	return fmt.Sprintf("%s against %s", compare.StatusOf(c.After), compare.StatusOf(c.Before))
}

// winners says where, if that did not fit in the summary.
func (v diffView) winners() doc.Document {
	const mostPlaces = 6
	if v.By.Name == "" {
		return nil
	}
	var list doc.List
	for _, k := range v.contests() {
		for i, cells := range [][]*matrix.Change{k.wins, k.losses} {
			if len(cells) < 2 {
				continue
			}
			var places []string
			for _, c := range cells[:min(len(cells), mostPlaces)] {
				places = append(places, v.place(c))
			}
			if len(cells) > mostPlaces {
				places = append(places, "and "+human.Count(len(cells)-mostPlaces)+" more")
			}
			sides := []string{k.later, k.first}
			list.Items = append(list.Items, doc.Item{Text: fmt.Sprintf("%s wins over %s at: %s", sides[i], sides[1-i], strings.Join(places, "; "))})
		}
	}
	return doc.Document{list}
}

// advice says how to get an answer where there is none.
func (v diffView) advice() doc.Document {
	var list doc.List
	for _, doubt := range []matrix.Reason{matrix.ReasonFirstSeen, matrix.ReasonOneRepeat, matrix.ReasonNoise, matrix.ReasonDrift, matrix.ReasonLowerBound, matrix.ReasonZero} {
		if changes := v.pick(func(c *matrix.Change) bool { return c.Verdict == matrix.VerdictUnsure && c.Reason == doubt }); len(changes) > 0 {
			list.Items = append(list.Items, doc.Item{Text: human.Plural(len(changes), "figure") + ": " + v.remedy(doubt, changes)})
		}
	}
	if len(list.Items) == 0 {
		return nil
	}
	return doc.Document{doc.Heading{Level: 3, Text: "Why unsure"}, list}
}

func (v diffView) remedy(doubt matrix.Reason, changes []*matrix.Change) string {
	switch doubt {
	case matrix.ReasonFirstSeen:
		return "unusual for the first time. That counts if the next run shows it too."
	case matrix.ReasonOneRepeat:
		return "one repeat does not show the noise. Set repeats = 5 and measure both sides again, or judge by the threshold alone with diff --raw."
	case matrix.ReasonDrift:
		if v.Method == matrix.MethodSideBySide {
			return "too near the threshold to tell on which side."
		}
		return "within what separate runs drift, which more repeats cannot settle. Measure both sides in one run, with compare."
	case matrix.ReasonLowerBound:
		return "a figure is only a bound (client_cpu, or a search that ended early), so the server may be better. Give the client more cores, or widen the search."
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

func (v diffView) sides() string {
	switch {
	case v.By.Name != "":
		return fmt.Sprintf("%s by %s, each value against %s", runName(v.New), present.IdentityHeader(v.By), cmp.Or(v.First, "the first"))
	case v.EarlierRuns > 0:
		return fmt.Sprintf("%s against %s up to %s", runName(v.New), human.Plural(v.EarlierRuns, "earlier run"), runName(v.Old))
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
	return fmt.Sprintf("Compared: %s. %s; the threshold is %v%%.", v.sides(), allowance, v.ThresholdPct)
}
