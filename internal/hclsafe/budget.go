package hclsafe

import (
	"errors"
	"fmt"
	"math/big"
	"runtime"
	"runtime/metrics"
	"syscall"
	"time"

	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/human"
)

const (
	maxTime = 5 * time.Second
	// elementWeight is about what cty takes for one element of a collection.
	elementWeight = 128
	// pollWeight is the amount of work between two looks at the clock and the heap.
	pollWeight = 1 << 18
)

// The process needs several times its live heap: for the garbage between two
// collections, and for the copies that one function makes. These keep the
// total under 1 GB, or under the 200 MB that "ulimit -v" of 2 GB leaves once
// the Go runtime and the C library have reserved their address space.
var (
	maxLiveHeap = uint64(memoryLimit(256<<20, 80<<20))
	maxWeight   = memoryLimit(128_000_000, 24_000_000)
	maxData     = int64(memoryLimit(32_000_000, 8_000_000))
	maxTokens   = memoryLimit(1_000_000, 200_000)
)

func memoryLimit(usual, capped int) int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_AS, &limit) == nil && limit.Cur < 3<<30 {
		return capped
	}
	return usual
}

var (
	errTime   = errors.New("the evaluation takes longer than the limit of 5 s")
	errMemory = fmt.Errorf("the evaluation would pass the memory limit of 1 GB, or that of this process: a value may have %s elements or %s of text", human.Count(maxWeight/elementWeight), human.Bytes(maxWeight))
	errDepth  = errors.New("the value is nested deeper than the limit of 200 levels")
	errNumber = errors.New("the number is out of range: the limit is 400 digits and a size between 1e-308 and 1e308, and a division by zero has no result")
	errMixed  = errors.New("a collection of mixed types is past the limit of 2,000 elements")
)

// stopwatch counts only time in which the process ran, so that a busy machine
// does not turn a sound file into an error.
type stopwatch struct {
	started time.Time
	cpu     time.Duration
}

func startStopwatch() stopwatch { return stopwatch{time.Now(), cpuTime()} }

func (s stopwatch) past(limit time.Duration) bool {
	return time.Since(s.started) > limit && cpuTime()-s.cpu > limit
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// budget is what an evaluation may still use.
type budget struct {
	clock     stopwatch
	timeLimit time.Duration
	startHeap uint64
	unpolled  int
}

func newBudget(timeLimit time.Duration) budget {
	return budget{clock: startStopwatch(), timeLimit: timeLimit, startHeap: heapSize()}
}

func (b *budget) spend(weight int) error {
	if b.unpolled += weight; b.unpolled < pollWeight {
		return nil
	}
	b.unpolled = 0
	if b.clock.past(b.timeLimit) {
		return errTime
	}
	if heapSize() > b.startHeap+maxLiveHeap*5/4 {
		if runtime.GC(); heapSize() > b.startHeap+maxLiveHeap {
			return errMemory
		}
	}
	return nil
}

func heapSize() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// scale adds up the size of values as if they shared nothing: that is what
// comparing, converting or printing them costs.
type scale struct{ weight int }

func (s *scale) add(value cty.Value, depth int) error {
	value, _ = value.Unmark()
	s.weight += elementWeight
	switch {
	case depth > maxDepth:
		return errDepth
	case !value.IsKnown() || value.IsNull():
	case value.Type() == cty.String:
		s.weight += len(value.AsString())
	case value.Type() == cty.Number:
		if !inRange(value.AsBigFloat()) {
			return errNumber
		}
	case value.CanIterateElements():
		for key, element := range value.Elements() {
			if key.Type() == cty.String && !value.Type().IsSetType() {
				s.weight += len(key.AsString())
			}
			if err := s.add(element, depth+1); err != nil {
				return err
			}
		}
	}
	if s.weight > maxWeight {
		return errMemory
	}
	return nil
}

func inRange(number *big.Float) bool {
	exponent := number.MantExp(nil)
	return !number.IsInf() && -1030 < exponent && exponent <= 1024
}

// Watch runs work, but gives up on it a little past the time limit. Evaluation
// stops by itself; this is for one library call that cannot be interrupted,
// after which the abandoned work finds its budget spent and ends.
func Watch[T any](work func() (T, error)) (T, error) {
	var result T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = work()
	}()
	clock, ticker := startStopwatch(), time.NewTicker(100*time.Millisecond)
	defer ticker.Stop()
	for !clock.past(maxTime + 2*time.Second) {
		select {
		case <-done:
			return result, err
		case <-ticker.C:
		}
	}
	var none T
	return none, errTime
}
