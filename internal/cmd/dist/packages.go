package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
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

// packageVersion turns what git describe says into a version that dpkg and rpm sort in
// the order of the commits.
func packageVersion(version string, date time.Time) string {
	if !numbered.MatchString(version) {
		version = "0~" + date.Format("20060102150405") + "." + version
	}
	version = preRelease.ReplaceAllString(strings.TrimPrefix(version, "v"), "~$1")
	return notInVersion.ReplaceAllString(version, "+")
}

// lintianOverrides has only what is true and intended.
const lintianOverrides = `# The binary is static on purpose, so that it runs on any Linux.
benchmatrix: statically-linked-binary [usr/bin/benchmatrix]
`

// deb adds what Debian's policy asks for, and packs the files.
func (r *release) deb(arch string, files []file) (file, error) {
	version := packageVersion(r.version, r.date)
	changelog := fmt.Appendf(nil, "benchmatrix (%s) unstable; urgency=medium\n\n  * Built from %s.\n\n -- %s  %s\n",
		version, r.version, r.maintainer, r.date.Format(time.RFC1123Z))
	files = slices.Concat(files, []file{
		{"share/doc/benchmatrix/changelog.gz", 0o644, gzipped(changelog, gzip.BestCompression)},
		{"share/lintian/overrides/benchmatrix", 0o644, []byte(lintianOverrides)},
	})
	for i := range files {
		// Debian's zsh does not look in site-functions under /usr.
		files[i].name = strings.Replace(files[i].name, "zsh/site-functions", "zsh/vendor-completions", 1)
	}
	return r.withNfpm(fmt.Sprintf("benchmatrix_%s_%s.deb", version, arch), arch, files)
}

func (r *release) rpm(arch string, files []file) (file, error) {
	machine := cmp.Or(map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[arch], arch)
	return r.withNfpm(fmt.Sprintf("benchmatrix-%s-1.%s.rpm", packageVersion(r.version, r.date), machine), arch, files)
}

// withNfpm lays the files out under usr, and has nfpm pack them in the format that the name ends in.
func (r *release) withNfpm(name, arch string, files []file) (file, error) {
	dir, err := os.MkdirTemp(r.scratch, "")
	if err != nil {
		return file{}, err
	}
	for _, f := range files {
		path := filepath.Join(dir, "usr", f.name)
		if strings.HasPrefix(f.name, "share/man/") {
			path, f.data = path+".gz", gzipped(f.data, gzip.BestCompression)
		}
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, f.data, f.mode), os.Chtimes(path, r.date, r.date))
		if err != nil {
			return file{}, err
		}
	}
	nfpm := exec.Command(r.nfpm, "package", "--config", "-", "--target", name)
	nfpm.Dir, nfpm.Stdin = dir, bytes.NewReader(nfpmConfig)
	nfpm.Env = append(os.Environ(), "VERSION="+packageVersion(r.version, r.date), "ARCH="+arch, "MAINTAINER="+r.maintainer,
		fmt.Sprint("SOURCE_DATE_EPOCH=", r.date.Unix()))
	if output, err := nfpm.CombinedOutput(); err != nil {
		return file{}, fmt.Errorf("nfpm: %w\n%s", err, output)
	}
	data, err := os.ReadFile(filepath.Join(dir, name))
	return file{name: name, data: data}, err
}
