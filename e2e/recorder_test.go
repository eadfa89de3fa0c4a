package e2e

import (
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// recorder is a server that notes when each request came, and can hold one path back.
type recorder struct {
	URL         string
	connections atomic.Int64

	mutex   sync.Mutex
	visits  []visit
	stalled string
}

type visit struct {
	path string
	at   time.Time
}

// startRecorder answers with an empty 200 if there is no reply. n counts the path's requests from 1.
func startRecorder(t *testing.T, reply func(w http.ResponseWriter, r *http.Request, n int)) *recorder {
	t.Helper()
	rec, counts := &recorder{}, map[string]int{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rec.mutex.Lock()
		rec.visits = append(rec.visits, visit{r.URL.Path, time.Now()})
		counts[r.URL.Path]++
		n, stalled := counts[r.URL.Path], rec.stalled != "" && rec.stalled == r.URL.Path
		rec.mutex.Unlock()
		if stalled {
			<-r.Context().Done()
		} else if reply != nil {
			reply(w, r, n)
		}
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			rec.connections.Add(1)
		}
	}
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	rec.URL = server.URL
	return rec
}

// stall leaves the requests for a path unanswered until their client goes. "" stalls none.
func (r *recorder) stall(path string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.stalled = path
}

func (r *recorder) log() []visit {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.visits)
}

func (r *recorder) count(path string) int {
	return len(slices.DeleteFunc(r.log(), func(v visit) bool { return v.path != path }))
}

// order lists the paths as they came, each run of one path once.
func (r *recorder) order() []string {
	var paths []string
	for _, v := range r.log() {
		paths = append(paths, v.path)
	}
	return slices.Compact(paths)
}

// wantCounts checks the requests for every path that had any.
func (r *recorder) wantCounts(t *testing.T, want map[string]int) {
	t.Helper()
	got := map[string]int{}
	for _, v := range r.log() {
		got[v.path]++
	}
	if !maps.Equal(got, want) {
		t.Errorf("the server saw %v, want %v", got, want)
	}
}

// benchWorkspace has a bench.hcl that measures the given server.
func benchWorkspace(t *testing.T, baseURL, text string) workspace {
	t.Helper()
	return newWorkspace(t, files{"bench.hcl": "base_url = " + strconv.Quote(baseURL) + "\n" + text})
}

// measure runs bench.hcl into the folder "out", and returns its results.csv.
func (w workspace) measure(status int, flags ...string) []row {
	w.t.Helper()
	w.run(append([]string{"run", "bench.hcl", "--out", "out"}, flags...)...).wantStatus(status)
	return w.results("out")
}
