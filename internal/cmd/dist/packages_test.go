package main

import (
	"os/exec"
	"testing"
	"time"

	"benchmatrix/internal/testbed"
)

func TestDpkgSortsVersionsInTheOrderOfTheCommits(t *testing.T) {
	dpkg := testbed.Need(t, "dpkg")
	date := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	earlier := ""
	for i, described := range []string{"f2ec5b2", "02ec5b2-dirty", "v1.0.0-rc1", "v1.0.0", "v1.0.0-3-gabcdef0", "v1.0.0-12-g0123456", "v1.0.1"} {
		version := packageVersion(described, date.Add(time.Duration(i)*time.Hour))
		if out, err := exec.Command(dpkg, "--compare-versions", earlier, "lt", version).CombinedOutput(); err != nil || len(out) > 0 {
			t.Errorf("%s does not follow %s: %v %s", version, earlier, err, out)
		}
		earlier = version
	}
}
