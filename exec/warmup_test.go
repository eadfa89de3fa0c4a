package exec

import "testing"

func TestWarmupEndsWhenThroughputStopsRising(t *testing.T) {
	for name, c := range map[string]struct {
		counts []int64
		// windows is how many it takes, or 0 if all are not enough.
		windows int
	}{
		"level":             {[]int64{100, 100, 100, 100}, 3},
		"noisy":             {[]int64{100, 70, 104, 60}, 3},
		"one more a while":  {[]int64{2, 3, 2, 3}, 3},
		"a ramp":            {[]int64{100, 200, 400, 410, 405, 400}, 5},
		"a ramp that halts": {[]int64{100, 100, 200, 200, 200}, 5},
		"a slow ramp":       {[]int64{1000, 1030, 1061, 1093, 1126}, 0},
		"no reply yet":      {[]int64{0, 0, 0, 0}, 0},
	} {
		got := 0
		for n := len(c.counts); n > 0; n-- {
			if isSteady(c.counts[:n]) {
				got = n
			}
		}
		if got != c.windows {
			t.Errorf("%s: steady after %d windows, want %d", name, got, c.windows)
		}
	}
}
