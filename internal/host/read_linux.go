package host

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const uptimeClock = unix.CLOCK_BOOTTIME

func readFile(name string) string {
	text, err := os.ReadFile(name)
	if err != nil {
		return ""
	}
	return string(text)
}

func readSystem() Limits { return ParseLinux(readFile, int64(os.Getpagesize())) }

// ReadCounters reads only the counters of this machine's limits.
func ReadCounters() Counters { return readCounters(readFile) }

func readTimeWait() Value { return parseTimeWait(readFile("/proc/net/sockstat")) }

func readCPUModel() string { return parseCPUModel(readFile("/proc/cpuinfo")) }

// ReadCPU reads the time that the machine's cores have spent so far.
func ReadCPU() CPUTimes { return parseCPUTimes(readFile("/proc/stat")) }

func countOpenFiles() Value { return countDescriptors("/proc/self/fd") }

// NewCPUMeter returns a meter of this process.
func NewCPUMeter() *CPUMeter {
	return newCPUMeter(readFile, os.Getpid(), func() []string {
		threads, _ := filepath.Glob("/proc/self/task/*") // It fails only on a bad pattern.
		return threads
	})
}

// forcedBufferOptions let a privileged process exceed the maximum of a buffer.
var forcedBufferOptions = map[int]int{unix.SO_RCVBUF: unix.SO_RCVBUFFORCE, unix.SO_SNDBUF: unix.SO_SNDBUFFORCE}
