package exec

import (
	"context"
	"slices"
	"strings"

	"benchmatrix/internal/builtin"
	"benchmatrix/internal/fixtures"
	"benchmatrix/matrix"
)

// builtIn starts the built-in server when a cell first needs it.
type builtIn struct {
	files   []fixtures.File
	process *builtin.Server
}

// usesBuiltIn reports whether the cell's load goes to the built-in server.
func usesBuiltIn(c *matrix.Cell) bool {
	return c.Target.BuiltIn && strings.HasPrefix(c.Target.URLs[0], "/")
}

// builtInFiles returns the files for the built-in server, or nil if no cell needs it.
func builtInFiles(plan *matrix.Plan, cells []*matrix.Cell) ([]fixtures.File, error) {
	if !slices.ContainsFunc(cells, func(c *matrix.Cell) bool { return c.Target.BuiltIn }) {
		return nil, nil
	}
	return fixtures.Of(plan)
}

// ensure starts the server if it does not run, because it never did or has died.
func (b *builtIn) ensure(ctx context.Context) (err error) {
	if b.process != nil && b.process.Alive() {
		return nil
	}
	b.stop()
	b.process, err = builtin.Start(ctx, b.files)
	return err
}

// origin returns the server's URL. Its port is 0 while the server does not run.
func (b *builtIn) origin() string {
	if b.process == nil {
		return "http://127.0.0.1:0"
	}
	return b.process.URL()
}

func (b *builtIn) stop() {
	if b.process != nil {
		b.process.Stop()
		b.process = nil
	}
}
