package exec

import (
	"testing"

	"benchmatrix/matrix"
)

func TestTheCommitIsMarkedIfTheTreeWasModified(t *testing.T) {
	p := newRepository(t)
	p.write("notes.txt", "a")
	p.commit()
	head := p.git("rev-parse", "HEAD")
	commit := func() string { return gitCommit(t.Context(), p.load()) }

	p.write("results/bench/1/results.csv", "", "cron.log", "")
	p.equal(head, commit())
	p.write("notes.txt", "b")
	p.equal(head+matrix.ModifiedSuffix, commit())

	p.git("rm", "-q", "--cached", "bench/web.conf")
	p.git("commit", "-qam", "Stop tracking the template")
	head = p.git("rev-parse", "HEAD")
	// As under cron.
	t.Setenv("PATH", "")
	t.Setenv("HOME", "")
	p.equal(head+matrix.ModifiedSuffix, commit())
}
