package main

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([.-].*)?$`)

// licences gathers the licence texts of the modules in a binary, which must ship with it.
func licences(binary []byte) ([]byte, error) {
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return nil, err
	}
	arguments := []string{"list", "-m", "-f", "{{.Path}} {{.Version}}\t{{.Dir}}"}
	for _, module := range info.Deps {
		arguments = append(arguments, module.Path)
	}
	modules, err := exec.Command("go", arguments...).Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, fmt.Errorf("go env: %w", err)
	}
	text := []byte("benchmatrix contains these Go modules, unchanged. The source of each is at its path.\n")
	for line := range strings.Lines(string(modules) + "go.dev " + info.GoVersion + "\t" + string(root)) {
		name, dir, _ := strings.Cut(strings.TrimSpace(line), "\t")
		text = fmt.Appendf(text, "\n======== %s\n", name)
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		heading := len(text)
		for _, entry := range entries {
			if entry.IsDir() || !licenceName.MatchString(entry.Name()) {
				continue
			}
			licence, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			text = append(append(text, '\n'), licence...)
		}
		if len(text) == heading {
			return nil, fmt.Errorf("found no licence of %s in %s", name, dir)
		}
	}
	return text, nil
}
