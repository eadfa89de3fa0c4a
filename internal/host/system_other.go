//go:build !linux

package host

// Here returns nil, as only Linux tells about other processes in a stable form.
func Here() System { return nil }
