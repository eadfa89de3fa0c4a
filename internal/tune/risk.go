package tune

import "slices"

// pairWeight is how much less likely two values together are to blame for a loss than one alone.
const pairWeight = 0.1

// suspect is a value, or a pair of values, that no combination has survived with.
// Both axes are the same for a single value.
type suspect struct {
	axes   [2]int
	values [2]uint8
}

func (s suspect) isSingle() bool { return s.axes[0] == s.axes[1] }

func (s suspect) weight() float64 {
	if s.isSingle() {
		return 1
	}
	return pairWeight
}

func (s *suspect) isIn(c *Combination) bool {
	return c[s.axes[0]] == s.values[0] && c[s.axes[1]] == s.values[1]
}

// risks tells from the lost combinations which others would be lost too.
type risks struct {
	lost map[Combination]bool
	// blamed has for each lost combination its suspects, with their shares of the blame.
	blamed [][]blame
	// unproven has the single suspects whose combinations differed from each survivor in more than that value.
	unproven []suspect
}

type blame struct {
	suspect
	share float64
}

func suspectsIn(c Combination, axes int) []suspect {
	var all []suspect
	for i := range axes {
		for j := i; j < axes; j++ {
			all = append(all, suspect{[2]int{i, j}, [2]uint8{c[i], c[j]}})
		}
	}
	return all
}

func newRisks(h *History, axes int) risks {
	tried, cleared, losses := h.Tried(), map[suspect]bool{}, map[suspect]float64{}
	for _, c := range tried {
		for _, s := range suspectsIn(c, axes) {
			if h.Lost[c] {
				losses[s]++
			} else {
				cleared[s] = true
			}
		}
	}
	r, proven := risks{lost: h.Lost}, map[suspect]bool{}
	for _, c := range tried {
		if !h.Lost[c] {
			continue
		}
		var blames []blame
		var sum float64
		for _, s := range suspectsIn(c, axes) {
			if !cleared[s] && s.isSingle() {
				isTwin := func(other Combination) bool { return !h.Lost[other] && other.with(s.axes[0], int(s.values[0])) == c }
				if proven[s] = proven[s] || slices.ContainsFunc(tried, isTwin); !slices.Contains(r.unproven, s) {
					r.unproven = append(r.unproven, s)
				}
			}
			if !cleared[s] {
				// A suspect that would explain several losses is the likelier one.
				share := s.weight() * losses[s] * losses[s] * losses[s]
				blames, sum = append(blames, blame{s, share}), sum+share
			}
		}
		// Some of the blame is left for chance, and for three values together.
		for i := range blames {
			blames[i].share /= sum + pairWeight
		}
		r.blamed = append(r.blamed, blames)
	}
	r.unproven = slices.DeleteFunc(r.unproven, func(s suspect) bool { return proven[s] })
	return r
}

// of returns the chance that c is lost. It is 1 only if that is known.
func (r risks) of(c *Combination) (risk float64) {
	if r.lost[*c] {
		return 1
	}
	for _, blames := range r.blamed {
		var sum float64
		for i := range blames {
			if blames[i].isIn(c) {
				sum += blames[i].share
			}
		}
		risk = max(risk, sum)
	}
	return risk
}
