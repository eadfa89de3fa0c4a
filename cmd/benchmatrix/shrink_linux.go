package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// shrink gives back the memory of work that is over: free heap, and the pages of
// the program that it has touched so far. Starting up and reading a matrix file
// touch over 20 MB of code and tables, few of which the load needs.
func shrink() {
	debug.FreeOSMemory()
	program, err := os.Executable()
	if err != nil {
		return
	}
	smaps, _ := os.ReadFile("/proc/self/smaps") // Without it, no page is given back.
	for _, m := range cleanMappings(string(smaps), program) {
		// The kernel maps a page from the file again when it is next needed.
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED)
	}
}

type mapping struct{ start, end uintptr }

// cleanMappings returns the read-only parts of a file in which every page is as
// the file has it. A loader or a debugger may have changed others.
func cleanMappings(smaps, file string) (clean []mapping) {
	var current mapping
	for line := range strings.Lines(smaps) {
		fields := strings.Fields(line)
		switch {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			current = mapping{}
			if strings.HasSuffix(line, " "+file+"\n") && strings.HasPrefix(fields[1], "r-") {
				_, _ = fmt.Sscanf(fields[0], "%x-%x", &current.start, &current.end) // A failure leaves the end at 0.
			}
		case fields[0] == "Anonymous:" && fields[1] != "0":
			current = mapping{}
		case fields[0] == "Swap:" && fields[1] == "0" && current.end > current.start:
			clean = append(clean, current)
		}
	}
	return clean
}
