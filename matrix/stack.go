package matrix

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/weburl"
)

// serversPrefix starts the names by which one server reaches another, such as servers.fpm.port.
const serversPrefix = "servers."

// Servers returns the cell's servers in the order in which they start: Backends, and then Server.
func (c *Cell) Servers() []*Server {
	if c.Server == nil {
		return nil
	}
	return append(slices.Clip(c.Backends), c.Server)
}

func (c *Cell) setServers(servers []*Server) {
	c.Server, c.Backends = nil, nil
	if last := len(servers) - 1; last >= 0 {
		c.Server, c.Backends = servers[last], append([]*Server(nil), servers[:last]...)
	}
}

// link is a server's use of servers.NAME.
type link struct {
	name     string
	usesPort bool
}

// RefersTo reports whether the server uses the folder or the port of the named one.
func (s *Server) RefersTo(name string) bool {
	return slices.ContainsFunc(s.links, func(l link) bool { return l.name == name })
}

// Reaching returns a copy of the server with dir and port in the place of servers.NAME.dir
// and servers.NAME.port, or s if it has no such place.
func (s *Server) Reaching(name, dir string, port int) *Server {
	if !s.RefersTo(name) {
		return s
	}
	return s.filled(fillServer(name, dir, strconv.Itoa(port)).Replace)
}

func dirPlaceholderOf(name string) string {
	// The name itself might not survive quoting.
	return fmt.Sprintf("/benchmatrix-dir-%08x", crc32.ChecksumIEEE([]byte(name)))
}

func portOf(name string) cty.Value { return cty.MustParseNumberVal(weburl.PortPlaceholderOf(name)) }

// serverValue is the value of servers.NAME.
func serverValue(name string) cty.Value {
	return cty.ObjectVal(map[string]cty.Value{"dir": cty.StringVal(dirPlaceholderOf(name)), "port": portOf(name)})
}

func fillServer(name, dir, port string) *strings.Replacer {
	return strings.NewReplacer(dirPlaceholderOf(name), dir, weburl.PortPlaceholderOf(name), port, withExponent(portOf(name)), port)
}

// findLinks notes which servers this one refers to. Its own name means the same as
// server.dir and server.port, so that a local with its address serves both ends.
func (b *serverBlock) findLinks(server *Server) *Server {
	var columns []string
	for _, e := range b.ordered {
		columns = append(columns, e.columns...)
	}
	for _, column := range slices.Compact(slices.Sorted(slices.Values(columns))) {
		name, ok := strings.CutPrefix(column, serversPrefix)
		switch {
		case !ok:
		case name == b.label:
			server = server.filled(fillServer(name, serverDirPlaceholder, weburl.PortPlaceholder).Replace)
		case server.holds(weburl.PortPlaceholderOf(name)) || server.holds(withExponent(portOf(name))):
			server.links = append(server.links, link{name, true})
		case server.holds(dirPlaceholderOf(name)):
			server.links = append(server.links, link{name, false})
		}
	}
	return server
}

func (s *Server) holds(placeholder string) bool {
	return finds(s.filled, func(text string) bool { return strings.Contains(text, placeholder) })
}

// serverNames reads a matrix's server attribute. Of each server, only the name is set.
func (v value) serverNames() (servers []*Server) {
	if v.isSet() && len(v.list()) == 0 {
		v.fail("server is an empty list. Name at least one server, or write null for none.")
	}
	for _, element := range v.list() {
		switch name := element.public().text(); {
		case v.scope.problems.full():
		case v.scope.servers[name] == nil:
			element.fail("There is no server block %s.%s", element.describe(), hclsafe.Suggest(name, v.scope.file.labels("server")))
		case indexOfServer(servers, name) >= 0:
			element.fail("Server %s is listed twice. For a second instance, write a second server block.", element.describe())
		default:
			servers = append(servers, &Server{Name: name})
		}
	}
	return servers
}

func indexOfServer(servers []*Server, name string) int {
	return slices.IndexFunc(servers, func(s *Server) bool { return s.Name == name })
}

// server returns the named server, or nil. The cell may be nil too.
func (c *Cell) server(name string) *Server {
	if c != nil {
		if i := indexOfServer(c.Servers(), name); i >= 0 {
			return c.Servers()[i]
		}
	}
	return nil
}

// evaluateServers replaces the names of a cell's servers with their blocks.
func (s *scope) evaluateServers(cell *Cell) {
	servers := cell.Servers()
	for i, named := range servers {
		servers[i] = s.servers[named.Name].forCell(s)
	}
	cell.setServers(servers)
	for i, server := range servers {
		for _, l := range server.links {
			if !s.failed() {
				s.checkLink(servers, i, l)
			}
		}
	}
}

// checkLink refuses a reference that has no value by the time that its server starts.
func (s *scope) checkLink(servers []*Server, from int, l link) {
	user := servers[from].Name
	fail := func(summary, detail string, args ...any) {
		at := firstUsing(serversPrefix+l.name, s.servers[user].ordered...).syntax.Range()
		s.fail(at, summary, "Server %q uses %s, but "+detail, append([]any{user, serversPrefix + l.name}, args...)...)
	}
	switch to := indexOfServer(servers, l.name); {
	case to < 0:
		fail("Server not listed", "matrix %q does not list that server. Name it first there, as in server = [%q, %q].", s.row.Matrix, l.name, user)
	case to > from:
		fail("Server starts later", "matrix %q starts that server after it. Put %q before %q there.", s.row.Matrix, l.name, user)
	case !servers[to].isManaged():
		fail("Server not managed", "that block has neither command nor start, so it has no folder and no port. Write out its address.")
	case l.usesPort && !servers[to].UsesPort():
		fail("No server for that port", "nothing tells server %q its port. Use server.port in its command, start, env or files.", l.name)
	}
}
