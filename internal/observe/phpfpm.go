package observe

import (
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"benchmatrix/internal/host"
)

// phpPool is a pool of php-fpm, as its configuration files have it.
type phpPool struct {
	name, listen string
	maxChildren  host.Value
}

// readPHPPools reads the configuration that a master process names in its title.
func readPHPPools(sys system, master int) []phpPool {
	file, isMaster := strings.CutPrefix(strings.TrimSpace(readCommandLine(sys, master)[0]), "php-fpm: master process (")
	if !isMaster {
		return nil
	}
	return parsePHPPools(strings.TrimSuffix(file, ")"), func(name string) []string { return readConfigs(sys, master, name) })
}

func parsePHPPools(file string, read func(pattern string) []string) []phpPool {
	const maxIncludes = 16
	var pools []phpPool
	// A later file may go on with an earlier file's pool.
	current, includes := -1, 0
	var parse func(pattern string)
	parse = func(pattern string) {
		for line := range strings.Lines(strings.Join(read(pattern), "\n")) {
			line, _, _ = strings.Cut(line, ";")
			key, value, _ := strings.Cut(line, "=")
			key, value = strings.TrimSpace(key), strings.Trim(value, " \t\r\n\"'")
			switch {
			case strings.EqualFold(key, "[global]"):
				current = -1
			case strings.HasPrefix(key, "["):
				name := strings.Trim(key, "[]")
				if current = slices.IndexFunc(pools, func(p phpPool) bool { return p.name == name }); current < 0 {
					current, pools = len(pools), append(pools, phpPool{name: name})
				}
			case key == "include" && includes < maxIncludes:
				includes++
				parse(value)
			case current < 0:
			case key == "listen":
				pools[current].listen = strings.ReplaceAll(value, "$pool", pools[current].name)
			case key == "pm.max_children":
				pools[current].maxChildren = host.ParseValue(value)
			}
		}
	}
	parse(file)
	return pools
}

// namesEndpoint reports whether an address in a configuration, such as a path, a port or a host and a port, is that of an endpoint.
func namesEndpoint(address string, at host.Endpoint) bool {
	if at.Inode != 0 {
		return address == at.Path || address != "" && !path.IsAbs(address) && strings.HasSuffix(at.Path, "/"+address)
	}
	if exact, err := netip.ParseAddrPort(address); err == nil && !exact.Addr().IsUnspecified() {
		return exact == at.Address
	}
	return address[strings.LastIndexByte(address, ':')+1:] == strconv.Itoa(int(at.Address.Port()))
}

func poolAt(pools []phpPool, at host.Endpoint) (phpPool, bool) {
	if i := slices.IndexFunc(pools, func(p phpPool) bool { return namesEndpoint(p.listen, at) }); i >= 0 {
		return pools[i], true
	}
	return phpPool{}, false
}

// poolsOfChildren returns the pool that each child names in its title. It takes over those that are known.
func poolsOfChildren(sys system, children []int, known map[int]string) map[int]string {
	pools := make(map[int]string, len(children))
	var names []string
	for _, pid := range children {
		if pools[pid] = known[pid]; pools[pid] == "" {
			names = append(names, procPath(pid, "cmdline"))
		}
	}
	files := sys.Files(names)
	for _, pid := range children {
		if pool, found := strings.CutPrefix(commandLine(files[procPath(pid, "cmdline")])[0], "php-fpm: pool "); found {
			pools[pid] = strings.TrimSpace(pool)
		}
	}
	return pools
}

// parsePHPStatus reads php-fpm's status page, as text or as JSON.
func parsePHPStatus(text string) (statusReading, bool) {
	if strings.HasPrefix(text, "{") {
		text = strings.NewReplacer(",", "\n", `"`, "", "}", "", "{", "").Replace(text)
	}
	number := func(label string) host.Value { return host.ParseValue(host.Line(text, label+":")) }
	total, idle := number("total processes"), number("idle processes")
	if !total.Known || !idle.Known || idle.N > total.N {
		return statusReading{}, false
	}
	reading := statusReading{program: PHPFPM, busy: host.Known(total.N - idle.N)}
	// The page does not give pm.max_children, but a pool that has met it was never larger.
	if host.Line(text, "process manager:") == "static" {
		reading.slots = total
	} else if most := number("max active processes"); number("max children reached").N > 0 {
		reading.slots = host.Known(max(most.N, total.N))
	}
	// It knows the queue only of a TCP socket.
	queueIsEmpty := number("listen queue len").N > 0 && number("listen queue").N == 0
	reading.full = reading.slots.Known && reading.busy.N >= reading.slots.N && !queueIsEmpty
	return reading, true
}
