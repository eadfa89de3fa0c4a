package server

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// usualPath is searched after the user's PATH. cron's is short, and an ordinary user's
// lacks the folders in which servers are installed.
const usualPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// findProgram returns the path of a program. A name with a slash is a path from workDir.
func findProgram(name, workDir string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		if !filepath.IsAbs(name) {
			name = filepath.Join(workDir, name)
		}
		_, err := os.Stat(name)
		return name, err
	}
	path := usualPath
	if i := slices.IndexFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "PATH=") }); i >= 0 {
		path = strings.TrimPrefix(env[i], "PATH=") + ":" + path
	}
	for _, dir := range filepath.SplitList(path) {
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return found, nil
		}
	}
	if strings.ContainsAny(name, " \t") {
		return "", fmt.Errorf("there is no program %q. No shell is involved: give each argument as an element of the list", name)
	}
	return "", fmt.Errorf("there is no program %q in PATH or in %s", name, usualPath)
}

// environment returns this process's variables, with extra added or replacing them.
func environment(extra map[string]string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := extra[name]
		return replaced
	})
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		env = append(env, name+"="+extra[name])
	}
	return env
}
