package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"benchmatrix/internal/load"
	"benchmatrix/internal/sender"
	"benchmatrix/internal/testbed"
)

// rawCall sends a request as it is, and returns the response.
func rawCall(t *testing.T, m *member, req request) (resp response) {
	t.Helper()
	data, err := encode(&req)
	testbed.Must(t, err)
	reply, err := m.conn.Request(m.subject, data, time.Minute)
	testbed.Must(t, err)
	testbed.Must(t, decode(reply.Data, &resp))
	return resp
}

func TestAJobRunsOnceAndExpires(t *testing.T) {
	t.Parallel()
	server := startCounter(t)
	m := startFleet(t, 1, sender.Caps{}).current()[0]
	data, err := encodeJob(get(server.URL, 5, 1))
	testbed.Must(t, err)
	req := request{Op: opPrepare, Run: m.run, JobID: 1, Chunk: data}
	in := func(d time.Duration) request {
		req.Expires = m.toWorker(time.Now().Add(d))
		return req
	}
	if late, lasting := rawCall(t, m, in(-time.Second)), rawCall(t, m, in(time.Hour)); !late.Expired || !lasting.Expired {
		t.Errorf("an expired job got %+v, and one that is good for an hour %+v", late, lasting)
	}
	stranger := in(lease)
	if stranger.Run = "another"; !rawCall(t, m, stranger).Expired {
		t.Error("the worker took the job of a run that has not claimed it")
	}
	for attempt := range 2 {
		if resp := rawCall(t, m, in(lease)); resp.Expired != (attempt > 0) {
			t.Errorf("delivery %d of a job got %+v", attempt+1, resp)
		}
		s := &dispatch{parts: []part{{jobID: 1}}}
		testbed.Must(t, s.follow(t.Context(), m, time.Now(), &s.parts[0]))
	}
	server.want(t, 5)
}

func TestHeartbeatsEndAJobWhoseCancellationWasLost(t *testing.T) {
	t.Parallel()
	m := startFleet(t, 1, sender.Caps{}).current()[0]
	job := get(startCounter(t).URL, 600, 1)
	job.Rate = 10
	s, err := prepare(t, m, job)
	testbed.Must(t, err)
	s.watch.Progress = func(load.Progress) { m.endJobs() }
	if err := s.follow(t.Context(), m, time.Now(), &s.parts[0]); !errors.Is(err, sender.ErrWorkerLost) {
		t.Errorf("the job ended with %v", err)
	}
}

func TestJobsLargerThanMaxPayload(t *testing.T) {
	t.Parallel()
	f := startFleet(t, 1, sender.Caps{})
	if limit := f.conn.MaxPayload(); limit != 1<<20 {
		t.Fatalf("max_payload is %d", limit)
	}
	// Random bytes cannot be compressed.
	random, body := rand.NewChaCha8([32]byte{}), make([]byte, 5_000_000)
	_, _ = random.Read(body)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got, _ := io.ReadAll(r.Body); r.Method == http.MethodPost && !slices.Equal(got, body) {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer server.Close()
	upload, urls := get(server.URL, 2, 1), get(server.URL, 2, 1)
	upload.Target.Method, upload.Target.Body = http.MethodPost, body
	for range 100_000 {
		urls.Target.URLs = append(urls.Target.URLs, fmt.Sprintf("%s/%x", server.URL, random.Uint64()))
	}
	for _, job := range []load.Job{upload, urls} {
		result, err := f.Send(t.Context(), job, load.Watch{})
		if err != nil || result.Sample.OK != 2 {
			t.Errorf("%d good replies, and the error %v", result.Sample.OK, err)
		}
	}
}

func TestAWorkerWaitsForItsStart(t *testing.T) {
	t.Parallel()
	server, f := startCounter(t), startFleet(t, 1, sender.Caps{})
	m := f.current()[0]
	s, err := prepare(t, m, get(server.URL, 1, 1))
	testbed.Must(t, err)
	at := time.Now().Add(500 * time.Millisecond)
	uncertainty := m.roundTrip()
	testbed.Must(t, s.follow(t.Context(), m, at, &s.parts[0]))
	if early := time.Until(at); early > uncertainty {
		t.Errorf("the job ended %v before its start", early)
	}
	server.want(t, 1)
}

// BenchmarkCoordination is the time that a cell takes beyond its load: one look
// at the limits, and a job of one request for each of 50 workers.
func BenchmarkCoordination(b *testing.B) {
	const workers = 50
	server, f := startCounter(b), startFleet(b, workers, sender.Caps{})
	for b.Loop() {
		_, err := f.Inspect(context.Background(), server.Listener.Addr().String(), workers)
		testbed.Must(b, err)
		_, err = f.Send(context.Background(), get(server.URL, workers, workers), load.Watch{})
		testbed.Must(b, err)
	}
	server.want(b, int64(b.N*workers))
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/cell")
}

// BenchmarkStartSpread is the time between the first requests of three workers, by the server's clock.
func BenchmarkStartSpread(b *testing.B) {
	const workers = 3
	arrivals := make(chan time.Time, workers)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrivals <- time.Now() }))
	defer server.Close()
	f := startFleet(b, workers, sender.Caps{})
	var spreads []float64
	for b.Loop() {
		_, err := f.Send(context.Background(), get(server.URL, workers, workers), load.Watch{})
		testbed.Must(b, err)
		times := []time.Time{<-arrivals, <-arrivals, <-arrivals}
		slices.SortFunc(times, time.Time.Compare)
		spreads = append(spreads, times[2].Sub(times[0]).Seconds()*1000)
	}
	slices.Sort(spreads)
	b.ReportMetric(spreads[len(spreads)/2], "median-ms")
	b.ReportMetric(spreads[len(spreads)-1], "worst-ms")
}
