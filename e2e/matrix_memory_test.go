package e2e

import (
	"strings"
	"testing"
)

func TestTwoLargeSidesAreRefusedUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	const start = "variable \"v\" { default = 1 }\n"
	for _, text := range []string{
		`target "tagged" { url = "/${var.v}" }` + "\n" + matrixOf("m", `requests = 100000; concurrency = range(1, 100001)`),
		`target "tagged" { urls = file("urls") }` + "\n" + oneRequest,
	} {
		w := newWorkspace(t, files{"bench.hcl": start + text, "urls": strings.Repeat("/a\n", 2_600_000)})
		w.withLimit("-v 2000000").run("plan", "bench.hcl", "--against", "v=2").wantStatus(2).wantStderr("Past a limit")
	}
}
