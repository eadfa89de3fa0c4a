// Command dist packs a release: an archive for each system, a .deb and an .rpm
// for each Linux one, and their checksums. "make dist" runs it.
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// release is what all packages have in common.
type release struct {
	version string
	// maintainer is "Name <address>".
	maintainer string
	// date is that of the commit, so that the same commit gives the same bytes.
	date time.Time
	// share holds the man pages, completions and docs, as they lie under a prefix.
	share []file
	// nfpm is the program that writes the packages, and scratch a temporary folder.
	nfpm, scratch string
}

type file struct {
	name string
	mode fs.FileMode
	data []byte
}

func main() {
	var r release
	flag.StringVar(&r.version, "version", "", "the release's version")
	flag.StringVar(&r.maintainer, "maintainer", "", "the packages' contact, as \"Name <address>\"")
	seconds := flag.Int64("date", time.Now().Unix(), "its time, in seconds since 1970")
	share := flag.String("share", "", "the folder that is installed as share/")
	flag.StringVar(&r.nfpm, "nfpm", "nfpm", "the absolute path of nfpm, or its name on the PATH")
	out := flag.String("out", "dist", "the folder to write to")
	flag.Parse()
	r.date = time.Unix(*seconds, 0).UTC()
	if err := r.pack(*share, *out, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func (r *release) pack(share, out string, targets []string) (err error) {
	if r.version == "" || r.maintainer == "" || len(targets) == 0 {
		return errors.New("it needs -version, -maintainer, -share, and targets such as linux/amd64")
	}
	if r.share, err = readTree(share, "share"); err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	if r.scratch, err = os.MkdirTemp("", "benchmatrix-dist-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.scratch)) }()
	var checksums strings.Builder
	for _, target := range targets {
		packages, err := r.packages(target)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		for _, p := range packages {
			if err := os.WriteFile(filepath.Join(out, p.name), p.data, 0o644); err != nil {
				return err
			}
			fmt.Println(filepath.Join(out, p.name))
			fmt.Fprintf(&checksums, "%x  %s\n", sha256.Sum256(p.data), p.name)
		}
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), []byte(checksums.String()), 0o644)
}

func (r *release) packages(target string) ([]file, error) {
	system, arch, _ := strings.Cut(target, "/")
	binary, err := r.build(system, arch)
	if err != nil {
		return nil, err
	}
	notices, err := licences(binary)
	if err != nil {
		return nil, err
	}
	files := slices.Concat([]file{{"bin/benchmatrix", 0o755, binary}, {"share/doc/benchmatrix/THIRD-PARTY", 0o644, notices}}, r.share)
	name := fmt.Sprintf("benchmatrix_%s_%s_%s", r.version, system, arch)
	archive, err := tarball(name, files, r.date)
	if err != nil || system != "linux" {
		return []file{{name: name + ".tar.gz", data: archive}}, err
	}
	deb, err := r.deb(arch, files)
	if err != nil {
		return nil, err
	}
	rpm, err := r.rpm(arch, files)
	return []file{{name: name + ".tar.gz", data: archive}, deb, rpm}, err
}

func (r *release) build(system, arch string) ([]byte, error) {
	path := filepath.Join(r.scratch, "benchmatrix")
	command := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w -X benchmatrix/internal/version.stamp="+r.version, "-o", path, "./cmd/benchmatrix")
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch)
	command.Stderr = os.Stderr
	if err := command.Run(); err != nil {
		return nil, fmt.Errorf("go build: %w", err)
	}
	return os.ReadFile(path)
}

func readTree(dir, as string) (files []file, err error) {
	tree := os.DirFS(dir)
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		files = append(files, file{as + "/" + name, 0o644, data})
		return err
	})
	return files, err
}
