// Package lazy puts off work that most commands never need, so that all of them start sooner.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp is regexp.MustCompile at the first use.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
