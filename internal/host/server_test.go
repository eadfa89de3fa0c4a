package host

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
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

// sampleSystem is a machine of files alone.
type sampleSystem struct {
	System
	files map[string]string
}

func (s sampleSystem) Files([]string) map[string]string { return s.files }

func (s sampleSystem) Numbered([]string) map[string][]int {
	var pids []string
	for name := range s.files {
		pids = append(pids, strings.TrimSuffix(strings.TrimPrefix(name, "/proc/"), "/stat"))
	}
	return map[string][]int{"/proc": numbers(pids)}
}

func (sampleSystem) Descriptors([]int) (map[int]int64, int64) { return nil, 0 }
func (sampleSystem) PageSize() int64                          { return 4096 }
func (sampleSystem) Self() int                                { return 0 }

func (s sampleSystem) add(pid int, name string, parent, user, threads int) {
	s.files[procPath(pid, "stat")] = fmt.Sprintf("%d (%s) S %d 0 0 0 0 0 0 0 0 0 1 2 3 4 20 0 %d 0 77 0 10 0\n", pid, name, parent, threads)
	s.files[procPath(pid, "status")] = fmt.Sprintf("Uid:\t%d\t0\nThreads:\t%d\nCpus_allowed_list:\t0-63\n", user, threads)
	s.files[procPath(pid, "limits")] = "Max processes   50  unlimited  processes\nMax open files   " + strconv.Itoa(pid) + "  4096  files\n"
}

func TestTheLimitsAreThoseThatBindTheServer(t *testing.T) {
	for name, c := range map[string]struct {
		mainUser, threads int
		want              Quota
	}{
		"root forks":                 {0, 1, Quota{}},
		"a user forks":               {33, 1, Quota{Known(50), Known(11)}},
		"root's workers are threads": {0, 20, Quota{Known(50), Known(48)}},
	} {
		s := sampleSystem{files: map[string]string{
			"/proc/loadavg": "0 0 0 1/200 9", "/proc/stat": "cpu  1\ncpu0 1\ncpu1 1\ncpu2 1\n",
			"/proc/10/cgroup": "0::/web/a\n", "/proc/self/mountinfo": "1 0 0:1 / /cg rw - cgroup2 none rw\n",
			"/cg/web/cpu.max": "150000 100000\n", "/cg/web/a/cpu.max": "max 100000\n",
			"/cg/web/pids.max": "60\n", "/cg/web/pids.current": "59\n", "/cg/web/a/pids.max": "max\n",
		}}
		s.add(10, "a) S (b", 1, c.mainUser, 1)
		s.add(11, "a) S (b", 10, 33, c.threads)
		s.add(12, "a) S (b", 10, 33, c.threads)
		s.add(13, "rotatelogs", 10, 33, 1)
		s.add(14, "unrelated", 1, 33, 7)
		family := NewFamily(s)
		family.Follow(family.Rooted(10))
		got, _ := family.Sample()
		want := Server{
			Software: "a) S (b", OpenFiles: Known(11), UserTasks: c.want, GroupTasks: Quota{Known(60), Known(59)},
			Usage: Usage{Workers: Known(2), Threads: Known(int64(2 * c.threads)), Memory: Known(4 * 10 * 4096)},
			CPUs:  "0-63", Cores: 1.5, Throttled: true,
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func FuzzServerParsers(f *testing.F) {
	for _, seed := range []string{ssOutput, tcpTables, "1 (a) S 0 0 0 0 0 0 0 0 0 0 1 2 3 4 20 0 1 0 77 0 10 0", "0-99999999999,3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		listener := ParseListeners(text, netip.MustParseAddrPort("127.0.0.1:80"))
		p, _ := parseProcess(text)
		if listener.Queued < 0 || p.threads < 0 || len(parseCPUList(text)) > 1<<14 {
			t.Errorf("%+v, %+v", listener, p)
		}
	})
}
