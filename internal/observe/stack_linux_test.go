package observe

import (
	"fmt"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"benchmatrix/internal/testbed"
)

// BenchmarkWatchStack reports the cost of watching haproxy, nginx and php-fpm under load. Run it with -benchtime 1x.
func BenchmarkWatchStack(b *testing.B) {
	const length = 20 * time.Second
	for _, children := range []int{5, 80} {
		fpm := testbed.StartPHPFPM(b, testbed.PHPFPMOptions{Children: children})
		nginx := testbed.StartNginx(b, testbed.NginxOptions{Server: fpm.NginxLocations(), NoAccessLog: true})
		proxy := testbed.StartHAProxy(b, testbed.HAProxyOptions{Upstream: nginx.Address})
		stop, _ := testbed.Start(b, exec.Command(testbed.Need(b, "wrk"), "-t1", "-c100", "-d90s", proxy.URL+"/index.php?sleep=100"))
		for _, ssh := range []string{"", "here"} {
			b.Run(fmt.Sprintf("children=%d/shell=%t", children, ssh != ""), func(b *testing.B) {
				observer, place := throughShell(b, "sh"), placeOf(proxy.Server)
				place.SSH = ssh
				sh := observer.shells["here"]
				spent := func() time.Duration { return cpuTime(b, syscall.RUSAGE_SELF) + shellTime(b, sh) }
				// The second watch is like all further ones in a run.
				for _, watched := range []time.Duration{length, time.Second} {
					begun := spent()
					watch := observer.Watch(b.Context(), place)
					started := spent()
					time.Sleep(watched)
					sampled := spent()
					if seen := watch.Stop(); len(seen.Backends) != 2 {
						b.Fatalf("found %d backends", len(seen.Backends))
					}
					b.ReportMetric(float64(started-begun+spent()-sampled)/1e6, "start+stop-cpu-ms")
					b.ReportMetric(100*float64(sampled-started)/float64(watched), "%core/"+watched.String())
				}
			})
		}
		stop()
	}
}
