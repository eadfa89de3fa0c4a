package host

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// cgroupVersion names the memory controller's files in one version of control groups.
type cgroupVersion struct {
	filesystem string
	// controller is how /proc/self/cgroup lists it: version 2 has no name there.
	controller               string
	limit, usage, statPrefix string
}

var cgroupVersions = []cgroupVersion{
	{"cgroup", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"},
	{"cgroup2", "", "memory.max", "memory.current", ""},
}

// Version 1 writes "no limit" as a number just under 2^63.
const noCgroupLimit = 1 << 62

// parseCgroupMemory finds the tightest limit on the way from this process's group to the root.
func parseCgroupMemory(file Source) Quota {
	var tightest Quota
	groups, mounts := file("/proc/self/cgroup"), file("/proc/self/mountinfo")
	for _, version := range cgroupVersions {
		for _, dir := range version.directories(groups, mounts) {
			quota := version.quota(file, dir)
			if quota.Max.Known && !tightest.Free().Below(quota.Free().N) {
				tightest = quota
			}
		}
	}
	return tightest
}

func (v cgroupVersion) quota(file Source, dir string) Quota {
	limit := Field(file(path.Join(dir, v.limit)), 0)
	if !limit.Below(noCgroupLimit) {
		return Quota{}
	}
	stat := file(path.Join(dir, "memory.stat"))
	cache := valueAfter(stat, v.statPrefix+"active_file").plus(valueAfter(stat, v.statPrefix+"inactive_file"))
	used := Field(file(path.Join(dir, v.usage)), 0)
	if !used.Known || !cache.Known {
		return Quota{Max: limit}
	}
	return Quota{Max: limit, Used: Known(used.Since(cache))}
}

// directories lists the process's group and those of its ancestors that are mounted.
func (v cgroupVersion) directories(groups, mounts string) []string {
	group := v.group(groups)
	// A group outside the process's cgroup namespace shows as "/../name".
	if !path.IsAbs(group) || group != path.Clean(group) {
		return nil
	}
	for row := range strings.Lines(mounts) {
		root, mountPoint, ok := v.mount(row)
		// In a container, the mount's root is the container's own group.
		below, inside := strings.CutPrefix(group+"/", strings.TrimSuffix(root, "/")+"/")
		if !ok || !inside {
			continue
		}
		dirs := []string{mountPoint}
		for name := range strings.FieldsFuncSeq(below, func(r rune) bool { return r == '/' }) {
			dirs = append(dirs, path.Join(dirs[len(dirs)-1], name))
		}
		return dirs
	}
	return nil
}

func (v cgroupVersion) group(groups string) string {
	for row := range strings.Lines(groups) {
		parts := strings.SplitN(strings.TrimSpace(row), ":", 3)
		if len(parts) == 3 && slices.Contains(strings.Split(parts[1], ","), v.controller) {
			return parts[2]
		}
	}
	return ""
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\134`, `\`)

// mount parses a line of mountinfo, if it mounts the controller.
func (v cgroupVersion) mount(row string) (root, mountPoint string, ok bool) {
	left, right, _ := strings.Cut(row, " - "+v.filesystem+" ")
	place, options := strings.Fields(left), strings.Fields(right)
	if len(place) < 5 || len(options) < 2 {
		return "", "", false
	}
	ok = v.controller == "" || slices.Contains(strings.Split(options[1], ","), v.controller)
	return mountEscapes.Replace(place[3]), mountEscapes.Replace(place[4]), ok
}

// CgroupDirs lists the directories of a process's control group and of its ancestors,
// for one controller, in both versions of control groups.
func CgroupDirs(file Source, pid int, controller string) []string {
	groups, mounts := file("/proc/"+strconv.Itoa(pid)+"/cgroup"), file("/proc/self/mountinfo")
	return slices.Concat(
		cgroupVersion{filesystem: "cgroup", controller: controller}.directories(groups, mounts),
		cgroupVersion{filesystem: "cgroup2"}.directories(groups, mounts))
}
