package resultcsv

import (
	"fmt"
	"runtime/debug"
	"strings"

	"benchmatrix/internal/human"
)

// budget is the memory that a table may take: Go's limit, which the command
// derives from "ulimit -v". An allocation past that could not be recovered from.
type budget struct{ limit, spent int64 }

func newBudget() budget { return budget{limit: debug.SetMemoryLimit(-1)} }

// maxBytes is the size of the largest file, of which decoding holds several copies.
func (b *budget) maxBytes() int64 { return b.limit / 6 }

// spend counts a row, as its fields and as the matrix.Row that they become.
func (b *budget) spend(values []string, axes int) error {
	b.spent += int64(800 + 16*len(values) + 64*axes)
	longest := 0
	for _, value := range values {
		longest = max(longest, len(value))
		// Each space may start another number of a list.
		b.spent += int64(2*len(value) + 8*strings.Count(value, " "))
	}
	// A value is split into its words while it is read.
	if b.spent+40*int64(longest) > b.limit/3*2 {
		return b.exceeded()
	}
	return nil
}

func (b *budget) exceeded() error {
	return fmt.Errorf(`the table is too large for the %s of memory that "ulimit -v" or GOMEMLIMIT leaves: raise that limit, or split the table`, human.Bytes(b.limit))
}
