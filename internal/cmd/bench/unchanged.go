//go:build linux

package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

const unchangedMatrix = `
target "small" { size = "1.5kB" }
target "medium" { size = "140kB" }
matrix "m" {
  requests    = 2000
  concurrency = [1, 10, 50]
  keepalive   = [false, true]
  cooldown    = "50ms"
  repeats     = 5
}
`

// unchangedScenario counts the false alarms of diff on a real server. It
// measures one nginx several times, and compares every pair of those runs.
func unchangedScenario() scenario {
	const runs = 10
	return scenario{
		name: "unchanged", title: fmt.Sprintf("An unchanged nginx, %d pairs of runs", runs*(runs-1)/2),
		clients: []string{subject}, long: true, metrics: []metric{falseAlarms, saturatedCells},
		measure: func(t *trial, h *harness, c client) figures {
			url, dir, total := startNginx(t, false).URL, testbed.Dir(t), figures{}
			var folders []string
			for run := range runs {
				folder := filepath.Join(dir, fmt.Sprint(run))
				used := h.execute(t, requestsTimeout, slices.Concat([]string{c.path}, runArguments(t, []byte(unchangedMatrix)), []string{"--base-url", url, "--out", folder})...)
				rows, err := readCSV(used.stdout)
				testbed.Must(t, err)
				for _, row := range rows {
					if slices.Contains(strings.Fields(row["cause"]), string(matrix.CauseClientCPU)) {
						total[saturatedCells]++
					}
				}
				for _, earlier := range folders {
					diff := exec.CommandContext(h.ctx, c.path, "diff", earlier, folder)
					if err := diff.Run(); diff.ProcessState.ExitCode() == 1 {
						total[falseAlarms]++
					} else {
						testbed.Must(t, err)
					}
				}
				folders = append(folders, folder)
			}
			return total
		},
	}
}
