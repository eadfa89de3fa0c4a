package hclsafe

import (
	"strings"

	"github.com/agext/levenshtein"
)

// Nearest returns the one of names that was most likely meant, or "" if none is near.
func Nearest(name string, names []string) string {
	const maxLength = 100
	nearest, least := "", min(3, 1+len(name)/2)+len(name)/8
	for _, candidate := range names {
		if len(name) > maxLength || len(candidate) > maxLength {
			continue
		}
		if distance := levenshtein.Distance(strings.ToLower(name), strings.ToLower(candidate), nil); distance < least {
			nearest, least = candidate, distance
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
	const most = 40
	if len(names) > most {
		return strings.Join(names[:most], ", ") + ", …"
	}
	return strings.Join(names, ", ")
}
