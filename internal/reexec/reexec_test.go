package reexec

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
)

func init() {
	Main("echo", func() error {
		input, err := io.ReadAll(os.Stdin)
		fmt.Printf("%s on %d", input, runtime.GOMAXPROCS(0))
		return err
	})
}

func TestAHelperUsesOneCore(t *testing.T) {
	t.Setenv("GOMAXPROCS", "8")
	command, err := Command("echo")
	if err != nil {
		t.Fatal(err)
	}
	command.Stdin = strings.NewReader("hello")
	if got, err := command.Output(); err != nil || string(got) != "hello on 1" {
		t.Errorf("got %q and the error %v", got, err)
	}
}
