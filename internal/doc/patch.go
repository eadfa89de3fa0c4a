package doc

import (
	"strings"

	"benchmatrix/internal/human"
)

// Patch shows the lines in which two texts differ. Unlike other text, they keep their spaces.
type Patch struct{ Lines []PatchLine }

func (Patch) isBlock() {}

// PatchLine is one line of a patch.
type PatchLine struct {
	Kind PatchKind
	Text string
}

// PatchKind says what a line of a patch is.
type PatchKind int

// The kinds of line.
const (
	// Remark is no part of either text, such as a file's name.
	Remark PatchKind = iota
	Removed
	Added
)

// Style is the colour of the line.
func (l PatchLine) Style() Style { return [...]Style{Remark: Muted, Removed: Bad, Added: Good}[l.Kind] }

// String returns the line with its mark, and with no line break or escape code.
func (l PatchLine) String() string {
	return [...]string{Remark: "# ", Removed: "- ", Added: "+ "}[l.Kind] + human.OneLine(strings.ReplaceAll(l.Text, "\t", "    "))
}

// markdownPatch needs no escaping: each line starts with its mark, so none can close the fence.
func markdownPatch(patch Patch) []string {
	if len(patch.Lines) == 0 {
		return nil
	}
	lines := []string{"```diff"}
	for _, line := range patch.Lines {
		lines = append(lines, line.String())
	}
	return append(lines, "```")
}

// patch continues a long line below, since its end may be what differs.
func (t Terminal) patch(patch Patch) []string {
	const indent, minWidth = "    ", 8
	var lines []string
	for _, line := range patch.Lines {
		for lead, text := "", line.String(); text != ""; lead = indent {
			var head string
			head, text = Cut(text, max(t.Width, minWidth)-len(lead))
			lines = append(lines, t.paint(lead+head, line.Style()))
		}
	}
	return lines
}
