//go:build linux

package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

const (
	// allKnownChanges is the name that chooses every row.
	allKnownChanges = "against"
	// oldSteps take about 0.4 ms, which is long against a request's HTTP overhead.
	oldSteps = 200_000
)

// knownChange is one row of the scenario against: two servers whose true difference is known.
type knownChange struct {
	name, title            string
	truthPct, thresholdPct float64
	budget                 time.Duration
	nginx, gzip, defers    bool
}

var knownChanges = []knownChange{
	{name: "against-13", title: "More work", truthPct: -13, thresholdPct: 5, budget: 30 * time.Second},
	{name: "against-same", title: "One nginx configuration twice", thresholdPct: 5, budget: 30 * time.Second, nginx: true},
	{name: "against-gzip", title: "The same with gzip", thresholdPct: 5, budget: 30 * time.Second, nginx: true, gzip: true},
	{name: "against-3", title: "A little more work, --threshold 2", truthPct: -3, thresholdPct: 2, budget: 2 * time.Minute},
	{name: "against-deferred", title: "More work, half of it put off", truthPct: -13, thresholdPct: 5, budget: time.Minute, defers: true},
}

const againstMatrix = `
base_url = "http://127.0.0.1:${server.port}"
target "page" { headers = { Accept-Encoding = "gzip" } }
matrix "m" {
  server      = "s"
  duration    = "1s"
  concurrency = 4
}
`

const workServerBlock = `
variable "steps" { default = 0 }
variable "defer" { default = false }
server "s" {
  command = ["taskset", "-c", "%d", %q, %q, "-port=${server.port}", "-steps=${var.steps}", "-defer=${var.defer}"]
}
`

const nginxServerBlock = `
variable "level" { default = 6 }
server "s" {
  command = ["taskset", "-c", "%d", %q, "-p", server.dir, "-e", "error.log", "-c", "nginx.conf"]
  files = {
    "www/page"   = join("", formatlist("<li>Item %%d</li>\n", range(2000)))
    "nginx.conf" = <<-EOT
      daemon off;
      pid nginx.pid;
      events {}
      http {
        access_log off;
        keepalive_requests 1000000;
        client_body_temp_path body;
        fastcgi_temp_path fastcgi;
        proxy_temp_path proxy;
        scgi_temp_path scgi;
        uwsgi_temp_path uwsgi;
        default_type text/html;
        gzip %s;
        gzip_comp_level ${var.level};
        server {
          listen 127.0.0.1:${server.port};
          root www;
        }
      }
    EOT
  }
}
`

// answer is what one try said of rps. An open end of the interval is infinite.
type answer struct {
	verdict         matrix.Verdict
	lowPct, highPct float64
	took            time.Duration
}

// runAgainst tries the chosen rows in turn, and returns their table as Markdown.
func (h *harness) runAgainst(chosen []string, progress io.Writer) (text string, failed bool) {
	rows := slices.DeleteFunc(slices.Clone(knownChanges), func(k knownChange) bool {
		return !slices.Contains(chosen, allKnownChanges) && !slices.Contains(chosen, k.name)
	})
	if len(rows) == 0 || h.ctx.Err() != nil || !slices.ContainsFunc(h.clients, func(c client) bool { return c.name == subject }) {
		return "", false
	}
	text = measuredOn() + "\nEach try is one `run --against` of one cell: 1 s at 4 connections. Both servers share one core,\nand the client has another.\n"
	var overhead float64
	if slices.ContainsFunc(rows, func(k knownChange) bool { return !k.nginx }) {
		if _, err := runTrial(func(t *trial) figures { overhead = h.measureOverhead(t); return nil }); err != nil {
			return fmt.Sprintf("- The server's overhead could not be measured: %s\n", human.OneLine(err.Error())), true
		}
		text += fmt.Sprintf("HTTP takes %.1f%% of the computing server's time, which the true changes allow for.\n", 100*overhead)
	}
	answers, notes := map[string][]answer{}, ""
	for try := 1; try <= h.tries; try++ {
		for _, k := range rows {
			var a answer
			_, err := runTrial(func(t *trial) figures { a = h.tryAgainst(t, k, overhead); return nil })
			switch {
			case h.ctx.Err() != nil:
			case err != nil:
				notes += fmt.Sprintf("- %s: try %d is left out: %s\n", k.title, try, human.OneLine(err.Error()))
				fmt.Fprintf(progress, "%s %d/%d: %v\n", k.name, try, h.tries, err)
			default:
				answers[k.name] = append(answers[k.name], a)
				fmt.Fprintf(progress, "%s %d/%d (%.0f s): %s, %+.1f%% to %+.1f%%\n", k.name, try, h.tries, a.took.Seconds(), a.verdict, a.lowPct, a.highPct)
			}
		}
	}
	lines := [][]string{{"Change", "Verdicts", "True rps", "Budget", "Median ±", "Widest ±", "Median time", "Longest time", "Held the truth"}}
	for _, k := range rows {
		if len(answers[k.name]) > 0 {
			lines = append(lines, k.summary(answers[k.name]))
		}
	}
	return text + "\n" + table(lines, 2) + notes, notes != ""
}

func (k knownChange) summary(answers []answer) []string {
	var halfWidths, seconds []float64
	var verdicts []string
	counts, held := map[matrix.Verdict]int{}, 0
	for _, a := range answers {
		halfWidths, seconds = append(halfWidths, (a.highPct-a.lowPct)/2), append(seconds, a.took.Seconds())
		if counts[a.verdict]++; a.lowPct <= k.truthPct && k.truthPct <= a.highPct {
			held++
		}
	}
	for _, verdict := range []matrix.Verdict{matrix.VerdictWorse, matrix.VerdictSame, matrix.VerdictBetter, matrix.VerdictUnsure} {
		if counts[verdict] > 0 {
			verdicts = append(verdicts, fmt.Sprintf("%d %s", counts[verdict], verdict))
		}
	}
	width := func(pct float64) string {
		if math.IsInf(pct, 1) {
			return "open"
		}
		return fmt.Sprintf("%.1f%%", pct)
	}
	return []string{
		k.title, strings.Join(verdicts, ", "), fmt.Sprintf("%g%%", k.truthPct), fmt.Sprintf("%.0f s", k.budget.Seconds()),
		width(median(halfWidths)), width(slices.Max(halfWidths)),
		fmt.Sprintf("%.0f s", median(seconds)), fmt.Sprintf("%.0f s", slices.Max(seconds)), fmt.Sprintf("%d of %d", held, len(answers)),
	}
}

// stepsFor returns the steps at which rps differs by changePct from that at oldSteps.
// The overhead is the share of the old server's time that no step accounts for.
func stepsFor(changePct, overhead float64) int {
	return int(math.Round(oldSteps * (1/(1+changePct/100) - overhead) / (1 - overhead)))
}

// measureOverhead divides the CPU time of a request with no steps by that of one with oldSteps.
func (h *harness) measureOverhead(t *trial) float64 {
	cpu := func(steps int) float64 {
		command, _ := h.againstCommand(t, knownChange{})
		rows, err := readCSV(h.execute(t, gracePeriod, append(command, "--var", fmt.Sprint("steps=", steps), "--format", "csv")...).stdout)
		testbed.Must(t, err)
		microseconds, err := strconv.ParseFloat(rows[0][string(matrix.MetricServerCPU)], 64)
		testbed.Must(t, err)
		return microseconds
	}
	return median([]float64{cpu(0) / cpu(oldSteps), cpu(0) / cpu(oldSteps), cpu(0) / cpu(oldSteps)})
}

// againstCommand returns the start of a run of one server's matrix file, and the run's folder.
func (h *harness) againstCommand(t *trial, k knownChange) (command []string, folder string) {
	binary, err := filepath.Abs(h.binary)
	testbed.Must(t, err)
	self, err := os.Executable()
	testbed.Must(t, err)
	server := fmt.Sprintf(workServerBlock, h.serverCore, self, workServerCommand)
	if k.nginx {
		gzip := "off"
		if k.gzip {
			gzip = "on"
		}
		server = fmt.Sprintf(nginxServerBlock, h.serverCore, testbed.Need(t, "nginx"), gzip)
	}
	dir := testbed.Dir(t)
	file, folder := filepath.Join(dir, "bench.hcl"), filepath.Join(dir, "run")
	testbed.Must(t, os.WriteFile(file, []byte(againstMatrix+server), 0o644))
	return []string{binary, "run", file, "--out", folder}, folder
}

func (h *harness) tryAgainst(t *trial, k knownChange, overhead float64) answer {
	command, folder := h.againstCommand(t, k)
	sides := []string{"--against", "level=6"}
	if !k.nginx {
		sides = []string{
			"--var", fmt.Sprint("steps=", stepsFor(k.truthPct, overhead)), "--var", fmt.Sprint("defer=", k.defers),
			"--against", fmt.Sprint("steps=", oldSteps), "--against", "defer=false",
		}
	}
	threshold := fmt.Sprint("--threshold=", k.thresholdPct)
	// Exit status 1 says that something got worse.
	run := h.executeUpTo(t, 1, k.budget+gracePeriod, slices.Concat(command, sides, []string{threshold, "--budget", k.budget.String()})...)
	diff := h.executeUpTo(t, 1, gracePeriod, command[0], "diff", folder, "--by", matrix.SideAxis, threshold, "--format", "csv")
	a, err := parseAnswer(diff.stdout)
	testbed.Must(t, err)
	a.took = run.wall
	return a
}

// parseAnswer reads the cell's change of rps from a diff in CSV.
func parseAnswer(diff string) (answer, error) {
	rows, err := readCSV(diff)
	if err != nil {
		return answer{}, err
	}
	if slices.ContainsFunc(rows, func(row map[string]string) bool { return row["metric"] == "status" }) {
		return answer{}, fmt.Errorf("a side is not ok: %s", diff)
	}
	for _, row := range rows {
		end := func(column string, sign int) float64 {
			if pct, err := strconv.ParseFloat(row[column], 64); err == nil {
				return pct
			}
			return math.Inf(sign)
		}
		if row["metric"] == string(matrix.MetricRPS) && row["matrix"] != "*" {
			return answer{verdict: matrix.Verdict(row["verdict"]), lowPct: end("low_pct", -1), highPct: end("high_pct", 1)}, nil
		}
	}
	return answer{}, fmt.Errorf("the diff has no row for rps: %s", diff)
}
