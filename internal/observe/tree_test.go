package observe

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"benchmatrix/internal/host"

	"github.com/google/go-cmp/cmp"
)

// sampleSystem is a machine of files alone.
type sampleSystem struct {
	system
	files map[string]string
}

func (s sampleSystem) Files([]string) map[string]string { return s.files }

func (s sampleSystem) NumericEntries([]string) map[string][]int {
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
		want              host.Quota
	}{
		"root forks":                 {0, 1, host.Quota{}},
		"a user forks":               {33, 1, quota(50, 11)},
		"root's workers are threads": {0, 20, quota(50, 48)},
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
		tree := newProcessTree(s)
		tree.follow(tree.lookup(10))
		got, _ := tree.sample()
		want := Server{
			Software: "a) S (b", PID: 10, OpenFiles: host.Known(11), UserTasks: c.want, GroupTasks: quota(60, 59),
			Usage: Usage{Workers: host.Known(2), Threads: host.Known(int64(2 * c.threads)), Memory: host.Known(4 * 10 * 4096)},
			CPUs:  "0-63", Cores: 1.5, HasCPUQuota: true,
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func FuzzProcParsers(f *testing.F) {
	for _, seed := range []string{"1 (a) S 0 0 0 0 0 0 0 0 0 0 1 2 3 4 20 0 1 0 77 0 10 0", "0-99999999999,3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, _ := parseProcess(text)
		if p.threads < 0 || len(host.ParseCPUList(text)) > 1<<14 {
			t.Errorf("%+v", p)
		}
	})
}

func quota(limit, used int64) host.Quota {
	return host.Quota{Max: host.Known(limit), Used: host.Known(used)}
}
