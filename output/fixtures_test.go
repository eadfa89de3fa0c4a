package output_test

import (
	"fmt"
	"math"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// fullPairs are the concurrency levels of examples/full.hcl, each with its requests.
var fullPairs = [][]int{
	{10, 10, 100, 1000, 5000, 10000, 100000}, {150, 150, 500, 1500, 5000}, {250, 250, 500, 2500, 5000},
	{500, 500, 1000, 5000}, {1000, 1000, 10000}, {2000, 2000, 20000}, {5000, 5000, 50000}, {10000, 100000},
	{300, 300}, {1010, 1010}, {1024, 1024}, {1025, 1025}, {1250, 1250}, {1500, 1500},
}

func identity(target string, requests, concurrency int) matrix.Identity {
	return matrix.Identity{
		Matrix: "full", Target: target, Requests: int64(requests), Concurrency: concurrency, Protocol: matrix.HTTP11,
	}
}

// measured is a healthy row whose figures agree with each other.
func measured(id matrix.Identity, rps float64, size int64) matrix.Row {
	sent := id.Requests
	if sent == 0 {
		sent = int64(rps * id.Duration.Seconds())
	}
	// Eighths are exact in binary, so the golden files are the same on any CPU.
	mean := math.Ceil(float64(max(id.Concurrency, 1))/rps*8000) / 8
	zero, count, figure := matrix.Known[int64](0), matrix.Known[int64], matrix.Known[float64]
	percentiles := make([]time.Duration, 101)
	for p := range percentiles {
		percentiles[p] = time.Duration(mean*1e6) * time.Duration(50+p) / 100
	}
	spread := func(share int64) matrix.Spread {
		part := func(d time.Duration) time.Duration { return time.Duration(int64(d) * share / 100) }
		return matrix.Spread{
			Count: sent, Min: part(percentiles[0]), Mean: part(percentiles[50]), SD: part(percentiles[50] / 4),
			Median: part(percentiles[50]), Max: part(percentiles[100]),
		}
	}
	ms := func(p int) matrix.Measured[float64] { return figure(float64(percentiles[p]) / 1e6) }
	return matrix.Row{
		Identity: id,
		Outcome: matrix.Outcome{
			Status: matrix.StatusOK, Repeats: count(1), Sent: count(sent), OK: count(sent),
			BadStatus: zero, BadBody: zero, Timeouts: zero, ConnErrors: zero, Retries: zero,
			Connections: count(sent), Bytes: count(sent * size), InFlight: figure(float64(id.Concurrency) * 0.875),
			ElapsedS: figure(float64(sent) / rps), RPS: figure(rps), MBPerS: figure(rps * float64(size) / 1e6),
			MeanMS: ms(50), SDMS: figure(mean / 4), MinMS: ms(0), P50MS: ms(50), P90MS: ms(90), P95MS: ms(95),
			P99MS: ms(99), P999MS: ms(100), MaxMS: ms(100), ConnectMS: figure(mean / 4), WaitMS: figure(mean / 2),
			ClientCPUPct: figure(43.5), RPSRuns: []float64{rps},
		},
		Detail: &matrix.Detail{
			Connect: spread(25), Processing: spread(75), Waiting: spread(50), Total: spread(100),
			Percentiles: percentiles, StatusCodes: []matrix.StatusCount{{Code: 200, Count: sent}},
		},
	}
}

func failed(row matrix.Row, timeouts int64) matrix.Row {
	row.Status, row.Causes = matrix.StatusFailed, []matrix.Cause{matrix.CauseServerWorkers, matrix.CauseListenOverflow}
	row.Timeouts, row.OK.Value = matrix.Known(timeouts), row.Sent.Value-timeouts
	row.Bytes.Value = row.Bytes.Value / row.Sent.Value * row.OK.Value
	row.Note = fmt.Sprintf("%s of %s requests timed out waiting for a reply. All 150 workers were busy: raise MaxRequestWorkers.",
		human.Count(timeouts), human.Count(row.Sent.Value))
	row.Detail.StatusCodes[0].Count = row.OK.Value
	row.Detail.Errors = []matrix.ErrorCount{{What: "timed out waiting for a reply", Count: timeouts}}
	return row
}

func skipped(id matrix.Identity) matrix.Row {
	return matrix.Row{Identity: id, Outcome: matrix.Outcome{
		Status: matrix.StatusSkipped, Causes: []matrix.Cause{matrix.CauseClientNofile},
		Note: fmt.Sprintf(`needs %s open files, and the hard limit is 2,048. Raise it: "nofile" in `+
			`/etc/security/limits.conf, or LimitNOFILE= in the systemd unit.`, human.Count(id.Concurrency+32)),
	}}
}

// fullResult has the 90 cells of examples/full.hcl, with trouble at the top.
func fullResult() *matrix.Result {
	result := &matrix.Result{Run: &matrix.RunInfo{
		ToolVersion: "1.0.0", Label: "prefork", File: "examples/full.hcl", GitCommit: "0dac335",
		Started: time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC), Finished: time.Date(2026, 3, 1, 2, 3, 41, 0, time.UTC),
		Machine:        matrix.Machine{Hostname: "bench", OS: "linux", Arch: "amd64", Kernel: "6.12.0", Cores: 2, MemoryBytes: 8e9},
		Limits:         map[string]string{"nofile": "2048"},
		KernelSettings: map[string]string{"net.ipv4.ip_local_port_range": "32768\t60999", "net.core.somaxconn": "4096"},
		Servers:        []matrix.ServerInfo{{Origin: "http://127.0.0.1:8080", Address: "127.0.0.1:8080", Software: "Apache/2.4"}},
		Warnings:       []string{"Cells of under 100 ms are too short to trust."},
	}}
	for i, target := range []string{"small", "medium", "large"} {
		for _, pair := range fullPairs {
			for _, requests := range pair[1:] {
				id := identity(target, requests, pair[0])
				rps := float64([]int{24000, 9000, 3100}[i]) * float64(requests) / float64(requests+20+pair[0]/2)
				row := measured(id, rps, []int64{1500, 140000, 670000}[i])
				switch {
				case pair[0] > 2000:
					row = skipped(id)
				case pair[0] == 2000 && i > 0:
					row = failed(row, int64(requests/17))
				case requests == 100000 && i == 0:
					row.Causes, row.Note = []matrix.Cause{matrix.CauseClientCPU}, "The client used 99% of its CPU."
				}
				result.Rows = append(result.Rows, row)
			}
		}
	}
	return result
}

// tuningResult has 96 cells with long names, three axes and repeats.
func tuningResult() *matrix.Result {
	result := &matrix.Result{Axes: []string{"max_request_workers", "mpm", "sendfile"}}
	for _, target := range []string{"product-listing-with-recommendations-v1", "product-listing-with-recommendations-v2"} {
		for n := range 48 {
			id := identity(target, 0, []int{20, 200, 2000}[n%3])
			id.Matrix, id.Duration, id.Keepalive = "tuning", 2*time.Minute, n/3%2 == 0
			id.Axes = []matrix.AxisValue{
				{Name: "max_request_workers", Value: []string{"50", "400"}[n/6%2]},
				{Name: "mpm", Value: []string{"prefork", "event"}[n/12%2]},
				{Name: "sendfile", Value: []string{"true", "false"}[n/24]},
			}
			rps := float64(98000 + 731*n)
			row := measured(id, rps, 1500)
			row.Repeats, row.RPSRuns = matrix.Known[int64](3), []float64{rps - 2000, rps, rps + 3000}
			if n%24 == 2 {
				row = failed(row, 123456)
			}
			result.Rows = append(result.Rows, row)
		}
	}
	return result
}

// mixedResult has one row of each sort, from the built-in server.
func mixedResult() *matrix.Result {
	search := measured(matrix.Identity{
		Matrix: "users", Target: "page", Duration: 10 * time.Second, Think: 4 * time.Second, Keepalive: true, Protocol: matrix.HTTP11,
	}, 310.5, 52000)
	search.Capacity, search.CapacityRuns = matrix.Known(1250.0), []float64{1250}
	bound := measured(identity("small", 10000, 10), 81234.5, 1500)
	bound.Causes = []matrix.Cause{matrix.CauseClientCPU}
	return &matrix.Result{
		Run: &matrix.RunInfo{
			Started: time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC),
			Servers: []matrix.ServerInfo{{Origin: "built-in", BuiltIn: true, Address: "127.0.0.1:40123"}},
		},
		Rows: []matrix.Row{
			bound, failed(measured(identity("small", 10000, 1000), 7777, 1500), 12), skipped(identity("small", 10000, 5000)),
			{Identity: identity("large", 10000, 10), Outcome: matrix.Outcome{Status: matrix.StatusPending}}, search,
		},
	}
}

// soakResult has windows of a minute, in which the rate sinks from 1,000 to 800
// and memory doubles, and a last one of 10 ms with a wild rate.
func soakResult(minutes int) *matrix.Result {
	id := identity("small", 0, 50)
	id.Matrix, id.Duration = "soak", time.Duration(minutes)*time.Minute
	row := measured(id, 900, 1500)
	window := func(minute int, length time.Duration, ok, memory int64) matrix.Interval {
		rps := float64(ok) / length.Seconds()
		return matrix.Interval{
			Repeat: 1, Start: time.Duration(minute) * time.Minute, Length: length,
			ServerMemory: matrix.Known(memory), ServerFiles: matrix.Known[int64](64),
			Outcome: matrix.Outcome{
				Sent: matrix.Known(ok), OK: matrix.Known(ok), Bytes: matrix.Known(ok * 1500), ElapsedS: matrix.Known(length.Seconds()),
				RPS: matrix.Known(rps), MBPerS: matrix.Known(rps * 1500 / 1e6), P50MS: matrix.Known(50.0), P99MS: matrix.Known(float64(80 + minute%7)),
			},
		}
	}
	for minute := range minutes {
		part := func(whole int) int64 { return int64(whole) * int64(minute) / int64(minutes-1) }
		row.Detail.Intervals = append(row.Detail.Intervals, window(minute, time.Minute, 60000-part(12000), 1e8+part(1e8)))
	}
	row.Detail.Intervals = append(row.Detail.Intervals, window(minutes, 10*time.Millisecond, 50, 2e8))
	return &matrix.Result{Rows: []matrix.Row{row}}
}

// csvOnly is what remains of a result in its results.csv.
func csvOnly(result *matrix.Result) *matrix.Result {
	result.Run = nil
	for i := range result.Rows {
		result.Rows[i].Detail = nil
	}
	return result
}

func fullForecast() *matrix.Forecast {
	forecast := &matrix.Forecast{
		Dropped: 4, Estimate: 151 * time.Second, Pauses: 26 * time.Second, BuiltIn: true, Warnings: []string{"A risk."},
	}
	for _, row := range fullResult().Rows[:30] {
		if row.Status != matrix.StatusSkipped {
			row = matrix.Row{Identity: row.Identity, Outcome: matrix.Outcome{Status: matrix.StatusPending}}
			forecast.Requests += row.Requests
		}
		forecast.Rows = append(forecast.Rows, row)
	}
	return forecast
}

// request is a part of a cell of ten seconds.
func request(name string, sent int64, ms float64) matrix.RequestOutcome {
	zero, count, figure := matrix.Known[int64](0), matrix.Known[int64], matrix.Known[float64]
	return matrix.RequestOutcome{Name: name, Outcome: matrix.Outcome{
		Sent: count(sent), OK: count(sent), BadStatus: zero, BadBody: zero, Timeouts: zero, ConnErrors: zero,
		Bytes: count(1500 * sent), RPS: figure(float64(sent) / 10), MBPerS: figure(float64(sent) * 150 / 1e6),
		MeanMS: figure(ms), SDMS: figure(ms / 4), MinMS: figure(ms / 2), P50MS: figure(ms), P90MS: figure(2 * ms),
		P95MS: figure(3 * ms), P99MS: figure(4 * ms), P999MS: figure(5 * ms), MaxMS: figure(6 * ms),
	}}
}

func once(r matrix.RequestOutcome) matrix.RequestOutcome {
	r.Once, r.RPS, r.MBPerS = true, matrix.Measured[float64]{}, matrix.Measured[float64]{}
	return r
}

// replayed is the replay of a whole log, which has neither requests nor a duration.
func replayed(concurrency int) matrix.Row {
	row := measured(matrix.Identity{
		Matrix: "log", Target: "monday", Duration: 10 * time.Second, Concurrency: concurrency, Keepalive: true, Protocol: matrix.HTTP11,
	}, 500, 1500)
	row.Duration, row.InFlight, row.ReplaySpeed = 0, matrix.Known(1.5), matrix.Known(1.0)
	row.Detail.Requests = []matrix.RequestOutcome{request("/", 3000, 0.5), request("/search/all_*", 800, 12), request("", 1200, 2)}
	return row
}

// trafficResult has steps, a mix that the client limited, a plain cell and a replay.
func trafficResult() *matrix.Result {
	cell := func(target string, rps float64, requests ...matrix.RequestOutcome) matrix.Row {
		row := measured(matrix.Identity{
			Matrix: "site", Target: target, Duration: 10 * time.Second, Concurrency: 16, Keepalive: true, Protocol: matrix.HTTP11,
		}, rps, 1500)
		row.Detail.Requests = requests
		return row
	}
	cart := request("cart", 20000, 6)
	cart.OK.Value, cart.Timeouts.Value, cart.RPS.Value = 19988, 12, 1998.8
	shop := failed(cell("shop", 2000, once(request("login", 16, 85)), request("item", 20000, 2), cart), 12)
	mix := cell("mix", 40000, request("home", 360000, 0.25), request("order", 40000, 1.5))
	mix.Causes = []matrix.Cause{matrix.CauseClientCPU}
	return &matrix.Result{Rows: []matrix.Row{shop, mix, cell("plain", 9000), replayed(16)}}
}
