package hclsafe

import (
	"strings"

	"github.com/agext/levenshtein"
)

// Nearest returns the one of names that was most likely meant, or "" if none is near.
func Nearest(name string, names []string) string {
	const maxLength = 100
	name = strings.ToLower(name)
	nearest, minDistance := "", min(3, 1+len(name)/2)+len(name)/12
	for _, candidate := range names {
		if len(name) > maxLength || len(candidate) > maxLength {
			continue
		}
		distance := levenshtein.Distance(name, strings.ToLower(candidate), nil)
		if strings.HasPrefix(candidate, name+"_") {
			distance = 1 // Only the unit is missing, as in p99 for p99_ms.
		}
		if distance < minDistance {
			nearest, minDistance = candidate, distance
		}
	}
	return nearest
}

// DidYouMean returns a sentence to append to a message, or "".
func DidYouMean(name string, names []string) string {
	if nearest := Nearest(name, names); nearest != "" {
		return ` Did you mean "` + nearest + `"?`
	}
	return ""
}

// Suggest is DidYouMean, but lists the names if none is near.
func Suggest(name string, names []string) string {
	if question := DidYouMean(name, names); question != "" || len(names) == 0 {
		return question
	}
	return " Choose from " + List(names) + "."
}

// List joins names with commas, and cuts a long list short.
func List(names []string) string {
	const maxListed = 40
	if len(names) > maxListed {
		return strings.Join(names[:maxListed], ", ") + ", …"
	}
	return strings.Join(names, ", ")
}
