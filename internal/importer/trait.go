package importer

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"benchmatrix/internal/group"
	"benchmatrix/internal/human"
)

// A trait is something that a file shows of a run, and that has no identity
// column. Runs that differ in one are not repeats.
type trait struct {
	name, value string
	// secret values are numbered in place of being shown.
	secret bool
	// amount is the value as a number, if it is one. A rough one varies between true repeats.
	amount float64
	rough  bool
}

// sizeTrait is the trait of a total's share for each of n requests.
func sizeTrait(name string, total, n int64, rough bool) trait {
	return trait{name: name, value: strconv.FormatInt(total/n, 10), amount: float64(total / n), rough: rough}
}

// describe adds a trait, unless its value is not known.
func (r *run) describe(name, value string) {
	if value != "" {
		r.traits = append(r.traits, trait{name: name, value: strings.Clone(human.Shorten(value, 80))})
	}
}

// settings are the flags of a command line, by the trait that they belong to.
type settings map[string][]string

// unset is the value of a trait for which a command line has no flag.
const unset = "default"

func (s settings) add(name, flag, value string) {
	s[name] = append(s[name], flag+" "+value)
}

func (s settings) traits() (traits []trait) {
	for _, name := range []string{"method", "body", "headers", "script", "timeout", "options", "command"} {
		t := trait{name: name, value: unset, secret: true}
		if flags := s[name]; len(flags) > 0 {
			t.value = fmt.Sprintf("%q", slices.Sorted(slices.Values(flags)))
		}
		traits = append(traits, t)
	}
	return traits
}

// separateUnlike gives runs of one cell that differ in a trait a target of their own.
func (result *Result) separateUnlike(runs []*run) {
	for _, alike := range group.By(runs, (*run).key) {
		type holder struct {
			*trait
			run *run
		}
		var holders []holder
		for _, r := range alike {
			for i := range r.traits {
				holders = append(holders, holder{&r.traits[i], r})
			}
		}
		var names []string
		labels := map[*run][]string{}
		for _, same := range group.By(holders, func(h holder) string { return h.name }) {
			rough := slices.ContainsFunc(same, func(h holder) bool { return h.rough })
			classes := group.By(same, func(h holder) string {
				if rough {
					// Steps of a fifth, with the first run in the middle of one.
					return strconv.Itoa(int(math.Round(math.Log((h.amount+1)/(same[0].amount+1)) / math.Log(1.2))))
				}
				return h.value
			})
			if len(classes) == 1 {
				continue
			}
			names = append(names, same[0].name)
			for i, class := range classes {
				label := class[0].name + " " + class[0].value
				if class[0].secret {
					label = fmt.Sprintf("%s #%d", class[0].name, i+1)
				}
				for _, h := range class {
					labels[h.run] = append(labels[h.run], label)
				}
			}
		}
		if len(names) > 0 {
			result.warn("The runs of %s differ in %s, so each kind is a target of its own.", alike[0].id.Target, strings.Join(names, ", "))
		}
		for r, parts := range labels {
			r.id.Target += " (" + strings.Join(parts, ", ") + ")"
		}
	}
}

func (r *run) key() string { return r.id.Key() }
