//go:build !linux

package load

// Default returns the cheapest engine of this system.
func Default() Engine { return Portable{} }
