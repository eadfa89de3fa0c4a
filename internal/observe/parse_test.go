package observe

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"benchmatrix/internal/host"
)

var logLines = map[string]LogMatches{
	`[crit] 7#7: accept4() failed (24: Too many open files)`:                                      {OutOfFiles: true},
	`[crit] 7#7: *1 open() "/www/a" failed (24: Too many open files), client: 127.0.0.1`:          {OutOfFiles: true},
	`[core:error] [pid 7] (24)Too many open files: AH00132: file permissions deny server access`:  {OutOfFiles: true},
	`[alert] 7#7: socket() failed (23: Too many open files in system)`:                            {FileTableFull: true},
	`[mpm_prefork:error] [pid 7] (11)Resource temporarily unavailable: AH00159: fork: Unable to`:  {CannotFork: true},
	`[mpm_event:alert] [pid 7] (11)Resource temporarily unavailable: AH03104: apr_thread_create:`: {CannotFork: true},
	`[mpm_prefork:error] [pid 7] AH00161: server reached MaxRequestWorkers setting, consider`:     {PoolFull: true},
	`[warn] 7#7: 768 worker_connections are not enough, reusing connections`:                      {WorkerConnections: 768},

	`[mpm_prefork:error] [pid 7] (12)Cannot allocate memory: AH00159: fork: Unable to fork`:                          {},
	`[mpm_prefork:error] [pid 7] (11)Resource temporarily unavailable: AH00144: couldn't grab the mutex`:             {},
	`[error] 7#7: connect() to unix:/php.sock failed (11: Resource temporarily unavailable) while connecting`:        {FullSocket: "/php.sock"},
	`[26-Dec-2026 08:56:45] WARNING: [pool www] server reached pm.max_children setting (24), consider raising it`:    {Pool: "www", MaxChildren: 24},
	`[26-Dec-2026 08:56:45] WARNING: [pool a] server reached max_children setting (5), consider raising it`:          {Pool: "a", MaxChildren: 5},
	`[26-Dec-2026 08:56:45] ERROR: fork() failed: Resource temporarily unavailable (11)`:                             {CannotFork: true},
	`WARNING: [pool www] child 7 said into stderr: "WARNING: [pool www] server reached pm.max_children setting (5)"`: {},
	`[error] 7#7: *1 limiting requests, client: ::1, request: "GET /failed (24: x HTTP/1.1"`:                         {},
}

func TestParseLog(t *testing.T) {
	for line, want := range logLines {
		var got LogMatches
		if parseLog(line+"\r\n", &got); got != want {
			t.Errorf("%s: %+v", line, got)
		}
	}
}

const statsHeading = "# pxname,svname,qcur,qmax,scur,smax,slim,\n"

var statusPages = map[string]statusReading{
	"ServerMPM: prefork\r\nBusyWorkers: 3\r\nScoreboard: KW_C..S\r\n":                      {program: Apache, slots: host.Known(7), busy: host.Known(3)},
	"ServerMPM: event\nConnsTotal: 9\nScoreboard: W_\n":                                    {program: Apache, slots: host.Known(2), busy: host.Known(1), async: true},
	"Active connections: 1 \nserver accepts handled requests\n 90 70 500 \nReading: 0 Wri": {program: Nginx, dropped: host.Known(20)},

	"process manager:  static\nlisten queue len: 0\nidle processes:  0\ntotal processes:  5\n":                 {program: PHPFPM, slots: host.Known(5), busy: host.Known(5), full: true},
	"process manager: static\nlisten queue: 0\nlisten queue len: 511\nidle processes: 0\ntotal processes: 5\n": {program: PHPFPM, slots: host.Known(5), busy: host.Known(5)},
	"process manager: dynamic\nidle processes: 0\ntotal processes: 3\nmax children reached: 0\n":               {program: PHPFPM, busy: host.Known(3)},
	`{"pool":"www","idle processes":1,"total processes":3,"max active processes":8,"max children reached":2}`:  {program: PHPFPM, slots: host.Known(8), busy: host.Known(2)},

	statsHeading + "web,FRONTEND,,,20,20,20\napp,one,0,0,8,8,8\napp,BACKEND,12,12,20,20,2\n": {program: HAProxy, full: true, maxconn: Maxconn{ScopeServer, "app/one", 8, 12}},
	statsHeading + "web,FRONTEND,,,8,8,8\napp,one,0,0,8,8,8\napp,BACKEND,0,12,8,8,1\n":       {program: HAProxy, full: true, maxconn: Maxconn{ScopeFrontend, "web", 8, 0}},
	statsHeading + "stats,FRONTEND,,,1,1,1\napp,one,0,0,8,8,\nshort\n":                       {program: HAProxy},

	"server accepts handled requests\n 1 2 3\n": {},
	"<html>Scoreboard Key:</html>":              {},
	"":                                          {},
}

func TestParseStatus(t *testing.T) {
	for text, want := range statusPages {
		if got, err := parseStatus(text); got != want || (err != nil) != (want == statusReading{}) {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
}

func TestHAProxysLimitsAreInherited(t *testing.T) {
	limits := parseHAProxyLimits(`
global
	maxconn 100 # maxconn 1
defaults
	maxconn 50
	default-server maxconn 7
frontend plain
	bind :80,unix@/run/plain.sock
frontend large
	bind *:81
	bind 10.0.0.1:82 ssl maxconn 9
	maxconn 500
backend app
	server a 10.0.0.2:80 check
	server b 10.0.0.3:80 maxconn 0
	server c 10.0.0.4:80 maxconn "${LIMIT}"
defaults
listen last
	server d 10.0.0.5:80
	server-template e 3 10.0.0.6:80 maxconn 4
`)
	for address, want := range map[string]Maxconn{
		"10.0.0.1:80": {ScopeFrontend, "plain", 50, 0}, "10.0.0.1:81": {ScopeGlobal, "", 100, 0}, "10.0.0.1:82": {ScopeBind, "large", 9, 0},
	} {
		if got := maxconnAt(limits, host.Endpoint{Address: netip.MustParseAddrPort(address)}, false); got != want {
			t.Errorf("the frontend at %s has %+v, want %+v", address, got, want)
		}
	}
	for last, want := range map[byte]int64{2: 7, 3: 0, 4: 0, 5: 0, 6: 4} {
		if got := maxconnAt(limits, host.Endpoint{Address: netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, 0, last}), 80)}, true); got.Limit != want {
			t.Errorf("server %d has %+v, want %d", last, got, want)
		}
	}
}

func TestPHPPoolsAreReadThroughIncludes(t *testing.T) {
	files := map[string][]string{
		"main":          {"[global]\r\ninclude = pool.d/*.conf\r\ninclude=main"},
		"pool.d/*.conf": {"[www]\nlisten = '/run/$pool.sock' ; here\n;pm.max_children = 1\npm.max_children=5", "[api]\nlisten = 9000\npm.max_children = ${N}", "[www]\npm.max_children = 8"},
	}
	pools := parsePHPPools("main", func(pattern string) []string { return files[pattern] })
	if want := []phpPool{{"www", "/run/www.sock", host.Known(8)}, {"api", "9000", host.Value{}}}; !slices.Equal(pools, want) {
		t.Errorf("got %+v, want %+v", pools, want)
	}
}

func TestParseUpstreams(t *testing.T) {
	got := parseUpstreams(`upstream a { server 127.0.0.1:81 weight=2; server unix:/a.sock; } # server 127.0.0.1:1;
		server { listen 127.0.0.1:2; proxy_pass http://[::1]:82/x; proxy_pass http://unix:/b.sock:/x; proxy_pass http://a; fastcgi_pass localhost:83; }
		server one ipv4@127.0.0.1:84 check
		server two /c.sock`)
	if want := []string{"127.0.0.1:81", "/a.sock", "[::1]:82", "/b.sock", "localhost:83", "127.0.0.1:84", "/c.sock"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzParsers(f *testing.F) {
	for text := range logLines {
		f.Add(text)
	}
	for text := range statusPages {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var matches LogMatches
		parseLog(text, &matches)
		parseHAProxyLimits(text)
		parsePHPPools("main", func(string) []string { return []string{text} })
		host.ParseSockets(text).Connections()
		if p, _ := parseStatus(text); p.busy.N < 0 || p.slots.Below(p.busy.N) || p.dropped.N < 0 || matches.WorkerConnections < 0 {
			t.Errorf("%+v, %+v", p, matches)
		}
	})
}

func TestASeriesStaysSmallAndCoversTheWholeTime(t *testing.T) {
	const length = 6 * time.Hour
	var s series
	for at := time.Duration(0); at < length; at += localIntervals.queue(at) {
		if s.add(Snapshot{At: at}); len(s.snapshots) > maxSnapshots {
			t.Fatalf("%d snapshots after %s", len(s.snapshots), at)
		}
	}
	last := time.Duration(0)
	for _, snapshot := range append(s.snapshots, Snapshot{At: length}) {
		if snapshot.At-last > length/20 {
			t.Errorf("nothing from %s to %s", last, snapshot.At)
		}
		last = snapshot.At
	}
}
