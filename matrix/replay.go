package matrix

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"

	"benchmatrix/internal/placeholder"
	"benchmatrix/internal/weburl"
)

var notWithReplay = strings.Fields("urls assets method body size expect_status expect_body")

// readReplay sets a target's Replay and URLs.
func (b *targetBlock) readReplay(s *scope, t *Target, base weburl.URL) {
	for _, name := range notWithReplay {
		if v := s.get(b.block, name); v.isSet() {
			v.fail("The log says what a replay sends and which replies are good, so the target cannot have %s.", name)
		}
	}
	if t.FollowRedirects {
		s.get(b.block, "follow_redirects").fail("A log has a line of its own for each redirect that was followed, so a replay follows none.")
	}
	replay, url := b.child("replay"), s.get(b.block, "url")
	root := base.Join(or(url, weburl.URL{}, value.url))
	switch t.URLs = []string{strings.TrimRight(root, "/") + "/"}; {
	case strings.HasPrefix(root, "/"):
		s.fail(replay.at, "No server for the replay", "The built-in server does not have a log's paths. Set base_url, or an absolute url in the target.")
	case strings.Contains(root, "?") || placeholder.In(root):
		url.fail("The log's paths are added to a replay's url, so it has no query and nothing that differs in each request.")
	}
	t.Replay = &Replay{File: s.get(replay, "file").logFile(), Speed: or(s.get(replay, "speed"), 1, between(0.001, 1e6))}
	for _, element := range s.get(replay, "methods").nonEmptyList() {
		if method := element.method(); !slices.Contains(t.Replay.Methods, method) {
			t.Replay.Methods = append(t.Replay.Methods, method)
		}
	}
	if t.Replay.Methods == nil {
		t.Replay.Methods = []string{http.MethodGet, http.MethodHead}
	}
}

// logFile does not open the file, which may be huge. Both sides of a comparison get that of the working tree.
func (v value) logFile() string {
	path := v.scope.evaluator.Path(v.text())
	info, err := os.Stat(path)
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		v.fail("Cannot read the log %s: %v.", v.describe(), pathError.Err)
	} else if err != nil || !info.Mode().IsRegular() {
		v.need("a regular file", " A log is read again for each measurement, which a folder or a pipe cannot be.")
	}
	if tree := v.scope.tree; tree != nil {
		if name, ok := below(tree.WorkTree, resolve(path)); ok {
			tree.read[name] = true // A change to it is no difference between the sides.
		}
	}
	return path
}

func (d *decoder) hasReplay() bool {
	return slices.ContainsFunc(d.file.children["target"], func(b *block) bool { return b.child("replay") != nil })
}

// checkReplay refuses what would set a schedule beside the log's.
func (x *expansion) checkReplay(cell *Cell) {
	const detail = "The log sets the schedule of target %q, so its cells cannot have %s. Change the speed in its replay block, or give it a matrix of its own."
	for name, isSet := range map[string]bool{"rate": cell.ID.Rate > 0, "think": cell.ID.Think > 0, "ramp": cell.Ramp > 0} {
		if isSet {
			x.fail(x.placeOf(name), "Both replay and "+name, detail, cell.ID.Target, name)
		}
	}
	if cell.searches("rate") {
		x.fail(x.rules.search.at, "Both replay and a search for rate", detail, cell.ID.Target, "a rate")
	}
}
