package host

import (
	"fmt"
	"reflect"
	"testing"
	"time"
)

func TestCPUMeterSumsItsStretches(t *testing.T) {
	for version, group := range map[string]struct{ cgroup, mount, quotaFile, quota, stat string }{
		"1": {"1:cpu,cpuacct:/job", "1 0 0:1 / /cg rw - cgroup cgroup rw,cpu,cpuacct", "cpu.cfs_quota_us", "50000", "nr_throttled 3\nthrottled_time %d000000\n"},
		"2": {"0::/job", "1 0 0:1 / /cg rw - cgroup2 cgroup2 rw", "cpu.max", "50000 100000", "nr_throttled 3\nthrottled_usec %d000\n"},
	} {
		second := 0
		file := func(name string) string {
			return map[string]string{
				"/proc/self/status": "Cpus_allowed_list:\t1\n", "/proc/7/cgroup": group.cgroup, "/proc/self/mountinfo": group.mount,
				"/cg/job/" + group.quotaFile: group.quota, "/cg/job/cpu.cfs_period_us": "100000",
				"/cg/job/cpu.stat":  fmt.Sprintf(group.stat, 300*second),
				"/proc/stat":        fmt.Sprintf("cpu  %d 0 0 0\ncpu0 %d 0 0 0\ncpu1 %d 0 0 0\n", 190*second, 100*second, 90*second),
				"loop/schedstat":    fmt.Sprintf("%d %d 5", second*400e6, second*500e6),
				"monitor/schedstat": fmt.Sprintf("%d %d 5", second*1e6, second*900e6),
			}[name]
		}
		meter := newCPUMeter(file, 7, func() []string { return []string{"loop", "monitor"} })
		for range 2 {
			second += 10
			meter.Start()
			second++
			meter.Stop()
		}
		const ms = time.Millisecond
		want := CPUUse{CPUShare: CPUShare{CPUs: []int{1}, Quota: 0.5}, Ran: 802 * ms, Waited: 1000 * ms, Throttled: 600 * ms, Busy: 1800 * ms}
		if got := meter.Use(); !reflect.DeepEqual(got, want) {
			t.Errorf("version %s: got %+v, want %+v", version, got, want)
		}
	}
}
