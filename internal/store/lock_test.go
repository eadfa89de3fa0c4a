package store

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

// The matrix file is absent, so that the lock file has to do alone.
func TestLockHasOneHolder(t *testing.T) {
	file := filepath.Join(t.TempDir(), "bench.hcl")
	var holders atomic.Int64
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for held := 0; held < 100; {
				lock, err := Acquire(file, "")
				if errors.Is(err, ErrLocked) {
					continue
				} else if err != nil {
					t.Error(err)
					return
				}
				held++
				if n := holders.Add(1); n != 1 {
					t.Errorf("%d holders", n)
				}
				runtime.Gosched()
				holders.Add(-1)
				lock.Release()
			}
		})
	}
	group.Wait()
}

func TestLockLeavesOtherFilesTextAlone(t *testing.T) {
	dir := t.TempDir()
	named := filepath.Join(dir, "notes.txt")
	if err := os.WriteFile(named, []byte("mine"), 0o644); err != nil {
		t.Fatal(err)
	}
	lock, err := Acquire(filepath.Join(dir, "a.hcl"), named)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Acquire(filepath.Join(dir, "b.hcl"), named); !errors.Is(err, ErrLocked) {
		t.Errorf("a second holder got %v", err)
	}
	lock.Release()
	if text, _ := os.ReadFile(named); string(text) != "mine" {
		t.Errorf("the file now holds %q", text)
	}
}
