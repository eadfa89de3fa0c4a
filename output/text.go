package output

import (
	"slices"
	"strings"

	"benchmatrix/internal/human"
)

// joinKnown joins the parts that are not empty.
func joinKnown(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

// andList joins the parts as in a sentence: "a, b and c".
func andList(parts []string) string {
	if len(parts) < 2 {
		return strings.Join(parts, "")
	}
	return strings.Join(parts[:len(parts)-1], ", ") + " and " + parts[len(parts)-1]
}

// truncate keeps the first n texts, and counts the others in one more.
func truncate(texts []string, n int) []string {
	if len(texts) <= n {
		return texts
	}
	return append(texts[:n:n], "and "+human.Count(len(texts)-n)+" more")
}
