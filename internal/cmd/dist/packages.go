package main

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

//go:embed nfpm.yaml
var nfpmConfig []byte

var (
	numbered     = regexp.MustCompile(`^v?[0-9]+\.[0-9]`)
	notInVersion = regexp.MustCompile(`[^A-Za-z0-9.+~]`)
	preRelease   = regexp.MustCompile(`-(alpha|beta|rc)`)
)

// debianVersion turns what git describe says into a version that dpkg sorts in
// the order of the commits.
func debianVersion(version string, date time.Time) string {
	if !numbered.MatchString(version) {
		version = "0~" + date.Format("20060102150405") + "." + version
	}
	version = preRelease.ReplaceAllString(strings.TrimPrefix(version, "v"), "~$1")
	return notInVersion.ReplaceAllString(version, "+")
}

// debian lays the files out as Debian wants them, and has nfpm pack them.
func (r *release) debian(arch string, files []file) (file, error) {
	dir, err := os.MkdirTemp(r.scratch, "")
	if err != nil {
		return file{}, err
	}
	for _, f := range files {
		// Debian's zsh does not look in site-functions under /usr.
		path := filepath.Join(dir, "usr", strings.Replace(f.name, "zsh/site-functions", "zsh/vendor-completions", 1))
		if strings.HasPrefix(f.name, "share/man/") {
			path, f.data = path+".gz", gzipped(f.data)
		}
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, f.data, f.mode), os.Chtimes(path, r.date, r.date))
		if err != nil {
			return file{}, err
		}
	}
	version := debianVersion(r.version, r.date)
	name := fmt.Sprintf("benchmatrix_%s_%s.deb", version, arch)
	nfpm := exec.Command(r.nfpm, "package", "--config", "-", "--target", name)
	nfpm.Dir, nfpm.Stdin = dir, bytes.NewReader(nfpmConfig)
	nfpm.Env = append(os.Environ(), "VERSION="+version, "ARCH="+arch, fmt.Sprint("SOURCE_DATE_EPOCH=", r.date.Unix()))
	if output, err := nfpm.CombinedOutput(); err != nil {
		return file{}, fmt.Errorf("nfpm: %w\n%s", err, output)
	}
	data, err := os.ReadFile(filepath.Join(dir, name))
	return file{name: name, data: data}, err
}
