package matrix

import (
	"testing"
	"time"
)

func TestAutoRepeatsChangeTheDefaults(t *testing.T) {
	const compared = someLoad + "keepalive = [true, false]\ncompare = \"keepalive\"\nbudget = \"2m\"\n"
	for settings, want := range map[string]Cell{
		"repeats = 3":                           {Repeats: 3, Cooldown: time.Second},
		`slice = "auto"`:                        {Repeats: 1, Cooldown: time.Second, AutoSlice: true},
		`repeats = "Auto"`:                      {Repeats: 1, AutoRepeats: true, AutoSlice: true},
		"repeats = \"auto\"\nslice = \"off\"":   {Repeats: 1, AutoRepeats: true},
		"repeats = \"auto\"\nslice = \"1ms\"":   {Repeats: 1, AutoRepeats: true, Slice: time.Millisecond},
		"repeats = \"auto\"\ncooldown = \"1s\"": {Repeats: 1, AutoRepeats: true, AutoSlice: true, Cooldown: time.Second},
	} {
		m := mustLoad(t, inMatrix(compared+settings), Options{}).Matrices[0]
		c := m.Cells[1]
		wantEqual(t, want, Cell{Repeats: c.Repeats, AutoRepeats: c.AutoRepeats, Slice: c.Slice, AutoSlice: c.AutoSlice, Cooldown: c.Cooldown})
		wantEqual(t, 2*time.Minute, m.Budget)
	}
}

func TestRampAndArrivals(t *testing.T) {
	cells := cellsOf(mustLoad(t, inMatrix(someLoad+`
ramp     = "${cell.concurrency}s"
arrivals = "Poisson"
load {}
load { rate = 10 }
load { think = "1s" }`)+"matrix \"n\" {\n"+someLoad+"arrivals = \"poisson\"\n"+search("rate", "goal = true")+"\n}", Options{}))
	wantEqual(t, []bool{false, true, true, true}, []bool{cells[0].Poisson, cells[1].Poisson, cells[2].Poisson, cells[3].Poisson})
	wantEqual(t, []float64{10, 0}, []float64{cells[0].Ramp.Seconds(), cells[3].Ramp.Seconds()})
}
