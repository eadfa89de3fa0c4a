package hclsafe

import (
	"errors"
	"fmt"
	"math/big"
	"syscall"
	"unsafe"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/human"
)

// tokenSize is about the bytes that a parsed file takes for each word or symbol.
const tokenSize = 128

// elementSize is about the bytes that cty takes for one element of a collection.
const elementSize = 128

// The process needs several times the memory of its values, for garbage and for
// the copies that a function makes. These limits keep it under 1 GB, or under
// the 200 MB that the Go runtime leaves of a "ulimit -v" of 2 GB.
var (
	maxMemory       = memoryLimit(256<<20, 80<<20)
	maxSharedMemory = memoryLimit(256<<20, 40<<20)
	maxValueSize    = memoryLimit(128_000_000, 24_000_000)
	maxFileSize     = int64(memoryLimit(32_000_000, 8_000_000))
	maxTokens       = memoryLimit(1_000_000, 200_000)
)

func memoryLimit(usual, capped int) int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_AS, &limit) == nil && limit.Cur < 3<<30 {
		return capped
	}
	return usual
}

var (
	errMemory = fmt.Errorf("the evaluation would pass the memory limit: a value may have %s elements or %s of text, and all values together %s",
		human.Count(maxValueSize/elementSize), human.Bytes(maxValueSize), human.Count(maxMemory>>20)+" MB")
	errSharedMemory = fmt.Errorf("the evaluation would pass the memory limit: under this ulimit -v, each side of a comparison may take %d MB. Raise it to 3 GiB, or split the file", maxSharedMemory>>20)
	errDepth        = errors.New("the value is nested deeper than the limit of 200 levels")
	errNumber       = errors.New("the number is out of range: the limit is 400 digits and a size between 1e-308 and 1e308, and a division by zero has no result")
	errMixed        = errors.New("a collection of mixed types is past the limit of 2,000 elements")
)

// ShareMemory leaves room for a second evaluator, where the address space is too small for two.
func (e *Evaluator) ShareMemory() { e.maxMemory = maxSharedMemory }

// Keep counts bytes that the caller holds on to, and returns an error past any limit.
func (e *Evaluator) Keep(bytes int, at hcl.Range) hcl.Diagnostics {
	switch e.kept += bytes; {
	case e.stopped != nil:
	case e.kept+e.temporary > maxMemory:
		e.stopped = limitError(errMemory, at)
	case e.kept+e.temporary > e.maxMemory:
		e.stopped = limitError(errSharedMemory, at)
	case e.ctx.Err() != nil:
		e.stopped = limitError(errTime, at)
	}
	return e.stopped
}

// Unshared returns what to Keep for a text. That is little for one that was
// counted before, such as a file that many targets send.
func (e *Evaluator) Unshared(text string) int {
	const header, minShared = 16, 64
	if len(text) >= minShared {
		if e.keptTexts[unsafe.StringData(text)] >= len(text) {
			return header
		}
		e.keptTexts[unsafe.StringData(text)] = len(text)
	}
	return header + len(text)
}

// Release says that the results of Evaluate so far are no longer in use.
func (e *Evaluator) Release() { e.temporary = 0 }

// sizer adds up the size of values, and stops at one that is past a limit.
type sizer struct {
	size int
	// textSize is nil to count each text in full, which is what comparing,
	// converting or printing a value costs.
	textSize func(string) int
}

func (s *sizer) add(value cty.Value, depth int) error {
	value, _ = value.Unmark()
	s.size += elementSize
	switch {
	case depth > maxDepth:
		return errDepth
	case !value.IsKnown() || value.IsNull():
	case value.Type() == cty.String && s.textSize != nil:
		s.size += s.textSize(value.AsString()) - elementSize/2 // An element that is text takes less than a number.
	case value.Type() == cty.String:
		s.size += len(value.AsString())
	case value.Type() == cty.Number:
		if !inRange(value.AsBigFloat()) {
			return errNumber
		}
	case value.CanIterateElements():
		for key, element := range value.Elements() {
			if key.Type() == cty.String && !value.Type().IsSetType() {
				s.size += len(key.AsString())
			}
			if err := s.add(element, depth+1); err != nil {
				return err
			}
		}
	}
	if s.size > maxValueSize {
		return errMemory
	}
	return nil
}

func inRange(number *big.Float) bool {
	exponent := number.MantExp(nil)
	return !number.IsInf() && -1030 < exponent && exponent <= 1024
}
