package server

import (
	"context"
	"fmt"
	"slices"

	"benchmatrix/matrix"
)

// Hooks runs the commands of a run's hooks.
type Hooks struct {
	// WorkDir is absolute.
	WorkDir string
	// Redact removes secrets from the output that an error quotes.
	Redact    func(string) string
	processes []*process
}

// Run runs a hook and waits for it. The error names the hook, and may quote its
// output. What the command leaves in the background runs until Close.
func (h *Hooks) Run(ctx context.Context, name string, command matrix.Command) error {
	name = "the " + name + " hook"
	if ctx.Err() != nil {
		return fmt.Errorf("%s was not run: %w", name, ctx.Err())
	}
	p, err := startProcess(spec{Role: hook, Command: command, Env: environment(nil), WorkDir: h.WorkDir}, h.Redact)
	if err != nil {
		return notStarted(err).err(name)
	}
	h.processes = append(slices.DeleteFunc(h.processes, func(p *process) bool { return isClosed(p.cleanedUp) }), p)
	return p.wait(ctx, name)
}

// Close ends what the hooks left in their process groups.
func (h *Hooks) Close() {
	// All supervisors are told first, so that their grace periods overlap.
	for _, p := range h.processes {
		_ = p.input.Close()
	}
	for _, p := range h.processes {
		p.close()
	}
	h.processes = nil
}
