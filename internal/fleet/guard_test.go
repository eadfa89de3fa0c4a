package fleet

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/load"
	"benchmatrix/internal/sender"
	"benchmatrix/internal/testbed"
)

func TestAllowed(t *testing.T) {
	for _, c := range []struct {
		allow, address string
		want           bool
	}{
		{"10.0.0.0/24", "10.0.0.255", true},
		{"10.0.0.0/24", "10.0.1.0", false},
		{"10.0.0.0/24", "::ffff:10.0.0.1", true},
		{" ::ffff:10.0.0.1 ", "10.0.0.1", true},
		{"::ffff:10.0.0.0/120", "10.0.0.9", true},
		{"::/0", "::ffff:10.0.0.1", false},
		{"0.0.0.0/0", "0.0.0.0", false},
		{"::/0", "::", false},
		{"fe80::/10", "fe80::1%eth0", true},
	} {
		allowed, err := ParseAllowed([]string{c.allow})
		testbed.Must(t, err)
		if got := allowed.contains(netip.MustParseAddr(c.address)); got != c.want {
			t.Errorf("--allow %s has %s: %t, want %t", c.allow, c.address, got, c.want)
		}
	}
}

func TestAWorkerIgnoresTheAddressesOfAJob(t *testing.T) {
	t.Parallel()
	named, other := startCounter(t), startCounter(t)
	job := get(named.URL, 3, 1)
	job.Target.Addresses = map[string]string{named.Listener.Addr().String(): other.Listener.Addr().String()}
	_, err := startFleet(t, 1, sender.Caps{}).Send(t.Context(), job, load.Watch{})
	testbed.Must(t, err)
	named.want(t, 3)
	other.want(t, 0)
}

// A run checks all this beforehand, but the worker must not rely on that.
func TestAWorkerChecksEachJobItself(t *testing.T) {
	t.Parallel()
	server := startCounter(t)
	outside := strings.Replace(server.URL, "127.0.0.1", "127.0.0.2", 1)
	m := startFleet(t, 1, sender.Caps{Connections: 4, Rate: 100, Duration: time.Minute}).current()[0]
	for _, c := range []struct {
		change func(*load.Job)
		want   string
	}{
		{func(j *load.Job) { j.Target.URLs = append(j.Target.URLs, outside) }, "127.0.0.2 is outside"},
		{func(j *load.Job) { j.Target.Assets = []string{outside} }, "127.0.0.2 is outside"},
		{func(j *load.Job) { j.Target.Proxy = outside }, "127.0.0.2 is outside"},
		{func(j *load.Job) { j.Target.ConnectTo = outside[len("http://"):] }, "127.0.0.2 is outside"},
		{func(j *load.Job) { j.Target.ConnectTo = "unix:" + t.TempDir() + "/s" }, "no Unix socket"},
		{func(j *load.Job) { j.Concurrency = 5 }, "--max-connections"},
		{func(j *load.Job) { j.Rate = 101 }, "--max-rate"},
		{func(j *load.Job) { j.Rate = 0 }, "--max-rate"},
		{func(j *load.Job) { j.Rate, j.Think = 0, time.Millisecond }, "--max-rate"},
		{func(j *load.Job) { j.Target.Assets = []string{server.URL} }, "--max-rate"},
		{func(j *load.Job) { j.Rate, j.Part.Count = 1000, 10 }, "more parts than users"},
		{func(j *load.Job) { j.Requests, j.Duration = 0, 61*time.Second }, "--max-duration"},
		{func(j *load.Job) { j.Requests = 6100 }, "--max-duration"},
	} {
		job := get(server.URL, 10, 1)
		if job.Rate = 100; strings.Contains(c.want, "outside") {
			job.Rate = 1
		}
		c.change(&job)
		_, err := prepare(t, m, job)
		wantError(t, err, c.want)
	}
	server.want(t, 0)
}

func TestHubURLsKeepTheirPasswords(t *testing.T) {
	for url, want := range map[string]string{
		"nats://ann:hush@a:1, tls://hush@b": "a:1, b",
		"ann:hush@a:1,b:2":                  "a:1, b:2",
		"nats://hush/hush@a:1":              "",
		"nats://hush,hush@a:1":              "",
		"nats://ann:12#hush@a:1":            "",
		"nats://ann:hush%zz@a:1":            "",
		"http://ann:hush@a:1":               "",
	} {
		hub := Hub{URL: url}
		if _, err := hub.urls(); hub.String() != want || (err != nil) != (want == "") || err != nil && strings.Contains(err.Error(), "hush") {
			t.Errorf("%s is shown as %q with the error %v, want %q", url, hub, err, want)
		}
	}
}
