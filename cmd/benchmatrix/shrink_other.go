//go:build !linux

package main

import "runtime/debug"

// shrink gives back the free heap.
func shrink() { debug.FreeOSMemory() }
