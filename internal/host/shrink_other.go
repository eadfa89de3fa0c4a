//go:build !linux

package host

import "runtime/debug"

// Shrink gives back the free heap.
func Shrink() { debug.FreeOSMemory() }
