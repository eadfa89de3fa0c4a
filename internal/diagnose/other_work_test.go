package diagnose

import (
	"testing"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/observe"
	"benchmatrix/matrix"
)

func TestOtherWorkIsNeitherClientNorServer(t *testing.T) {
	use := host.ClientUse{Elapsed: time.Second, CPUUse: host.CPUUse{CPUShare: host.CPUShare{CPUs: []int{0, 1}}, Ran: time.Second / 2, Busy: 2 * time.Second}}
	seen := observe.Observation{Server: observe.Server{CPUs: "0-1"}, CPUUsage: observe.CPUUsage{Known: true, Server: 1}}
	hidden := seen
	hidden.Backends = make([]observe.Backend, 1)
	for name, c := range map[string]struct {
		local  bool
		server observe.Observation
		want   matrix.Measured[float64]
	}{
		"remote":         {false, seen, matrix.Known(0.75)},
		"local":          {true, seen, matrix.Known(0.25)},
		"short":          {true, observe.Observation{CPUTime: matrix.Known(1.0)}, matrix.Known(0.25)},
		"unseen":         {local: true},
		"unseen backend": {local: true, server: hidden},
	} {
		e := Evidence{Use: use, Server: &c.server}
		e.Local = c.local
		if share, known := e.OtherWork(); known != c.want.Known || known && share != c.want.Value {
			t.Errorf("%s: got %v, %t", name, share, known)
		}
	}
}
