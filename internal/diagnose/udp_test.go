package diagnose

import (
	"strings"
	"testing"

	"benchmatrix/internal/host"
	"benchmatrix/internal/observe"
	"benchmatrix/matrix"
)

func udpBuffers(size int64) change {
	return func(l *host.Limits) { l.UDPBuffers = host.UDPBuffers{Receive: known(size), Send: known(2 * size)} }
}

func TestTCPLimitsDoNotApplyToHTTP3(t *testing.T) {
	limits := machine(udpBuffers(host.QUICBuffer), func(l *host.Limits) {
		l.Ports.Closing, l.Ports.Reuse, l.SocketMemory.Pressure = known(28000), host.ReuseNever, known(1e6)
	})
	for h3, warnings := range map[bool]int{false: 2, true: 1} {
		d := Demand{Connections: 2000, Requests: 1e6, Keepalive: true, Local: true, BodyBytes: 1e6, H3: h3}
		got := Risks([]Demand{d, d}, func(Demand) host.Limits { return limits })
		if len(got) != warnings || strings.Contains(got[0], "2 cells will use HTTP/3") != h3 || PortsBusy(d, limits) == h3 {
			t.Errorf("HTTP/3 is %v: ports busy is %v, and the warnings are %q", h3, PortsBusy(d, limits), got)
		}
		crowded := machine(func(l *host.Limits) { l.Ports.Live = known(28000) })
		if finding, fits := Fit(d, crowded); fits != h3 {
			t.Errorf("HTTP/3 is %v: %+v", h3, finding)
		}
		small := machine(func(l *host.Limits) { l.Memory.Available = known(200e6) })
		if finding, fits := Fit(d, small); fits == h3 {
			t.Errorf("HTTP/3 is %v, in 200 MB: %+v", h3, finding)
		}
	}
}

func TestSmallUDPBuffersAreWarnedOf(t *testing.T) {
	got := Risks([]Demand{{Connections: 1, H3: true}, {Connections: 1}}, func(Demand) host.Limits { return machine(udpBuffers(425_984)) })
	if len(got) != 2 || !strings.HasPrefix(got[0], "1 cell may lose datagrams") || !strings.Contains(got[0], "net.core.rmem_max=7340032") {
		t.Errorf("the warnings are %q", got)
	}
}

func TestLostDatagrams(t *testing.T) {
	after := func(all, server int64) host.Limits {
		return machine(udpBuffers(425_984), func(l *host.Limits) {
			l.Counters.UDPDrops, l.Listener.Drops = known(all), known(server)
			// These are TCP's, and so another program's.
			l.Counters.ListenOverflows, l.Counters.MemoryPressures = known(9+all), known(1+all)
		})
	}
	for name, c := range map[string]struct {
		all, server int64
		watched     bool
		note        string
	}{
		"a few":                 {9, 0, true, ""},
		"the client":            {50, 3, true, "the client's UDP buffers were full and dropped 47 datagrams"},
		"the server":            {50, 48, true, "the server's UDP buffer was full and dropped 48 datagrams"},
		"either":                {50, 48, false, "the client's or the server's UDP buffers"},
		"not for a full buffer": {0, 48, true, ""},
	} {
		e := Evidence{Demand: Demand{Connections: 1000, Local: true, H3: true}, Sample: sample(5000, ""), Before: after(0, 0), After: after(c.all, c.server)}
		if c.watched {
			e.Server = &observe.Observation{Before: e.Before, After: e.After}
		}
		got := Explain(e)
		if c.note == "" && len(got) > 0 || c.note != "" && (len(got) != 1 || got[0].Cause != matrix.CauseSocketMemory || !strings.HasPrefix(got[0].Note, c.note)) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
