//go:build !linux

package server

import "syscall"

// On these systems a supervisor reaches only the process group of its command.

func adoptOrphans() {}

func setDeathSignal(*syscall.SysProcAttr) {}

func descendants(int) []int { return nil }

func anyListens([]int) bool { return false }
