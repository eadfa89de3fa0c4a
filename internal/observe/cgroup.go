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
