package output

import (
	"fmt"
	"strings"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// How much of the sides' differences the terminal and Markdown show.
const (
	maxPatchFiles     = 10
	maxPatchLines     = 40
	maxPatchLineBytes = 400
)

// oldSideName is such as "HEAD (3f2a1bc)".
func oldSideName(against *matrix.Against) string {
	commit := shortCommit(against.Commit)
	switch {
	case commit == "":
		return against.Name
	case strings.HasPrefix(against.Commit, against.Name):
		return commit
	}
	return against.Name + " (" + commit + ")"
}

// differencesSection shows the lines in which the sides differ. It is empty for nil.
func differencesSection(against *matrix.Against, complete bool) doc.Document {
	if against == nil {
		return nil
	}
	if len(against.Differences) == 0 {
		return doc.Document{doc.Paragraph{Style: doc.Warning,
			Text: "The sides do not differ in anything that benchmatrix can see: their rendered files, commands and targets are the same."}}
	}
	return doc.Document{doc.Heading{Level: 3, Text: "What differs"}, patchOf(against.Differences, complete)}
}

func patchOf(differences []matrix.TextDiff, complete bool) doc.Patch {
	files := differences
	if !complete {
		files = files[:min(len(files), maxPatchFiles)]
	}
	var patch doc.Patch
	remark := func(text string) { patch.Lines = append(patch.Lines, doc.PatchLine{Text: text}) }
	for _, file := range files {
		if len(file.Lines) == 0 {
			remark(file.Name + " differs; its text is not shown")
			continue
		}
		remark(file.Name)
		lines := file.Lines
		if !complete {
			lines = lines[:min(len(lines), maxPatchLines/len(files))]
		}
		patch.Lines = append(patch.Lines, patchLines(lines, complete)...)
		if omitted := file.Omitted + len(file.Lines) - len(lines); omitted > 0 {
			remark("and " + human.Plural(omitted, "more line"))
		}
	}
	if omitted := len(differences) - len(files); omitted > 0 {
		remark("and " + human.Plural(omitted, "more difference"))
	}
	return patch
}

func patchLines(lines []matrix.DiffLine, complete bool) []doc.PatchLine {
	digits := 0
	for _, line := range lines {
		digits = max(digits, len(fmt.Sprint(line.Number)))
	}
	patch := make([]doc.PatchLine, len(lines))
	for i, line := range lines {
		if !complete {
			line.Text = human.Shorten(line.Text, maxPatchLineBytes)
		}
		if patch[i] = (doc.PatchLine{Kind: doc.Added, Text: fmt.Sprintf("%*d: %s", digits, line.Number, line.Text)}); line.Side == matrix.SideOld {
			patch[i].Kind = doc.Removed
		}
	}
	return patch
}
