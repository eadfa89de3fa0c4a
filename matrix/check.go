package matrix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
)

// rules are the checks and the goals of a matrix, which are evaluated on a measured row.
type rules struct {
	decoder *decoder
	checks  []*block
	search  *block
	tune    *block
	// axisValues keeps the type that an axis's value loses in an Identity.
	axisValues map[AxisValue]cty.Value
}

// Check returns one message for each of the cell's checks that the row fails.
// A check also fails if it needs a value that was not measured, or has an error.
func (c *Cell) Check(row Row) []string {
	if c.rules == nil || len(c.rules.checks) == 0 {
		return nil
	}
	failures, err := withRow(c, row, func(s *scope) (failures []string, _ error) {
		for _, check := range c.rules.checks {
			if failure := s.runCheck(check); failure != "" {
				failures = append(failures, s.printable(fmt.Sprintf("check %q failed: %s", check.label, failure)))
			}
		}
		return failures, nil
	})
	if err != nil {
		return []string{"the checks failed: " + err.Error()}
	}
	return failures
}

// Goal reports whether a probe meets the goal of the cell's search. The row's
// identity gives the probed value. The error says why that cannot be known,
// such as a latency that was not measured because no request succeeded.
func (c *Cell) Goal(row Row) (bool, error) {
	if c.newRules != nil {
		return (&Cell{ID: c.ID, Search: c.Search, rules: c.newRules}).Goal(row)
	}
	if c.rules == nil || c.rules.search == nil {
		return false, errors.New("the cell has no search")
	}
	return withRow(c, row, func(s *scope) (bool, error) {
		holds, err := s.decide(c.rules.search.attributes["goal"])
		if err != nil {
			return false, errors.New(s.printable(err.Error()))
		}
		return holds, nil
	})
}

// withRow runs work in the scope of a measured row, within the limits. The identity
// is the cell's, except in the column that a search varies.
func withRow[T any](c *Cell, row Row, work func(*scope) (T, error)) (T, error) {
	probed := row.Identity
	row.Identity = c.ID
	if c.Search != nil && c.Search.Column == "rate" {
		row.Rate = cmp.Or(probed.Rate, row.Capacity.Value)
	} else if c.Search != nil {
		row.Concurrency = cmp.Or(probed.Concurrency, int(row.Capacity.Value))
	}
	row.Status = cmp.Or(row.Status, StatusOK)
	return hclsafe.Watch(func(ctx context.Context) (T, error) {
		d := c.rules.decoder
		d.mutex.Lock()
		defer d.mutex.Unlock()
		d.evaluator.Restart(ctx)
		return work(d.newScope(c.rules).forRow(&row))
	})
}

func (s *scope) printable(text string) string { return human.OneLine(s.secrets.redactInput(text)) }

func (s *scope) runCheck(check *block) string {
	if when := check.attributes["when"]; when != nil {
		if applies, err := s.decide(when); err != nil {
			return err.Error()
		} else if !applies {
			return ""
		}
	}
	condition := check.attributes["condition"]
	holds, err := s.decide(condition)
	switch {
	case err != nil:
		return err.Error()
	case holds:
		return ""
	}
	var seen []string
	for _, name := range condition.columns {
		if text := s.columns[name].Text(s.row); text != "" {
			seen = append(seen, name+" = "+human.Shorten(text, 100))
		}
	}
	if len(seen) == 0 {
		return s.message(check)
	}
	return s.message(check) + " (" + strings.Join(seen, ", ") + ")"
}

// message returns a failed check's message, or else its condition as it is written.
func (s *scope) message(check *block) string {
	if e := check.attributes["message"]; e != nil {
		result, diags := s.try(e, hclsafe.Text)
		if result.IsMarked() {
			return hiddenText
		}
		if !diags.HasErrors() && result.IsKnown() && !result.IsNull() && result.Type().IsPrimitiveType() {
			return human.Shorten(s.printable(strings.TrimSpace(primitiveText(result))), 1000)
		}
	}
	return s.written(check.attributes["condition"]) + " is false"
}

// measured evaluates an expression on a result, which may lack what it needs.
func (s *scope) measured(e *expression) (cty.Value, error) {
	result, diags := s.try(e, hclsafe.Text)
	if diags.HasErrors() {
		return result, fmt.Errorf("%s: %s: %s", hclsafe.Place(diags[0]), diags[0].Summary, strings.TrimSuffix(diags[0].Detail, "."))
	}
	if result, _ = result.Unmark(); !result.IsKnown() {
		missing := slices.DeleteFunc(slices.Clone(e.columns), func(name string) bool {
			known, ok := s.column(name)
			return !ok || known.IsKnown()
		})
		return result, fmt.Errorf("%s needs %s, which was not measured", e.name, strings.Join(missing, " and "))
	}
	return result, nil
}

func (s *scope) decide(e *expression) (bool, error) {
	result, err := s.measured(e)
	if err != nil {
		return false, err
	}
	verdict, err := convert.Convert(result, cty.Bool)
	if err != nil || verdict.IsNull() {
		return false, fmt.Errorf("%s is neither true nor false", e.name)
	}
	return verdict.True(), nil
}

func (d *decoder) newRules(b *block) *rules {
	r := &rules{decoder: d, checks: b.children["check"], search: b.child("search"), tune: b.child("tune"), axisValues: map[AxisValue]cty.Value{}}
	searchable := []string{"concurrency", "rate"}
	if searches := b.children["search"]; len(searches) > 1 {
		d.fail(searches[1].at, "More than one search", "A matrix searches along one attribute. Give the other search a matrix of its own.")
	} else if r.search != nil && !slices.Contains(searchable, r.search.label) {
		d.fail(r.search.at, "Invalid search", "A search cannot vary %q.%s", r.search.label, hclsafe.Suggest(r.search.label, searchable))
		r.search = nil
	}
	return r
}

func (r *rules) expressions() []*expression {
	all := slices.Concat(r.search.expressions(), r.tune.expressions())
	for _, check := range r.checks {
		all = append(all, check.ordered...)
	}
	return all
}

// dryRun evaluates the rules on a result that is not known yet, which shows
// their mistakes before any load is sent. It reports whether there is none.
func (r *rules) dryRun(id Identity) bool {
	s := r.decoder.newScope(r).forRow(&Row{Identity: id, Outcome: Outcome{Status: StatusPending}})
	if r.search != nil {
		s.get(r.search, "goal").mayHold()
	}
	s.dryRunTune()
	for _, check := range r.checks {
		if check.attributes["when"] != nil && !s.get(check, "when").mayHold() {
			continue
		}
		s.get(check, "condition").mayHold()
		if message := s.get(check, "message"); message.cty.IsKnown() {
			message.optionalText()
		}
	}
	return !s.failed()
}

// mayHold checks that a value is a bool, and reports whether it is true or not yet known.
func (v value) mayHold() bool {
	switch kind := v.cty.Type(); {
	case v.is(cty.Bool), v.word() == "true", v.word() == "false":
		return v.boolean()
	case v.cty.IsKnown() || kind != cty.Bool && kind != cty.DynamicPseudoType:
		v.need("true or false", " Compare it with something, as in result.p99_ms < 200.")
	}
	return true
}
