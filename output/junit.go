package output

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/group"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

func (n *junitCounts) add(c *junitCase) {
	n.Tests++
	if c.Failure != nil {
		n.Failures++
	} else if c.Skipped != nil {
		n.Skipped++
	}
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Timestamp string      `xml:"timestamp,attr,omitempty"`
	Cases     []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Seconds string        `xml:"time,attr,omitempty"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

// junitMessage has its text twice, as some CI systems show only the attribute and others only the body.
type junitMessage struct {
	Message string `xml:"message,attr"`
	Body    string `xml:",chardata"`
}

func newJUnitMessage(text string) *junitMessage { return &junitMessage{text, text} }

// writeJUnit writes a suite for each class of cases. It has a failure exactly if the exit status would not be 0.
func writeJUnit(w io.Writer, e export) error {
	var cases []junitCase
	if e.result != nil {
		cases = cellCases(e.result, e.chosen)
	}
	for _, d := range e.diffs {
		cases = append(cases, changeCases(d)...)
	}
	report := junitReport{Name: "benchmatrix"}
	for _, ofClass := range group.By(cases, func(c junitCase) string { return c.Class }) {
		suite := junitSuite{Name: ofClass[0].Class, Cases: ofClass}
		if run := e.newest().Run; run != nil && !run.Started.IsZero() {
			suite.Timestamp = run.Started.UTC().Format(time.RFC3339)
		}
		// CI systems show only one of the cases that share a name.
		seen := map[string]int{}
		for i := range ofClass {
			c := &ofClass[i]
			if seen[c.Name]++; seen[c.Name] > 1 {
				c.Name += fmt.Sprintf(" (%d)", seen[c.Name])
			}
			suite.add(c)
			report.add(c)
		}
		report.Suites = append(report.Suites, suite)
	}
	text, err := xml.MarshalIndent(report, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}

// caseNaming does not depend on the other cells, so that CI can follow a case from run to run.
func caseNaming(axes []string) naming {
	return naming{varying: without(matrix.IdentityColumns(axes), colMatrix)}
}

func caseClass(kind, matrixName string) string {
	return human.OneLine(joinKnown(".", "benchmatrix", kind, matrixName))
}

func cellCases(result *matrix.Result, chosen selection) []junitCase {
	mustBeOK, unmeasured := map[string]bool{}, 0
	for _, row := range compare.MustBeOK(result) {
		if mustBeOK[row.Key()] = true; row.Status == matrix.StatusSkipped || row.Status == matrix.StatusPending {
			unmeasured++
		}
	}
	figures := chosen.outcomes
	if figures == nil {
		figures = []matrix.Column{colCapacity, colRPS, colP50, colP99}
	}
	var cases []junitCase
	names := caseNaming(result.Axes)
	for _, row := range chosen.sorted(result.Rows) {
		c := junitCase{Name: names.name(&row), Class: caseClass("cells", row.Matrix), Seconds: colElapsed.Text(&row), Output: figuresText(figures, &row)}
		switch why := joinKnown(": ", statusText(&row), row.Note); {
		case isOK(&row):
		case row.Status != matrix.StatusFailed:
			c.Skipped = newJUnitMessage(why)
		case mustBeOK[row.Key()]:
			c.Failure = newJUnitMessage(why)
		default:
			c.Skipped = newJUnitMessage("An old side or a tuning's candidate, which may fail. It " + why)
		}
		cases = append(cases, c)
	}
	// These fail a run although no cell's case does.
	failRun := func(name, why string) {
		cases = append(cases, junitCase{Name: name, Class: caseClass("run", ""), Failure: newJUnitMessage(why)})
	}
	if unmeasured > 0 {
		failRun("all cells are measured", "Skipped or not reached: "+human.Plural(unmeasured, "cell")+".")
	}
	for _, t := range compare.Tunings(result) {
		if !t.Passed() {
			failRun("tuning of "+human.OneLine(t.Matrix), "The tuning did not end with a combination that works.")
		}
	}
	return cases
}

func figuresText(columns []matrix.Column, row *matrix.Row) string {
	var parts []string
	for _, column := range columns {
		if text := column.Text(row); isLowerBound(column, row) {
			parts = append(parts, column.Name+atLeast+text)
		} else if text != "" {
			parts = append(parts, column.Name+"="+text)
		}
	}
	if row.IsLowerBound() {
		parts = append(parts, "a lower bound: the server may be better")
	}
	return strings.Join(parts, ", ")
}

func changeCases(d *matrix.Diff) []junitCase {
	v, names, kind := diffView{Diff: d}, caseNaming(d.Axes), "diff"
	if d.By.Name != "" {
		kind = "by_" + identityHeader(d.By)
	}
	var cases []junitCase
	for i := range d.Changes {
		change := &d.Changes[i]
		own := naming{varying: slices.DeleteFunc(slices.Clone(names.varying), func(c matrix.Column) bool { return v.spans(change, c) })}
		c := junitCase{Name: own.name(&matrix.Row{Identity: change.Identity}), Class: caseClass(kind, change.Matrix)}
		if change.IsTableWide() {
			c.Name, c.Class = joinKnown(", ", "all cells", c.Name), caseClass(kind, "")
		}
		c.Name += ": " + string(change.Metric)
		switch text := changeText(change); {
		case counts(change) && (change.Verdict == matrix.VerdictWorse || change.Verdict == matrix.VerdictBroke):
			c.Failure = newJUnitMessage(text)
		case change.Verdict == matrix.VerdictUnsure || change.Verdict == matrix.VerdictRemoved || !isFigure(change) && !isOK(change.After):
			c.Skipped = newJUnitMessage(text)
		default:
			c.Output = text
		}
		cases = append(cases, c)
	}
	return cases
}

// changeText reads "worse: 9,000 → 5,400, -40.0%, interval -45% to -35%".
func changeText(c *matrix.Change) string {
	side := func(row *matrix.Row, value float64) string {
		if row != nil && !isFigure(c) {
			return sideStatus(row)
		}
		return sideCell(c.Metric, row, value).Shown()
	}
	parts := []string{joinKnown(" → ", side(c.Before, c.Old.Value), side(c.After, c.New.Value))}
	if c.Pct.Known {
		parts = append(parts, human.SignedPct(c.Pct.Value))
	}
	if interval := compare.IntervalText(c); interval != "" {
		parts = append(parts, "interval "+interval)
	}
	text := string(c.Verdict) + ": " + joinKnown(", ", parts...)
	if !isFigure(c) {
		text = joinKnown(": ", text, cmp.Or(c.After, c.Before).Note)
	}
	return text
}
