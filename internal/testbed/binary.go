package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// The go command needs the folder and environment from before any t.Chdir or t.Setenv.
var (
	firstDir, _      = os.Getwd()
	firstEnvironment = os.Environ()
	goCommand, _     = Find("go")
)

// Binary returns the path of benchmatrix, built once for each test process.
func Binary(t T) string {
	t.Helper()
	if goCommand == "" {
		Missing(t, "go is not on the PATH")
	}
	path, err := buildBinary()
	Must(t, err)
	return path
}

var buildBinary = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp("/tmp", "testbed-")
	if err != nil {
		return "", err
	}
	if _, err := atExit(`rm -rf -- "$1"`, dir); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "benchmatrix")
	// It compiles as make build does, to share its cache, and links faster without DWARF.
	build := exec.Command(goCommand, "build", "-buildvcs=false", "-ldflags=-w", "-o", path, "benchmatrix/cmd/benchmatrix")
	build.Dir, build.Env = firstDir, append(firstEnvironment, "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", build, err, output)
	}
	// Tests also run it as other users.
	return path, os.Chmod(dir, 0o755)
})
