package version

import (
	"runtime/debug"
	"testing"
)

func TestRecordedVersionIsBenchmatrixsOwn(t *testing.T) {
	ours, theirs := debug.Module{Path: "benchmatrix", Version: "v1.2.3"}, debug.Module{Path: "other", Version: "v9.0.0"}
	for _, c := range []struct {
		info debug.BuildInfo
		want string
	}{
		{debug.BuildInfo{Main: ours}, "v1.2.3"},
		{debug.BuildInfo{Main: theirs, Deps: []*debug.Module{&ours}}, "v1.2.3"},
		{debug.BuildInfo{Main: debug.Module{Path: "benchmatrix", Version: "(devel)"}}, "devel"},
	} {
		if got := recorded(&c.info); got != c.want {
			t.Errorf("main module %v: got %q, want %q", c.info.Main, got, c.want)
		}
	}
}
