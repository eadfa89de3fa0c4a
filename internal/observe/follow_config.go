package observe

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/host"
)

// findConfigured finds, after the load, the tiers whose connections were too short for any survey. Such
// a tier is in its caller's configuration, worked along with it, and has no other client now. It has to be
// one of the known servers, which use no CPU time while they are idle.
func (f *follower) findConfigured() {
	// A proxy does not take five times the work that it takes to answer.
	const minShare = 5
	if f.first == nil {
		return
	}
	tree, now := f.front.tree, f.baseline.read()
	worked := func(pids []int) (sum time.Duration) {
		for _, pid := range pids {
			sum += max(0, now[pid]-f.baseline.first[pid]-f.baseline.rest[pid])
		}
		return sum
	}
	unfound := slices.DeleteFunc(tree.programs(), func(pid int) bool {
		return !isKnownServer(Program(tree.table[pid].name)) || worked([]int{pid}) == 0 ||
			slices.ContainsFunc(f.tiers, func(t *tier) bool { return t.tree != nil && slices.Contains(t.tree.workers, pid) })
	})
	var sockets *host.Sockets
	for i := 0; i < len(f.tiers) && len(unfound) > 0; i++ {
		from := f.tiers[i]
		if from.tree == nil || from.SSH != f.front.SSH || minShare*worked(unfound) < worked(from.tree.members) {
			continue
		}
		addresses := from.configuredAddresses()
		if len(addresses) > 0 && sockets == nil {
			sockets = f.readSockets()
		}
		if sockets == nil {
			continue
		}
		for _, at := range sockets.Endpoints(func(uint32) bool { return true }) {
			if !slices.ContainsFunc(addresses, func(address string) bool { return namesEndpoint(address, at) }) || f.isLinked(at) || f.ignored[at] {
				continue
			}
			c, listener := host.Connection{To: at, Local: true, Waiting: true}, sockets.Listener(at)
			if _, q := f.queueOf(listener); q != nil || slices.ContainsFunc(sockets.Connections(), func(c host.Connection) bool { return c.To == at && f.isActive(c) }) {
				continue
			}
			if roots, _ := f.owners(c, listener); isKnownServer(Program(tree.name(roots))) && minShare*worked(tree.descendants([]int{roots[0].pid})) > worked(from.tree.members) {
				f.connect(from, c, sockets)
			}
		}
	}
}

var (
	comment = regexp.MustCompile(`(?m)(^|\s)#.*`)
	// upstreamAddress matches nginx's and haproxy's lines that say where to connect.
	upstreamAddress = regexp.MustCompile(`(?:_pass|\bserver)\s+(?:[\w.-]+\s+)?(?:\w+://|ipv[46]@)?(?:(?:unix[:@])?(/[^\s;:]+)|([\w.:\[\]-]+:\d+))`)
	nginxInclude    = regexp.MustCompile(`\binclude\s+["']?([^\s;"']+)`)
)

// configuredAddresses returns the addresses that nginx or haproxy may connect to.
func (t *tier) configuredAddresses() []string {
	switch t.name {
	case Nginx:
		return parseUpstreams(readNginxConfig(t.system, t.mainPID))
	case HAProxy:
		return parseUpstreams(readHAProxyConfig(t.system, t.mainPID))
	}
	return nil
}

func parseUpstreams(config string) (addresses []string) {
	for _, match := range upstreamAddress.FindAllStringSubmatch(comment.ReplaceAllString(config, ""), -1) {
		addresses = append(addresses, cmp.Or(match[1], match[2]))
	}
	return addresses
}

// readNginxConfig returns the text of nginx's configuration and of the files that it includes.
func readNginxConfig(sys system, master int) string {
	const maxIncludes = 32
	title := strings.Fields(strings.Join(readCommandLine(sys, master), " "))
	option := func(name string) string {
		if i := slices.Index(title, name); i >= 0 && i+1 < len(title) {
			return title[i+1]
		}
		return ""
	}
	within := func(dir, name string) string {
		if path.IsAbs(name) {
			return name
		}
		return path.Join(dir, name)
	}
	names := []string{within(option("-p"), cmp.Or(option("-c"), "/etc/nginx/nginx.conf"))}
	var texts []string
	for i := 0; i < min(len(names), maxIncludes); i++ {
		text := comment.ReplaceAllString(strings.Join(readConfigs(sys, master, names[i]), "\n"), "")
		for _, match := range nginxInclude.FindAllStringSubmatch(text, -1) {
			if name := within(path.Dir(names[0]), match[1]); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, "\n")
}
