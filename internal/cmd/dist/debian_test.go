package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/testbed"
)

func TestDpkgSortsVersionsInTheOrderOfTheCommits(t *testing.T) {
	dpkg := testbed.Need(t, "dpkg")
	date := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	earlier := ""
	for i, described := range []string{"f2ec5b2", "02ec5b2-dirty", "v1.0.0-rc1", "v1.0.0", "v1.0.0-3-gabcdef0", "v1.0.0-12-g0123456", "v1.0.1"} {
		version := debianVersion(described, date.Add(time.Duration(i)*time.Hour))
		if out, err := exec.Command(dpkg, "--compare-versions", earlier, "lt", version).CombinedOutput(); err != nil || len(out) > 0 {
			t.Errorf("%s does not follow %s: %v %s", version, earlier, err, out)
		}
		earlier = version
	}
}

func TestDpkgUnpacksThePackage(t *testing.T) {
	dpkgDeb, dir := testbed.Need(t, "dpkg-deb"), t.TempDir()
	r := release{version: "v1.2.3", date: time.Unix(1e9, 0)}
	deb, err := r.debian("arm64", []file{{"bin/benchmatrix", 0o755, []byte("odd")}, {"share/man/man1/benchmatrix.1", 0o644, []byte(".TH")}})
	if err != nil || deb.name != "benchmatrix_1.2.3_arm64.deb" {
		t.Fatal(deb.name, err)
	}
	path := filepath.Join(dir, deb.name)
	if err := os.WriteFile(path, deb.data, 0o644); err != nil {
		t.Fatal(err)
	}
	listing, err := exec.Command(dpkgDeb, "--vextract", path, filepath.Join(dir, "root")).CombinedOutput()
	if err != nil || !strings.Contains(string(listing), "./usr/share/man/man1/benchmatrix.1.gz") {
		t.Fatalf("%v: %s", err, listing)
	}
	if text, _ := os.ReadFile(filepath.Join(dir, "root/usr/bin/benchmatrix")); string(text) != "odd" {
		t.Errorf("the binary holds %q", text)
	}
}
