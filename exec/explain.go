package exec

import (
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/internal/observe"
	"benchmatrix/internal/sender"
)

// The topics of the notes that have no cause.
const (
	topicCapacity diagnose.Topic = "capacity"
	topicGoal     diagnose.Topic = "goal"
	topicCaps     diagnose.Topic = "caps"
	topicCutShort diagnose.Topic = "cut_short"
)

// maxStartSpread is how far apart workers may start without a note.
const maxStartSpread = 10 * time.Millisecond

// explain finds what limited a measurement: on each sending machine, and on the server under the load of all.
func explain(a *attempt, result *sender.Result, server *observe.Observation) []diagnose.Finding {
	evidence := func(from *sender.WorkerResult, part load.Part, sample *load.Sample) diagnose.Evidence {
		share := a.job
		share.Part = part
		return diagnose.Evidence{
			Demand: demandOf(a.cell, a.job, part, &from.ClientInfo), Sample: sample, Before: from.Limits, After: from.After,
			Paced: a.job.IsOpenLoop() || a.job.Think > 0, Server: server, Remote: a.place.SSH,
			Use: from.Use, Users: share.Users(), Think: a.job.Think, Timeout: a.job.Timeout,
		}
	}
	first := &result.Workers[0]
	if first.Name == "" {
		return diagnose.Explain(evidence(first, first.Part, &first.Sample))
	}
	whole := evidence(first, load.Part{}, &result.Sample)
	whole.Client = byWorker(result.Workers, func(w *sender.WorkerResult) []diagnose.Finding {
		return diagnose.ExplainClient(evidence(w, w.Part, &w.Sample))
	})
	findings := slices.Concat(whole.Client, diagnose.ExplainServer(whole),
		byWorker(result.Workers, func(w *sender.WorkerResult) []diagnose.Finding { return cappedDuration(&a.job, w) }))
	diagnose.Sort(findings)
	if result.StartSpread > maxStartSpread {
		note := "the workers started " + human.Duration(result.StartSpread) + " apart, which counts in elapsed_s"
		findings = append(findings, diagnose.Finding{Topic: diagnose.TopicStartSpread, Note: note})
	}
	return findings
}

// byWorker tells each kind of finding once, with the evidence of the first worker
// that had it and the names of the others.
func byWorker(workers []sender.WorkerResult, find func(*sender.WorkerResult) []diagnose.Finding) []diagnose.Finding {
	var findings []diagnose.Finding
	var others [][]string
	for i := range workers {
		for _, finding := range find(&workers[i]) {
			if at := slices.IndexFunc(findings, func(f diagnose.Finding) bool { return f.Cause == finding.Cause && f.Topic == finding.Topic }); at >= 0 {
				others[at] = append(others[at], workers[i].Name)
				findings[at].Delayed = findings[at].Delayed || finding.Delayed
				findings[at].Timeouts += finding.Timeouts
			} else {
				finding.Note = workers[i].Prefix(finding.Note)
				findings, others = append(findings, finding), append(others, nil)
			}
		}
	}
	for i, names := range others {
		if names != nil {
			findings[i].Note = human.WithStop(findings[i].Note) + " Likewise on " + strings.Join(names, ", ") + "."
		}
	}
	return findings
}

// cappedDuration tells a worker's cap apart from the cell's own deadline.
func cappedDuration(job *load.Job, w *sender.WorkerResult) []diagnose.Finding {
	bound := *job
	if w.Caps.Bound(&bound); w.Sample.Stop != load.StopDeadline || bound.Deadline == job.Deadline {
		return nil
	}
	return []diagnose.Finding{{Topic: topicCaps, Note: "the deadline was its --max-duration of " + human.Duration(w.Caps.Duration) + "."}}
}
