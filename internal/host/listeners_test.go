package host

import (
	"net/netip"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const ssOutput = `Recv-Q Send-Q Local Address:Port Peer Address:Port Process
3      511    127.0.0.1%lo:80    0.0.0.0:*  ino:11 sk:1 cgroup:/ <->
	 skmem:(r0,rb131072,t0,tb16384,f0,w0,o0,bl0,d40)
1      128    [::]:80            [::]:*     uid:33 ino:12 sk:2 v6only:1 <->
	 skmem:(r0,rb131072,t0,tb16384,f0,w0,o0,bl0,d0)
2      4096   *:81               *:*        ino:14 sk:3 v6only:0 <->
	 skmem:(r0,rb131072,t0,tb16384,f0,w0,o0,bl0,d1)
5      4096   *:81               *:*        ino:13 sk:4 v6only:0 <->
	 skmem:(r0,rb131072,t0,tb16384,f0,w0,o0,bl0,d2)
`

const tcpTables = `   0: 0100007F:0050 00000000:0000 0A 00000000:0000002A 00:00000000 00000000     0        0 21 1 0 100 0 0 10 0
   1: 0100007F:0051 0100007F:9C40 01 00000000:00000000 00:00000000 00000000     0        0 22 1 0 100 0 0 10 0
   0: 00000000000000000000000001000000:0050 00000000000000000000000000000000:0000 0A 00000000:00000001 00:00000000 00000000 0 0 23 1
`

func TestParseListeners(t *testing.T) {
	for _, c := range []struct {
		text, address string
		want          Listener
	}{
		{ssOutput, "127.0.0.1:80", Listener{Inodes: []uint32{11}, Backlog: 511, Queued: 3, Drops: Known(40)}},
		{ssOutput, "[::1]:80", Listener{Inodes: []uint32{12}, Backlog: 128, Queued: 1, Drops: Known(0)}},
		{ssOutput, "127.0.0.2:80", Listener{}},
		{ssOutput, "127.0.0.2:81", Listener{Inodes: []uint32{13, 14}, Backlog: 8192, Queued: 7, Drops: Known(3)}},
		{tcpTables, "127.0.0.1:80", Listener{Inodes: []uint32{21}, Queued: 42}},
		{tcpTables, "[::1]:80", Listener{Inodes: []uint32{23}, Queued: 1}},
		{tcpTables, "127.0.0.1:81", Listener{}},
	} {
		if diff := cmp.Diff(&c.want, ParseListeners(c.text, netip.MustParseAddrPort(c.address))); diff != "" {
			t.Errorf("%s: %s", c.address, diff)
		}
	}
}

func FuzzListeners(f *testing.F) {
	f.Add(ssOutput)
	f.Add(tcpTables)
	f.Fuzz(func(t *testing.T, text string) {
		if listener := ParseListeners(text, netip.MustParseAddrPort("127.0.0.1:80")); listener.Queued < 0 {
			t.Errorf("%+v", listener)
		}
	})
}
