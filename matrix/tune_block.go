package matrix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
	"benchmatrix/internal/limit"
)

// maxTunedValues fits the byte that a tune.Combination has for each axis.
const maxTunedValues = 256

// Tune is a tune block. The cells of its matrix are those of today's settings.
type Tune struct {
	Axes []TunedAxis
	// Goal and Require are the expressions, as they are written.
	Goal, Require string
	Minimize      bool
	// Variants are the cells with one value in place of today's, for each value.
	Variants []Cell

	expansion *expansion
}

// TunedAxis is one setting. Its first value is today's.
type TunedAxis struct {
	Name   string
	Values []string
}

// Combinations returns the product of the axes.
func (t *Tune) Combinations() float64 {
	product := 1.0
	for _, axis := range t.Axes {
		product *= float64(len(axis.Values))
	}
	return product
}

// ErrExcluded is the error of a combination for which exclude removes a cell.
var ErrExcluded = errors.New("exclude removes it")

// Candidate returns the cells of a tuned matrix with other values on its axes, one for each in their order.
func (m *Matrix) Candidate(values []AxisValue) ([]Cell, error) {
	if m.Tune == nil || !slices.EqualFunc(m.Tune.Axes, values, func(axis TunedAxis, v AxisValue) bool {
		return axis.Name == v.Name && slices.Contains(axis.Values, v.Value)
	}) {
		return nil, fmt.Errorf("matrix %q does not tune %v", m.Name, values)
	}
	x := m.Tune.expansion
	return hclsafe.Watch(func(ctx context.Context) ([]Cell, error) {
		x.mutex.Lock()
		defer x.mutex.Unlock()
		x.evaluator.Restart(ctx)
		cells := x.candidate(m.Cells, slices.Clone(values))
		if x.failed() {
			err := x.report()
			// A memo may now hold what a failed evaluation left.
			x.problems.diags = nil
			x.forgetResults()
			return nil, err
		} else if cells == nil {
			return nil, ErrExcluded
		}
		return cells, nil
	})
}

// candidate returns nil if exclude removes one of the cells, as the goal needs them all.
func (x *expansion) candidate(today []Cell, values []AxisValue) []Cell {
	cells := make([]Cell, len(today))
	for i := range today {
		id := today[i].ID
		id.Axes = values
		s := x.forRow(&Row{Identity: id})
		if x.isExcluded(s) || x.failed() {
			return nil
		}
		cells[i] = x.newCell(s)
	}
	return cells
}

func (x *expansion) forgetResults() {
	clear(x.exclusions.results)
	clear(x.settings.results)
	clear(x.checked.results)
	for _, target := range x.targets {
		clear(target.memo.results)
		clear(target.urls.results)
		clear(target.tls.results)
		clear(target.data.results)
	}
	for _, server := range x.servers {
		clear(server.memo.results)
	}
}

// readTune checks a tune block, and cuts each of the axes down to today's value.
func (x *expansion) readTune(axes []dimension) {
	b := x.rules.tune
	t := &Tune{Minimize: b.attributes["minimize"] != nil, expansion: x}
	for i, axis := range axes {
		var id Identity
		var tuned TunedAxis
		for _, set := range axis {
			set(&id)
		}
		for _, value := range id.Axes {
			tuned.Name, tuned.Values = value.Name, append(tuned.Values, value.Value)
		}
		if t.Axes, axes[i] = append(t.Axes, tuned), axis[:1]; len(axis) > maxTunedValues {
			x.fail(x.block.children["axis"][i].at, "Too many values", "The limit is %d values for a setting that is tuned. Take larger steps.", maxTunedValues)
		}
	}
	goal := x.rules.goal()
	switch {
	case goal == nil:
		x.fail(b.at, "Missing goal", "Say what to improve, as in maximize = result.rps or minimize = result.p99_ms.")
	case t.Minimize && b.attributes["maximize"] != nil:
		x.fail(goal.syntax.Range(), "Both maximize and minimize", "A tuning has one goal. Put a limit on the other figure in require.")
	case !slices.ContainsFunc(goal.columns, func(name string) bool { return namespaceOf(name) == resultNames }):
		x.fail(goal.syntax.Range(), "Invalid "+goal.name, "The goal has to depend on what is measured, as result.rps does. Write it without quotes.")
	case len(axes) > limit.MaxTunedAxes:
		x.fail(b.at, "Too many axes", "The limit is %d settings in one tuning.", limit.MaxTunedAxes)
	case t.Combinations() < 2:
		x.fail(b.at, "Nothing to tune", `The axes are the settings to try. Add one with today's value first, as in axis "workers" { values = [2, 4, 8] }.`)
	case x.block.attributes["compare"] != nil:
		x.fail(x.placeOf("compare"), "Both compare and tune", "A tuning chooses what to compare. Remove one of the two.")
	case x.block.attributes["repeats"] != nil:
		x.fail(x.placeOf("repeats"), "Both repeats and tune", "A tuning gives each candidate the rounds that it needs. Remove repeats, and set budget for more or fewer.")
	default:
		t.Goal, x.matrix.Tune = x.written(goal), t
		if require := b.attributes["require"]; require != nil {
			t.Require = x.written(require)
		}
	}
}

// checkValues evaluates the cells with each value in place of today's. That shows most
// mistakes before any load, and finds the files and secrets that the plan is made of.
func (x *expansion) checkValues() {
	today := x.matrix.Cells
	for i, axis := range x.matrix.Tune.Axes {
		for _, value := range axis.Values[1:] {
			if x.cells += len(today); x.cells > maxCells {
				x.failTooManyCells()
			}
			if x.failed() {
				return
			}
			values := slices.Clone(today[0].ID.Axes)
			values[i].Value = value
			x.matrix.Tune.Variants = append(x.matrix.Tune.Variants, x.candidate(today, values)...)
		}
	}
}

func (r *rules) goal() *expression {
	if r.tune == nil {
		return nil
	}
	return cmp.Or(r.tune.attributes["minimize"], r.tune.attributes["maximize"])
}

// dryRunTune checks the types of a tune block's values.
func (s *scope) dryRunTune() {
	if goal := s.rules.goal(); goal != nil {
		if v := s.get(s.rules.tune, goal.name); v.cty.Type() != cty.Number && v.cty.Type() != cty.DynamicPseudoType {
			s.fail(v.at, "Invalid "+goal.name, "The goal is a number, such as result.rps. A condition belongs in require.")
		}
		if s.rules.tune.attributes["require"] != nil {
			s.get(s.rules.tune, "require").mayHold()
		}
	}
}

// Score returns the value of the tune block's goal for a row, which is above 0.
func (c *Cell) Score(row Row) (float64, error) {
	if c.rules == nil || c.rules.tune == nil {
		return 0, errors.New("the cell is not tuned")
	}
	return withRow(c, row, func(s *scope) (float64, error) {
		goal := s.rules.goal()
		result, err := s.measured(goal)
		if err != nil {
			return 0, errors.New(s.printable(err.Error()))
		}
		if result.Type() != cty.Number || result.IsNull() {
			return 0, errors.New(goal.name + " is not a number")
		}
		score, _ := result.AsBigFloat().Float64()
		if score <= 0 || math.IsInf(score, 0) {
			return 0, errors.New(goal.name + " is not above 0, as it must be for a gain to be a percentage. Add a constant to it")
		}
		return score, nil
	})
}

// Require returns an error if a row breaks the require of the cell's tune block, or if that cannot be told.
func (c *Cell) Require(row Row) error {
	if c.rules == nil || c.rules.tune == nil || c.rules.tune.attributes["require"] == nil {
		return nil
	}
	_, err := withRow(c, row, func(s *scope) (bool, error) {
		holds, err := s.decide(s.rules.tune.attributes["require"])
		if err != nil {
			return false, errors.New(s.printable(err.Error()))
		} else if !holds {
			return false, errors.New("require does not hold")
		}
		return true, nil
	})
	return err
}

// written returns an expression's text on one line.
func (s *scope) written(e *expression) string { return oneLineExpression(s.source(e)) }

func (s *scope) source(e *expression) string {
	at := e.syntax.Range()
	return s.problems.sources[0].text[at.Start.Byte:at.End.Byte]
}

func oneLineExpression(text string) string {
	return human.Shorten(strings.Join(strings.Fields(text), " "), 200)
}
