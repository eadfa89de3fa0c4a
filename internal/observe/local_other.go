//go:build !linux

package observe

// localSystem returns nil, as only Linux describes other processes in a stable form.
func localSystem() system { return nil }
