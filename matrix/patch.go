package matrix

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"benchmatrix/internal/human"
)

// change is a text before and after, with its secrets hidden.
type change struct {
	before, after string
	// path is set for a server's file, as in "nginx/nginx.conf".
	path          string
	isNew, isGone bool
}

// Compare says how the servers, hooks and targets of two lists of the plan's cells differ,
// such as those of today's settings and of a Candidate. The lists are in the same order.
//
// The patch is a unified diff of the servers' rendered files, each in a folder named after its
// server. Comments before it have the other differences. Neither result holds a secret.
func (p *Plan) Compare(old, now []Cell) (differences []TextDiff, patch string) {
	d := newDiffer(p, p)
	d.newDisguised, d.showsEnv = d.oldDisguised, true
	for i := range min(len(old), len(now)) {
		d.serverAndHooks(&old[i], &now[i])
		d.target(now[i].ID.Target, old[i].Target, now[i].Target)
	}
	return d.found, d.patch()
}

func (d *differ) patch() string {
	var comments, files strings.Builder
	patched := map[string]bool{}
	for i, c := range d.changes {
		switch name := d.found[i].Name; {
		case c.before == c.after:
			fmt.Fprintf(&comments, "# %s: changed, but not shown\n", name)
		case c.path == "":
			comments.WriteString(c.comment(name))
		case patched[c.path]:
			// A second patch of one file would not apply.
			comments.WriteString(c.comment(name + ", for other cells"))
		default:
			patched[c.path] = true
			files.WriteString(c.unified(human.OneLine(d.secrets.redactInput(c.path))))
		}
	}
	return comments.String() + files.String()
}

// comment lists the changed lines in a form that patch passes over.
func (c change) comment(name string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "# %s:\n", name)
	add := func(sign, lines string) {
		for line := range strings.Lines(lines) {
			fmt.Fprintf(&text, "# %s %s\n", sign, human.OneLine(strings.TrimRight(line, "\r\n")))
		}
	}
	for _, edit := range udiff.Lines(c.before, c.after) {
		add("-", c.before[edit.Start:edit.End])
		add("+", edit.New)
	}
	return text.String()
}

func (c change) unified(path string) string {
	// Only a tab tells patch that a name goes on after a space.
	if strings.Contains(path, " ") {
		path += "\t"
	}
	from, to := "a/"+path, "b/"+path
	if c.isNew {
		from = "/dev/null"
	} else if c.isGone {
		to = "/dev/null"
	}
	return udiff.Unified(from, to, c.before, c.after)
}
