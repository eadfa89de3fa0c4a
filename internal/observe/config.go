package observe

import (
	"path"
	"strings"
)

// commandLine returns the arguments of a process, or the title that it has put in their place.
func commandLine(text string) []string {
	return strings.Split(strings.TrimRight(text, "\x00\n "), "\x00")
}

func readCommandLine(sys system, pid int) []string {
	name := procPath(pid, "cmdline")
	return commandLine(sys.Files([]string{name})[name])
}

// readConfigs returns the text of the files that a process would find by a name, which may have wildcards.
func readConfigs(sys system, pid int, name string) (texts []string) {
	const maxFiles, maxBytes = 64, 1 << 20
	// Only the first way leads into a container, and only the second is open to another user or after a chroot.
	ways := []string{procPath(pid, "root") + name, name}
	if !path.IsAbs(name) {
		ways = []string{procPath(pid, "cwd/") + name}
	}
	for _, way := range ways {
		files := []string{way}
		if strings.ContainsAny(way, "*?[") {
			files = append(files, sys.Glob(way)...)
		}
		for _, file := range files[:min(len(files), maxFiles)] {
			if size := sys.Size(file); size.Known {
				texts = append(texts, sys.ReadAt(file, 0, min(size.N, maxBytes)))
			}
		}
		if texts != nil {
			break
		}
	}
	return texts
}
