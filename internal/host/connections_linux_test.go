package host

import (
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"benchmatrix/internal/testbed"
)

func TestTheKernelAndSSTellOfTheSameConnections(t *testing.T) {
	testbed.NeedIPv6(t)
	ss := testbed.Need(t, "ss")
	for _, at := range [][2]string{{"tcp", "127.0.0.1:0"}, {"tcp", "[::1]:0"}, {"unix", filepath.Join(testbed.Dir(t), "a 1 * 2")}} {
		listener, err := net.Listen(at[0], at[1])
		testbed.Must(t, err)
		defer listener.Close()
		address := listener.Addr().String()
		for range 3 {
			conn, err := net.Dial(at[0], address)
			testbed.Must(t, err)
			defer conn.Close()
		}
		accepted, err := listener.Accept()
		testbed.Must(t, err)
		defer accepted.Close()

		text, err := exec.Command("sh", "-c", `"$0" -tnme state listening; "$0" -tnie state established state syn-sent; "$0" -xnae`, ss).Output()
		testbed.Must(t, err)
		own := func(sockets *Sockets) []Connection {
			return slices.DeleteFunc(sockets.Connections(), func(c Connection) bool { return c.To.String() != address })
		}
		for reader, sockets := range map[string]*Sockets{"netlink": ReadSockets(Selection{Unix: true, TCP: true}), "ss": ParseSockets(string(text))} {
			all := own(sockets)
			waiting := slices.DeleteFunc(slices.Clone(all), func(c Connection) bool { return !c.Waiting })
			if len(all) != 3 || len(waiting) != 2 || sockets.Listener(all[0].To).Queued != 2 || !all[0].Local || all[0].User.Known && all[0].User.N != int64(os.Geteuid()) {
				t.Errorf("%s, by %s: %+v", address, reader, all)
			}
		}
		if except, err := netip.ParseAddrPort(address); err == nil {
			other := netip.AddrPortFrom(except.Addr().Next(), except.Port())
			if left, kept := own(ReadSockets(Selection{TCP: true, Except: except})), own(ReadSockets(Selection{TCP: true, Except: other})); len(left) != 0 || len(kept) != 3 {
				t.Errorf("%s: %d connections without it, and %d without %s", address, len(left), len(kept), other)
			}
		}
	}
}
