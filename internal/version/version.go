// Package version tells which build of benchmatrix this is.
package version

import "runtime/debug"

// stamp is set by the Makefile, through the linker.
var stamp string

// String returns the version that make stamped, or else the one that the go
// command recorded, or else "devel".
func String() string {
	if stamp != "" {
		return stamp
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return unknown
	}
	return recorded(info)
}

const unknown = "devel"

func recorded(info *debug.BuildInfo) string {
	// In a Go program that imports benchmatrix, the main module is that program.
	for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if module.Path == "benchmatrix" && module.Version != "" && module.Version != "(devel)" {
			return module.Version
		}
	}
	return unknown
}
