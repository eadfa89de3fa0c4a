package main

import (
	"slices"
	"testing"
)

func TestOnlyPagesThatEqualTheFileAreGivenBack(t *testing.T) {
	const smaps = `00400000-00500000 r-xp 00000000 fe:00 99   /opt/my tools/bm
Anonymous:             0 kB
Swap:                  0 kB
00500000-00600000 r--p 00100000 fe:00 99   /opt/my tools/bm
Anonymous:             8 kB
Swap:                  0 kB
00600000-00700000 r--p 00200000 fe:00 99   /opt/my tools/bm
Anonymous:             0 kB
Swap:                  4 kB
00700000-00800000 rw-p 00300000 fe:00 99   /opt/my tools/bm
Anonymous:             0 kB
Swap:                  0 kB
00800000-00900000 r-xp 00000000 fe:00 98   /lib/libc.so.6
Anonymous:             0 kB
Swap:                  0 kB
`
	if got, want := cleanMappings(smaps, "/opt/my tools/bm"), []mapping{{0x400000, 0x500000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
