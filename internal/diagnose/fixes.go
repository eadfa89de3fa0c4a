package diagnose

import (
	"fmt"
	"strings"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/internal/observe"
)

// software is a server whose settings are known by name.
type software int

const (
	otherSoftware software = iota
	apache
	nginx
	phpFPM
	haproxy
)

// identifySoftware recognises a server by its process name or its Server header.
func identifySoftware(name string) software {
	name, _, _ = strings.Cut(strings.ToLower(name), "/")
	return map[string]software{observe.Apache: apache, observe.Nginx: nginx, observe.PHPFPM: phpFPM, observe.HAProxy: haproxy}[observe.Program(name)]
}

// advice has a text for some kinds of software.
type advice map[software]string

// of returns the text for this software, or else that for any other.
func (a advice) of(s software) string {
	if text, found := a[s]; found {
		return text
	}
	return a[otherSoftware]
}

func serverFilesFix(server software, need int64) string {
	const unit = "LimitNOFILE= in its systemd unit, or ulimit -n where it starts"
	limit := suggestedLimit(need)
	// apache2ctl runs this variable as a command, and without it sets the limit to 8192.
	debian := fmt.Sprintf("APACHE_ULIMIT_MAX_FILES='ulimit -n %d' in /etc/apache2/envvars on Debian and Ubuntu, "+
		"where apache2ctl overrides any other limit; without apache2ctl, ", limit)
	own := advice{apache: debian, nginx: "worker_rlimit_nofile, or ", phpFPM: "rlimit_files in php-fpm's pool, or ", haproxy: "a higher maxconn in haproxy's global section, and "}
	return fmt.Sprintf("Raise it to %d: %s%s.", limit, own.of(server), unit)
}

const (
	userTasksFix  = `Raise it: LimitNPROC= in its systemd unit, "nproc" in /etc/security/limits.conf, or ulimit -u where it starts.`
	groupTasksFix = "Raise it: TasksMax= in its systemd unit, or the container's pids limit."
)

func isBSD(limits host.Limits) bool { return limits.OS == "freebsd" || limits.OS == "darwin" }

// suggestedLimit returns a value to set a limit to: a power of two, at least a quarter above the need.
func suggestedLimit(need int64) int64 {
	value := int64(1024)
	for value < need+need/4 && value < 1<<62 {
		value *= 2
	}
	return value
}

func raise(setting string, need int64) string {
	return fmt.Sprintf("Raise it: sysctl -w %s=%d.", setting, suggestedLimit(need))
}

// openFilesLimit describes the limit on open files that applies, with its fix.
func openFilesLimit(limits host.Limits, need int64) string {
	files := limits.OpenFiles
	ceiling := files.Ceiling()
	if ceiling != files.Hard {
		return fmt.Sprintf("kern.maxfilesperproc is %s. %s", human.Count(ceiling.N), raise("kern.maxfilesperproc", need))
	}
	fix := `"nofile" in /etc/security/limits.conf, or LimitNOFILE= in the systemd unit`
	switch limits.OS {
	case "freebsd":
		fix = `"openfiles" in /etc/login.conf`
		if files.KernelCap.Below(need) {
			fix = fmt.Sprintf("sysctl -w kern.maxfilesperproc=%d, then log in again", suggestedLimit(need))
		}
	case "darwin":
		fix = fmt.Sprintf("launchctl limit maxfiles %[1]d %[1]d, then log in again", suggestedLimit(need))
	}
	if !ceiling.Known {
		return "the limit could not be read. Raise it: " + fix + "."
	}
	return fmt.Sprintf("the hard limit is %s. Raise it: %s.", human.Count(ceiling.N), fix)
}

func fileTableFix(d Demand, limits host.Limits) string {
	setting := "fs.file-max"
	if isBSD(limits) {
		setting = "kern.maxfiles"
	}
	if !limits.FileTable.Max.Below(host.Unlimited) {
		return "Raise " + setting + "."
	}
	return raise(setting, max(limits.FileTable.Max.N, limits.FileTable.Used.N+d.sockets()))
}

func portsFix(d Demand, limits host.Limits) string {
	const minPort, maxPort = 1024, 65535
	const moreSources = " Or list more addresses in source_addresses."
	ports := limits.Ports
	switch {
	case d.ports()+ports.Live.N > maxPort-minPort+1:
		return "One address has no more: list more in source_addresses, or share the load among machines with --workers."
	case ports.Usable.Known && ports.First <= minPort && ports.Last == maxPort:
		return "The range is at its widest: free some, list more addresses in source_addresses, or share the load among machines with --workers."
	case isBSD(limits):
		return "Widen the range: sysctl -w net.inet.ip.portrange.first=1024 net.inet.ip.portrange.last=65535." + moreSources
	}
	return `Widen the range: sysctl -w net.ipv4.ip_local_port_range="1024 65535".` + moreSources
}

func socketMemorySetting(limits host.Limits) string {
	if isBSD(limits) {
		return "kern.ipc.nmbclusters"
	}
	return "net.ipv4.tcp_mem"
}

func conntrackFix(need int64) string { return raise("net.netfilter.nf_conntrack_max", need) }

// backlogFix says how to lengthen the accept queue. It names somaxconn only if that cuts the backlog, or would.
func backlogFix(d Demand, limits host.Limits, server software) string {
	own := advice{
		apache: "ListenBacklog", nginx: "backlog= on nginx's listen", phpFPM: "listen.backlog in php-fpm's pool", haproxy: "backlog in haproxy's frontend",
		otherSoftware: "the server's backlog (nginx: listen backlog=, Apache: ListenBacklog)",
	}.of(server)
	setting := "net.core.somaxconn"
	switch limits.OS {
	case "freebsd":
		setting = "kern.ipc.soacceptqueue"
	case "darwin":
		setting = "kern.ipc.somaxconn"
	}
	switch {
	case d.BuiltIn:
		return raise(setting, max(d.connections(), limits.Somaxconn.N))
	case limits.Somaxconn.Known && limits.Listener.SocketBacklog() == limits.Somaxconn:
		return fmt.Sprintf("The kernel silently cuts any larger backlog to %s. Raise %s (now %[1]s) and %[3]s, then restart the server.",
			human.Count(limits.Somaxconn.N), setting, own)
	case limits.Somaxconn.Below(d.connections()):
		return fmt.Sprintf("Raise %s (now %s) and %s.", setting, human.Count(limits.Somaxconn.N), own)
	}
	return "Raise " + own + "."
}
