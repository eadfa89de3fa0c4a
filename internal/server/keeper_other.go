//go:build !linux

package server

import "syscall"

// Here a keeper reaches only the process group of its command.

func adoptOrphans() {}

func endWithParent(*syscall.SysProcAttr) {}

func children() []int { return nil }
