package hub_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"benchmatrix/internal/testbed"
)

const examples = "../../examples/fleet/"

func TestTheNATSUsersTakeAnyPasswordThatIsSetAsTheFileSays(t *testing.T) {
	text, err := os.ReadFile(examples + "nats-users.conf")
	testbed.Must(t, err)
	settings := regexp.MustCompile(`(?m)^# +(\w+)='(.*)'$`).FindAllStringSubmatch(string(text), -1)
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	for _, password := range []string{"123456", "007", "1.5", "10k", "true", "$HOME", "two words; #3", `it's "a\b"`, "{[é,"} {
		for _, setting := range settings {
			t.Setenv(setting[1], strings.Replace(setting[2], "PASSWORD", escape.Replace(password), 1))
		}
		options, err := server.ProcessConfigFile(examples + "nats-users.conf")
		if err != nil || len(options.Users) != 2 {
			t.Fatalf("%q does not give two users: %v", password, err)
		}
		for _, user := range options.Users {
			if user.Password != password {
				t.Errorf("%s has the password %q, want %q", user.Username, user.Password, password)
			}
		}
	}
}

func TestTheUnitsAreValidAndRestartSlowlyAfterAnyExit(t *testing.T) {
	analyze := testbed.Need(t, "systemd-analyze")
	for _, name := range []string{"benchmatrix-hub.service", "benchmatrix-worker.service"} {
		text, err := os.ReadFile(examples + name)
		testbed.Must(t, err)
		if got := regexp.MustCompile(`(?m)^Restart.*`).FindAllString(string(text), -1); strings.Join(got, " ") != "Restart=always RestartSec=10" {
			t.Errorf("%s has %q", name, got)
		}
		// The check needs a program that is installed.
		path := filepath.Join(t.TempDir(), name)
		testbed.Must(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(text), "/usr/bin/benchmatrix", analyze)), 0o644))
		if output, err := exec.Command(analyze, "verify", path).CombinedOutput(); err != nil || strings.Contains(string(output), name) {
			t.Errorf("%s: %v\n%s", name, err, output)
		}
	}
}
