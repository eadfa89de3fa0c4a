package main

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"regexp"
	"strings"
	"time"
)

const controlFormat = `Package: benchmatrix
Version: %s
Architecture: %s
Maintainer: The benchmatrix project
Installed-Size: %d
Suggests: openssh-client
Section: net
Priority: optional
Description: benchmarks a web server over a matrix of loads
 It runs the matrix of requests, concurrency and file size that one HCL file
 declares, names what limits each cell, and writes tables that can be compared
 between tuning changes.
`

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

// debian writes the package itself, so that a release can be made without dpkg.
func (r *release) debian(arch string, files []file) (file, error) {
	var installed []file
	var sums bytes.Buffer
	size := 0
	for _, f := range files {
		// Debian's zsh does not look in site-functions under /usr.
		f.name = "usr/" + strings.Replace(f.name, "zsh/site-functions", "zsh/vendor-completions", 1)
		if strings.HasPrefix(f.name, "usr/share/man/") {
			f.name, f.data = f.name+".gz", gzipped(f.data)
		}
		installed, size = append(installed, f), size+len(f.data)
		fmt.Fprintf(&sums, "%x  %s\n", md5.Sum(f.data), f.name)
	}
	version := debianVersion(r.version, r.date)
	control, err := tarball(".", []file{
		{"control", 0o644, fmt.Appendf(nil, controlFormat, version, arch, size/1024+1)},
		{"md5sums", 0o644, sums.Bytes()},
	}, r.date)
	if err != nil {
		return file{}, err
	}
	data, err := tarball(".", installed, r.date)
	archive := []byte("!<arch>\n")
	for _, member := range []file{{name: "debian-binary", data: []byte("2.0\n")}, {name: "control.tar.gz", data: control}, {name: "data.tar.gz", data: data}} {
		archive = fmt.Appendf(archive, "%-16s%-12d%-6d%-6d%-8s%-10d`\n", member.name, r.date.Unix(), 0, 0, "100644", len(member.data))
		if archive = append(archive, member.data...); len(member.data)%2 == 1 {
			archive = append(archive, '\n')
		}
	}
	return file{name: fmt.Sprintf("benchmatrix_%s_%s.deb", version, arch), data: archive}, err
}
