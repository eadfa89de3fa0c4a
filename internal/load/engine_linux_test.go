package load_test

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"benchmatrix/internal/load"
	"benchmatrix/internal/placeholder"
	"benchmatrix/internal/testbed"
)

func init() { engines["epoll"] = load.Epoll{} }

func TestEpollAllocatesNothingPerRequest(t *testing.T) {
	for name, reply := range map[string]string{
		"small":   hello,
		"large":   "HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n" + strings.Repeat("x", 100_000),
		"chunked": "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n",
	} {
		url := serve(t, send(reply))
		few, _ := allocated(t, load.Epoll{}, get(url, 100, 8))
		many, _ := allocated(t, load.Epoll{}, get(url, 2100, 8))
		if many-few > 500 {
			t.Errorf("%s replies: %d allocations for 100 requests, and %d for 2,100", name, few, many)
		}
	}
}

func TestEpollAllocatesNothingForValues(t *testing.T) {
	id, row := placeholder.Value{Source: placeholder.ID}.Placeholder(), placeholder.Value{Source: placeholder.Row, Name: "a"}.Placeholder()
	url := serve(t, send(hello))
	count := func(requests int64) int64 {
		job := get(url, requests, 8)
		job.Target.Data, job.Target.InOrder = load.Table{Columns: []string{"a"}, Rows: [][]string{{"x y"}, {`"`}}}, true
		job.Target.Requests = []load.Request{
			{Name: "a", URL: url + "/?id=" + id, Headers: []load.Header{{Name: "X-Row", Value: row}}},
			{Name: "b", URL: url + "/" + row, Method: "POST", Body: []byte(`{"a":"` + row + `"}`)},
		}
		n, _ := allocated(t, load.Epoll{}, job)
		return n
	}
	if few, many := count(100), count(2100); many-few > 500 {
		t.Errorf("%d allocations for 100 requests, and %d for 2,100", few, many)
	}
}

// loseSegments has the client's kernel drop what conn sends, by signing it with
// a key that the client does not have. It needs no privilege.
func loseSegments(fd int, lose bool) error {
	key := unix.TCPMD5Sig{Addr: unix.SockaddrStorage{Family: unix.AF_INET}}
	copy(key.Addr.Data[2:], net.IPv4(127, 0, 0, 1).To4())
	if lose {
		key.Keylen = 1
	}
	return unix.SetsockoptTCPMD5Sig(fd, unix.IPPROTO_TCP, unix.TCP_MD5SIG, &key)
}

// deafen makes the socket drop all that it receives, so that it learns of no loss.
func deafen(fd int) error {
	dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll)
}

// The end of this reply arrives long before its start, and the kernel's timestamp is that of the end.
func TestLostSegmentCountsInLatency(t *testing.T) {
	const outage = 50 * time.Millisecond
	failures := make(chan error, len(engines))
	url := serve(t, func(conn net.Conn) {
		raw, _ := conn.(*net.TCPConn).SyscallConn()
		_ = raw.Control(func(descriptor uintptr) {
			fd := int(descriptor)
			failures <- errors.Join(deafen(fd), loseSegments(fd, true))
			_ = unix.Send(fd, []byte(hello[:20]), unix.MSG_EOR) // It must not merge with the next when it is sent again.
			_ = loseSegments(fd, false)
			_, _ = unix.Write(fd, []byte(hello[20:]))
			time.Sleep(outage)
			_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DETACH_FILTER, 0)
		})
	})
	for name, engine := range engines {
		sample := measure(t, engine, get(url, 1, 1))
		if err := <-failures; err != nil {
			testbed.Missing(t, "this kernel cannot be made to lose a segment: "+err.Error())
		}
		if sample.OK != 1 || sample.Total.Min < outage {
			t.Errorf("%s: %d good replies in %v, after an outage of %v", name, sample.OK, sample.Total.Min, outage)
		}
	}
}
