package exec

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/accesslog"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/matrix"
)

// logs holds the access logs that a plan replays, each read through once.
type logs map[logKey]scannedLog

type scannedLog struct {
	load.Replay
	// checksum tells a resumed run that the log has changed. It is too short to give away a line.
	checksum uint32
}

type logKey struct{ file, methods string }

func keyOf(r *matrix.Replay) logKey { return logKey{r.File, strings.Join(r.Methods, " ")} }

// scanLogs refuses a file that cannot be replayed, before any load is sent.
func scanLogs(plan *matrix.Plan, cells []*matrix.Cell) (logs, error) {
	scanned := logs{}
	for _, c := range cells {
		r := c.Target.Replay
		if r == nil || scanned[keyOf(r)].File != "" {
			continue
		}
		replay, err := scanLog(r)
		if err != nil {
			return nil, fmt.Errorf("target %q cannot replay %s: %w", c.ID.Target, plan.RedactInput(r.File), err)
		}
		scanned[keyOf(r)] = replay
	}
	return scanned, nil
}

func scanLog(r *matrix.Replay) (scannedLog, error) {
	info, err := os.Stat(r.File)
	if err != nil {
		return scannedLog{}, err
	}
	replay := load.Replay{File: r.File, Size: info.Size(), Methods: r.Methods}
	log, err := replay.Open()
	if err != nil {
		return scannedLog{}, err
	}
	defer log.Close()
	checksum := crc32.NewIEEE()
	replay.Summary, err = accesslog.Scan(io.TeeReader(log, checksum), r.Methods, load.MaxPaths)
	return scannedLog{replay, checksum.Sum32()}, err
}

// replayOf returns nil for a target without a replay block.
func (l logs) replayOf(t *matrix.Target) *load.Replay {
	if t.Replay == nil {
		return nil
	}
	replay := l[keyOf(t.Replay)].Replay
	replay.Speed = t.Replay.Speed
	return &replay
}

// replayTime returns about how long a job with a replay takes.
func replayTime(job *load.Job) time.Duration {
	replay := job.Target.Replay
	length := replay.AtSpeed(time.Duration(float64(replay.Length) * float64(job.Requests) / float64(replay.Requests)))
	return min(length, cmp.Or(job.Duration, length))
}

// warnings count and name the lines that are left out.
func (l logs) warnings() []string {
	var warnings []string
	for replay := range maps.Values(l) {
		if leftOut := replay.DescribeLeftOut(); leftOut != "" {
			warnings = append(warnings, fmt.Sprintf("The log %s has %s to replay. %s", replay.File, human.Plural(replay.Requests, "request"), human.Sentence(leftOut)))
		}
	}
	slices.Sort(warnings)
	return warnings
}
