package matrix

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/weburl"
)

// serverDirPlaceholder is absolute, as the folder is, and survives any quoting.
const serverDirPlaceholder = "/benchmatrix-server-dir"

// withExponent returns the placeholder of a port as format's %v writes it.
func withExponent(port cty.Value) string { return port.AsBigFloat().Text('g', -1) }

var portWithExponent = withExponent(hclsafe.Port)

func holdsPort(text string) bool {
	return strings.Contains(text, weburl.PortPlaceholder) || strings.Contains(text, portWithExponent)
}

// fillPort returns a function that writes port in the place of server.port.
func fillPort(port string) func(string) string {
	return strings.NewReplacer(weburl.PortPlaceholder, port, portWithExponent, port).Replace
}

// namePort makes a text with the placeholder fit to be shown.
var namePort = fillPort(serverPortName)

// In returns a copy of the server with dir in the place of server.dir.
func (s *Server) In(dir string) *Server {
	return s.filled(strings.NewReplacer(serverDirPlaceholder, dir).Replace)
}

// UsesPort reports whether the server is told server.port, so that each instance needs a free port.
func (s *Server) UsesPort() bool { return s != nil && s.holdsPort }

// At returns a copy of the server with port in the place of server.port, or s if it has no such place.
func (s *Server) At(port int) *Server {
	if !s.UsesPort() {
		return s
	}
	filled := s.filled(fillPort(strconv.Itoa(port)))
	filled.holdsPort = false
	return filled
}

func (s *Server) filled(fill func(string) string) *Server {
	filled := *s
	for _, command := range []*Command{&filled.Command, &filled.Start, &filled.Stop} {
		*command = fillEach(*command, fill)
	}
	for _, texts := range []*map[string]string{&filled.Env, &filled.Files} {
		unfilled := *texts
		*texts = maps.Clone(unfilled)
		clear(*texts)
		for name, text := range unfilled {
			(*texts)[fill(name)] = fill(text)
		}
	}
	for _, text := range []*string{&filled.Ready, &filled.PIDFile, &filled.StatusURL, &filled.ErrorLog, &filled.SSH} {
		*text = fill(*text)
	}
	return &filled
}

// UsesServerPort reports whether the target's load connects to server.port. A target
// may need At without that, such as for a header.
func (t *Target) UsesServerPort() bool { return t.dialsPort }

// At returns a copy of the target with port in the place of server.port, or t if it has no such place.
func (t *Target) At(port int) *Target {
	if !t.holdsPort {
		return t
	}
	filled := t.filled(fillPort(strconv.Itoa(port)))
	filled.holdsPort, filled.dialsPort = false, false
	return filled
}

func (t *Target) filled(fill func(string) string) *Target {
	filled := *t
	filled.URLs, filled.Assets, filled.Headers = fillEach(t.URLs, fill), fillEach(t.Assets, fill), fillHeaders(t.Headers, fill)
	filled.Requests = slices.Clone(t.Requests)
	for i := range filled.Requests {
		r := &filled.Requests[i]
		r.URL, r.Headers, r.Body = fill(r.URL), fillHeaders(r.Headers, fill), fill(r.Body)
	}
	filled.Body, filled.ConnectTo, filled.Proxy = fill(t.Body), fill(t.ConnectTo), fill(t.Proxy)
	return &filled
}

func fillHeaders(headers []Header, fill func(string) string) []Header {
	filled := slices.Clone(headers)
	for i, header := range headers {
		filled[i] = Header{fill(header.Name), fill(header.Value)}
	}
	return filled
}

func fillEach(texts []string, fill func(string) string) []string {
	filled := slices.Clone(texts)
	for i, text := range texts {
		filled[i] = fill(text)
	}
	return filled
}

// finds reports whether one of the texts that visit passes to its argument matches.
func finds[T any](visit func(func(string) string) T, matches func(string) bool) (found bool) {
	visit(func(text string) string {
		found = found || matches(text)
		return text
	})
	return found
}

// firstUsing returns nil if none of the expressions depends on a name such as server.port.
// The placeholder's digits in their values are then the user's own.
func firstUsing(name string, expressions ...*expression) *expression {
	for _, e := range expressions {
		if e != nil && slices.Contains(e.columns, name) {
			return e
		}
	}
	return nil
}

var urlAtPort = regexp.MustCompile(`^[^/]*//[^/]*:` + weburl.PortPlaceholder + `(/|$)`)

func (b *targetBlock) portUser(s *scope) *expression {
	return firstUsing(serverPortName, append(b.expressions(), s.baseURL)...)
}

func (b *targetBlock) notePort(s *scope, t *Target) {
	switch t.holdsPort = b.portUser(s) != nil && finds(t.filled, holdsPort); {
	case !t.holdsPort:
	case t.Proxy != "":
		t.dialsPort = urlAtPort.MatchString(t.Proxy)
	case t.ConnectTo != "":
		t.dialsPort = holdsPort(t.ConnectTo)
	default:
		t.dialsPort = !slices.ContainsFunc(t.URLs, func(url string) bool { return !urlAtPort.MatchString(url) })
	}
}

// checkPort refuses a cell whose target has a port on which nothing would listen.
func (b *targetBlock) checkPort(s *scope, cell *Cell) {
	if !cell.Target.holdsPort || cell.Server.UsesPort() || s.old.BaseURL != "" {
		return
	}
	at := b.portUser(s).syntax.Range()
	if cell.Server == nil {
		s.fail(at, "No server for server.port", `Target %q uses server.port, but has no server in matrix %q. Name one there, as in server = "nginx".`, b.label, cell.ID.Matrix)
	} else if len(cell.Backends) > 0 {
		s.fail(at, "No server for server.port", "Target %q uses server.port, which is that of the last server, but %q is not told that port. List the server that gets the load last, and use server.port in its command, start, env or files.", b.label, cell.Server.Name)
	} else {
		s.fail(at, "No server for server.port", "Target %q uses server.port, but server %q is not told that port. Use server.port in its command, start, env or files.", b.label, cell.Server.Name)
	}
}

// checkPort refuses a server that is looked for at a port which it cannot know.
func (b *serverBlock) checkPort(s *scope, server *Server) {
	user := cmp.Or(firstUsing(serverPortName, b.ordered...), firstUsing(serversPrefix+b.label, b.ordered...))
	server.holdsPort = user != nil && finds(server.filled, holdsPort)
	told := Server{Command: server.Command, Start: server.Start, Env: server.Env, Files: server.Files}
	if server.holdsPort && !finds(told.filled, holdsPort) && !s.failed() {
		s.fail(user.syntax.Range(), "No server for server.port", "Nothing tells server %q that port. Use server.port in its command, start, env or files.", b.label)
	}
}
