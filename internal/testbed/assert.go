package testbed

import "time"

// Timeout bounds a test's waits. It is generous, for busy machines: nothing
// that works takes this long.
const Timeout = 2 * time.Minute

// Must ends the test on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Eventually waits until a condition holds, and ends the test after Timeout.
func Eventually(t T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > Timeout {
			t.Fatalf("waited %s for %s", Timeout, what)
		}
	}
}
