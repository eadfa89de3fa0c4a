package host

import (
	"os"
	"syscall"
)

// RaiseOpenFiles raises the soft limit on open files again in a Go program that has
// lowered it. The limit checks assume the hard limit. If it fails, ReadLimits shows that.
//
// Go's runtime raises the soft limit once, at the start, to one below the hard limit.
// That is left as it is, because after a call to Setrlimit child processes would no
// longer get the limit of the user's shell.
func RaiseOpenFiles() {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return
	}
	ceiling := OpenFiles{Hard: rlimitValue(limit.Max), KernelCap: readSystem().OpenFiles.KernelCap}.Ceiling()
	if rlimitValue(limit.Cur).Below(ceiling.N - 1) {
		setRlimitValue(&limit.Cur, ceiling.N)
		_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
	}
}

func readProcess(limits *Limits) {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		limits.OpenFiles.Soft, limits.OpenFiles.Hard = rlimitValue(limit.Cur), rlimitValue(limit.Max)
	}
	if syscall.Getrlimit(syscall.RLIMIT_AS, &limit) == nil {
		limits.Memory.AddressSpace.Max = rlimitValue(limit.Cur)
	}
	limits.OpenFiles.Used = countOpenFiles()
}

// rlimitNumber is signed on FreeBSD and unsigned elsewhere.
type rlimitNumber interface{ int64 | uint64 }

func rlimitValue[T rlimitNumber](n T) Value { return Known(int64(min(uint64(n), Unlimited))) }

func setRlimitValue[T rlimitNumber](field *T, n int64) { *field = T(n) }

// countDescriptors counts the entries of a directory that lists this process's descriptors.
func countDescriptors(path string) Value {
	dir, err := os.Open(path)
	if err != nil {
		return Value{}
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return Value{}
	}
	return Known(int64(len(names) - 1)) // One is the directory itself.
}
