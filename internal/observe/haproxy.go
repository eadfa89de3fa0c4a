package observe

import (
	"cmp"
	"encoding/csv"
	"slices"
	"strings"

	"benchmatrix/internal/host"
)

// haproxyLimit is a maxconn in haproxy's configuration, with the address that is bound or connected to.
type haproxyLimit struct {
	Maxconn
	address string
}

// readHAProxyConfig reads the files and folders that haproxy's command line names.
func readHAProxyConfig(sys system, pid int) string {
	var texts []string
	arguments := readCommandLine(sys, pid)
	for i, name := range arguments[1:] {
		if arguments[i] == "-f" || slices.Contains(arguments[:i+1], "--") {
			found := readConfigs(sys, pid, name)
			if found == nil {
				found = readConfigs(sys, pid, name+"/*.cfg")
			}
			texts = append(texts, found...)
		}
	}
	return strings.Join(texts, "\n")
}

func parseHAProxyLimits(text string) (limits []haproxyLimit) {
	// These are what a section's binds and servers get unless they have their own.
	type inherited struct{ frontend, server int64 }
	var defaults, own inherited
	var global int64
	var section, name string
	var binds []haproxyLimit
	endSection := func() {
		if section == "defaults" {
			defaults = own
		}
		for _, bind := range binds {
			// The lowest of the three applies.
			for _, other := range []Maxconn{{Scope: ScopeFrontend, Name: name, Limit: own.frontend}, {Scope: ScopeGlobal, Limit: global}} {
				if other.Limit > 0 && (bind.Limit == 0 || other.Limit < bind.Limit) {
					bind.Maxconn = other
				}
			}
			limits = append(limits, bind)
		}
		binds, own = nil, defaults
	}
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		// The padding stands for words that a line lacks.
		words := append(strings.Fields(line), "", "", "")
		maxconn := func(fallback int64) int64 {
			if i := slices.Index(words, "maxconn"); i >= 0 {
				return host.ParseValue(words[i+1]).N
			}
			return fallback
		}
		switch words[0] {
		case "global", "defaults", "frontend", "backend", "listen", "peers", "resolvers", "ring", "log-forward":
			if endSection(); words[0] == "defaults" {
				own = inherited{}
			}
			section, name = words[0], words[1]
		case "maxconn":
			if own.frontend = maxconn(0); section == "global" {
				global = own.frontend
			}
		case "default-server":
			own.server = maxconn(own.server)
		case "bind":
			for address := range strings.SplitSeq(words[1], ",") {
				binds = append(binds, haproxyLimit{Maxconn{Scope: ScopeBind, Name: name, Limit: maxconn(0)}, plainAddress(address)})
			}
		case "server", "server-template":
			address := words[2]
			if words[0] == "server-template" {
				address = words[3]
			}
			limits = append(limits, haproxyLimit{Maxconn{Scope: ScopeServer, Name: name + "/" + words[1], Limit: maxconn(own.server)}, plainAddress(address)})
		}
	}
	endSection()
	return slices.DeleteFunc(limits, func(l haproxyLimit) bool { return l.Limit == 0 })
}

func (t *tier) hasServerLimit() bool {
	return slices.ContainsFunc(t.maxconns, func(l haproxyLimit) bool { return l.Scope == ScopeServer })
}

// plainAddress drops a prefix such as unix@ or ipv4@.
func plainAddress(address string) string { return address[strings.IndexByte(address, '@')+1:] }

// maxconnAt returns the limit on the server at an endpoint, or on the frontend there. It is
// zero unless the configuration has exactly one.
func maxconnAt(limits []haproxyLimit, at host.Endpoint, isServer bool) (found Maxconn) {
	for _, l := range limits {
		if (l.Scope == ScopeServer) == isServer && namesEndpoint(l.address, at) {
			if found.Limit > 0 && found.Limit != l.Limit {
				return Maxconn{}
			}
			found = cmp.Or(found, l.Maxconn)
		}
	}
	return found
}

// parseHAProxyStats reads the CSV of haproxy's stats page. It picks the full server for
// which most requests wait, or else the largest full frontend.
func parseHAProxyStats(text string) (statusReading, bool) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.FieldsPerRecord, reader.LazyQuotes = -1, true
	// These first columns have kept their places in all versions.
	const proxy, name, queued, sessions, limit = 0, 1, 2, 4, 6
	if !strings.HasPrefix(text, "# pxname,svname,qcur,qmax,scur,smax,slim,") {
		return statusReading{}, false
	}
	rows, _ := reader.ReadAll()
	rows = slices.DeleteFunc(rows, func(row []string) bool { return len(row) <= limit })
	backendQueues := map[string]int64{}
	for _, row := range rows {
		if row[name] == "BACKEND" {
			backendQueues[row[proxy]] = host.ParseValue(row[queued]).N
		}
	}
	var server, frontend Maxconn
	for _, row := range rows {
		most := host.ParseValue(row[limit]).N
		if most == 0 || host.ParseValue(row[sessions]).N < most || row[name] == "BACKEND" {
			continue
		}
		// The request for this page fills a frontend that has room for one.
		if row[name] == "FRONTEND" && most > max(1, frontend.Limit) {
			frontend = Maxconn{Scope: ScopeFrontend, Name: row[proxy], Limit: most}
		} else if waiting := max(host.ParseValue(row[queued]).N, backendQueues[row[proxy]]); row[name] != "FRONTEND" && waiting > server.Waiting {
			server = Maxconn{Scope: ScopeServer, Name: row[proxy] + "/" + row[name], Limit: most, Waiting: waiting}
		}
	}
	full := cmp.Or(server, frontend)
	return statusReading{program: HAProxy, maxconn: full, full: full.Limit > 0}, true
}
