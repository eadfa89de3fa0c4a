package hub

import (
	"os/exec"
	"strings"
	"testing"
)

func TestOnlyTheCommandCompilesTheNATSServer(t *testing.T) {
	for pkg, want := range map[string]bool{"benchmatrix/exec": false, "benchmatrix/cmd/benchmatrix": true} {
		deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", pkg).CombinedOutput()
		if err != nil {
			t.Fatalf("go list %s: %v\n%s", pkg, err, deps)
		}
		if got := strings.Contains(string(deps), "nats-io/nats-server"); got != want {
			t.Errorf("%s depends on nats-server: %t, want %t", pkg, got, want)
		}
	}
}
