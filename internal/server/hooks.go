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
	// Redact takes secrets out of what is quoted of their output.
	Redact func(string) string
	kept   []*kept
}

// Run waits for the command. The error reads on from the hook's name, and may
// quote its output. What the command leaves in the background runs until Close.
func (h *Hooks) Run(ctx context.Context, command matrix.Command) error {
	if ctx.Err() != nil {
		return fmt.Errorf("was not run: %w", ctx.Err())
	}
	k, err := startKept(charge{Role: hook, Command: command, Env: environment(nil), WorkDir: h.WorkDir}, h.Redact)
	if err != nil {
		return notStarted(err).err()
	}
	h.kept = append(slices.DeleteFunc(h.kept, func(k *kept) bool { return isClosed(k.gone) }), k)
	return k.finish(ctx)
}

// Close ends what the hooks left in their process groups.
func (h *Hooks) Close() {
	for _, k := range h.kept {
		_ = k.input.Close()
	}
	for _, k := range h.kept {
		k.release()
	}
	h.kept = nil
}
