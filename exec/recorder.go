package exec

import (
	"net/url"
	"slices"
	"time"

	"benchmatrix/internal/load"
	"benchmatrix/internal/measure"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// recorder keeps a run's measurements in its folder, and is the journal of its schedulers.
type recorder struct {
	plan   *matrix.Plan
	folder *store.Folder
	// indices has each cell's place in the folder's plan.
	indices map[*matrix.Cell]int
	// onWarning is Options.Warn, and warned what it has heard.
	onWarning func(string)
	warned    []string
	// clock is when the time began that the next entry accounts for.
	clock time.Time
}

func newRecorder(plan *matrix.Plan, folder *store.Folder, onWarning func(string)) *recorder {
	r := &recorder{plan: plan, folder: folder, indices: map[*matrix.Cell]int{}, onWarning: onWarning}
	for i, c := range cellsOf(plan.Matrices...) {
		r.indices[c] = i
	}
	return r
}

// index returns a cell's place in the folder's plan, or -1 if it has none yet.
func (r *recorder) index(c *matrix.Cell) int {
	if i, known := r.indices[c]; known {
		return i
	}
	i := r.folder.Find(c.ID)
	if i >= 0 {
		r.indices[c] = i
	}
	return i
}

func (r *recorder) rounds(c *matrix.Cell) measure.Rounds      { return r.folder.Rounds(r.index(c)) }
func (r *recorder) spent(c *matrix.Cell) time.Duration        { return r.folder.Spent(r.index(c)) }
func (r *recorder) row(c *matrix.Cell) *matrix.Row            { return r.folder.Row(r.index(c)) }
func (r *recorder) heats(matrix string) map[int]*measure.Heat { return r.folder.Heats(matrix) }
func (r *recorder) startClock()                               { r.clock = time.Now() }
func (r *recorder) probes(s step) []measure.Probe             { return r.folder.Probes(r.index(s.cell), s.round) }
func (r *recorder) isDone(s step) bool                        { return r.folder.IsDone(r.index(s.cell), s.round) }

// append journals entries of a step. It gives a row to a cell that has none.
func (r *recorder) append(s step, entries ...store.Entry) (err error) {
	index := r.index(s.cell)
	if index < 0 {
		if index, err = r.folder.AddCell(s.cell.ID); err != nil {
			return err
		}
	}
	for i := range entries {
		entries[i].Cell, entries[i].Round, entries[i].Heat = index, s.round, s.heat
	}
	if entries[0].Window == nil {
		entries[0].Took = max(time.Since(r.clock), 1)
		r.startClock()
	}
	return r.folder.Append(entries...)
}

func (r *recorder) recordWindows(s step, windows []measure.Window) error {
	entries := make([]store.Entry, len(windows))
	for i := range windows {
		entries[i].Window = &windows[i]
	}
	return r.append(s, entries...)
}

// record journals what a step found. It returns the cell's new row, or nil after a probe.
func (r *recorder) record(s step, found reading) (*matrix.Row, error) {
	m := found.Measurement
	for i := range m.Findings {
		// A note may name a path or an address that a sensitive variable gave.
		m.Findings[i].Note = r.plan.RedactInput(m.Findings[i].Note)
	}
	r.noteLimits(s.cell, found)
	r.noteWorkers(found.workers)
	if s.probe != 0 && !m.Retry {
		probe := judgeProbe(s, m)
		return nil, r.append(s, store.Entry{Probe: probe, Outcome: store.OutcomeColumns(probe.Row(s.load()).Outcome)})
	}
	// A disk too full for run.json may still have room for the measurement.
	noteErr := r.noteServer(s.cell, m.Sample)
	rounds := r.rounds(s.cell)
	rounds[s.round] = m
	row := measure.Row(s.cell, rounds)
	if err := r.append(s, store.Entry{Measurement: m, Outcome: store.MeasuredColumns(row.Outcome)}); err != nil {
		return nil, err
	}
	return &row, noteErr
}

// warn says a thing once, and keeps it with the run.
func (r *recorder) warn(text string) {
	text = r.plan.RedactInput(text)
	if slices.Contains(r.warned, text) {
		return
	}
	r.warned = append(r.warned, text)
	if !slices.Contains(r.folder.Warnings, text) {
		r.folder.Warnings = append(r.folder.Warnings, text)
	}
	if r.onWarning != nil {
		r.onWarning(text)
	}
}

// noteTuning keeps a tuning's record for the next time that run.json is written.
func (r *recorder) noteTuning(record matrix.Tuning) {
	if i := slices.IndexFunc(r.folder.Tunings, func(t matrix.Tuning) bool { return t.Matrix == record.Matrix }); i >= 0 {
		r.folder.Tunings[i] = record
	} else {
		r.folder.Tunings = append(r.folder.Tunings, record)
	}
}

// noteLimits keeps the servers' limits for the next time that run.json is written.
func (r *recorder) noteLimits(c *matrix.Cell, found reading) {
	name := originOf(r.plan, c)
	if c.Server != nil {
		name = c.Server.Name
	}
	add := func(name string, limits map[string]string) {
		for limit, value := range limits {
			addValue(&r.folder.ServerLimits, name+" "+limit, value)
		}
	}
	add(name, found.serverLimits)
	for backend, limits := range found.backendLimits {
		add("backend "+backend, limits)
	}
}

// noteWorkers warns of workers that the run did not begin with.
func (r *recorder) noteWorkers(names []string) {
	for _, name := range names {
		if !slices.ContainsFunc(r.folder.Workers, func(w matrix.WorkerInfo) bool { return w.Name == name }) {
			r.warn("Worker " + name + " took the place of one that the run began with, so not all figures come from the same machines.")
		}
	}
}

// noteServer adds the server that a sample came from to run.json.
func (r *recorder) noteServer(c *matrix.Cell, sample *load.Sample) error {
	if sample == nil {
		return nil
	}
	server := matrix.ServerInfo{Origin: originOf(r.plan, c), BuiltIn: usesBuiltIn(c), Software: sample.Software}
	// Those ports change with each start.
	if !server.BuiltIn && !c.Target.UsesServerPort() {
		server.Address = sample.Address
	} else if !server.BuiltIn && c.Server != nil {
		server.Block = c.Server.Name
	}
	unnamed := server
	unnamed.Software = ""
	if slices.ContainsFunc(r.folder.Servers, func(known matrix.ServerInfo) bool {
		return known.Origin == server.Origin && known.Address == server.Address && (server == unnamed || known == server)
	}) {
		return nil
	}
	r.folder.Servers = append(slices.DeleteFunc(r.folder.Servers, func(known matrix.ServerInfo) bool { return known == unnamed }), server)
	return r.folder.SaveInfo()
}

func originOf(plan *matrix.Plan, c *matrix.Cell) string {
	u, err := url.Parse(c.Target.At(0).URLs[0])
	if err != nil || usesBuiltIn(c) {
		return "built-in"
	}
	if u.Port() == "0" {
		u.Host = u.Hostname() + ":server.port"
	}
	return plan.RedactInput(u.Scheme + "://" + u.Host)
}
