package matrix

import (
	"path/filepath"
	"testing"
	"time"
)

func TestAReplayNeedsOnlyConcurrency(t *testing.T) {
	plan := mustLoad(t, `
base_url = "http://h/app"
target "a" {
  replay { file = "log" }
}
target "b" {
  url = "https://other/v2"
  replay {
    file    = "log"
    speed   = 10
    methods = ["post", "GET", "POST"]
  }
}
matrix "m" {
  concurrency = 5
  deadline    = cell.target == "b" && cell.requests == null ? "1h" : null
  load {}
  load { requests = 10 }
}`, Options{}, "log", "")
	cells, log := cellsOf(plan), filepath.Join(filepath.Dir(plan.File), "log")
	wantEqual(t, []string{"a, 5 connections", "a, 10 requests, 5 connections", "b, 5 connections", "b, 10 requests, 5 connections"}, namesOf(plan))
	wantEqual(t, &Target{URLs: []string{"http://h/app/"}, Method: "GET", Replay: &Replay{log, 1, []string{"GET", "HEAD"}}}, cells[0].Target)
	wantEqual(t, &Target{URLs: []string{"https://other/v2/"}, Method: "GET", Replay: &Replay{log, 10, []string{"POST", "GET"}}}, cells[2].Target)
	wantEqual(t, []time.Duration{0, 0, time.Hour}, []time.Duration{cells[0].Deadline, cells[1].Deadline, cells[2].Deadline})
	wantEqual(t, nil, plan.Inputs)
	whole, err := plan.Filter([]string{"requests=", "duration="})
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, []string{"a, 5 connections", "b, 5 connections"}, namesOf(whole))
}
