package observe

import "benchmatrix/internal/host"

// parseCgroupTasks returns the directory of the process's group, or of the ancestor, that has the fewest free tasks.
func parseCgroupTasks(file host.Source, pid int) (dir string) {
	var tightest host.Quota
	for _, candidate := range host.CgroupDirs(file, pid, "pids") {
		if quota := parseTasksQuota(file, candidate); quota.Max.Known && !tightest.Free().Below(quota.Free().N) {
			tightest, dir = quota, candidate
		}
	}
	return dir
}

func parseTasksQuota(file host.Source, dir string) host.Quota {
	return host.Quota{Max: host.Field(file(dir+"/pids.max"), 0), Used: host.Field(file(dir+"/pids.current"), 0)}
}

// parseCgroupCores returns the tightest CPU quota over the process, in cores, or 0 if there is none.
func parseCgroupCores(file host.Source, pid int) (cores float64) {
	for _, dir := range host.CgroupDirs(file, pid, "cpu") {
		// Version 2 has both numbers in one file.
		both := file(dir+"/cpu.max") + " " + file(dir+"/cpu.cfs_quota_us") + " " + file(dir+"/cpu.cfs_period_us")
		if quota, period := host.Field(both, 0).N, host.Field(both, 1).N; quota > 0 && period > 0 {
			if share := float64(quota) / float64(period); cores == 0 || share < cores {
				cores = share
			}
		}
	}
	return cores
}
