package starter

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"benchmatrix/internal/lazy"
)

// The matrix file splits the configuration with these same patterns, so it rewrites what init saw.
// Together they match any text.
const (
	nginxSpace     = `(?:\s|#.*\n)*`
	nginxWord      = `(?s:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?:\\.|\$[{]|[^\s;{}#])(?:\\.|\$[{]|[^\s;{])*)`
	nginxStatement = `(?P<lead>${local.space})(?P<text>(?P<name>${local.word}|)${local.space}(?P<first>${local.word}|)` +
		`(?P<rest>(?:${local.space}${local.word})*)${local.space}(?P<end>[;{}]|$))`
)

var (
	nginxStatements = lazy.Regexp(strings.NewReplacer("${local.space}", nginxSpace, "${local.word}", nginxWord).Replace(nginxStatement))
	nginxWords      = lazy.Regexp(nginxSpace + "(" + nginxWord + ")")

	nginxDropped = []string{
		"daemon", "pid", "lock_file", "working_directory", "ssl_stapling",
		"client_body_temp_path", "fastcgi_temp_path", "proxy_temp_path", "scgi_temp_path", "uwsgi_temp_path",
	}
	nginxKeys   = []string{"ssl", "ssl_certificate", "ssl_certificate_key", "ssl_password_file"}
	nginxMoved  = []string{"access_log", "fastcgi_cache_path", "proxy_cache_path", "scgi_cache_path", "uwsgi_cache_path"}
	nginxPasses = []string{"proxy_pass", "fastcgi_pass", "grpc_pass", "memcached_pass", "scgi_pass", "uwsgi_pass"}
	// nginxBeside name files that nginx looks for beside its main one.
	nginxBeside = lazy.Regexp(`^(auth_basic_user_file|(\w+_)?ssl_(\w*certificate(_key)?|crl|dhparam|password_file|session_ticket_key|stapling_file))$`)
	// nginxTables are blocks that hold data in place of directives.
	nginxTables = []string{"map", "geo", "types", "split_clients", "charset_map"}
)

// nginxConfig fills nginx.hcl.tmpl.
type nginxConfig struct {
	*config
	Space, Word, Statement string
	Dropped, Moved         []string
	// Beside lists the directives whose relative paths start at Folder.
	Beside []string
	Folder string
	// Prefix is nginx's -p, if the built-in one will not do.
	Prefix string
	// IsSnippet says that the main file belongs inside an http block, with MIMETypes if there are any.
	IsSnippet bool
	MIMETypes string
}

// splitNginx returns each statement with the character that ends it, which is empty at the end of the text.
func splitNginx(path, text string) (list directives, ends []string) {
	line := 1
	for _, match := range nginxStatements().FindAllStringSubmatch(text+"\n", -1) {
		group := func(name string) string { return match[nginxStatements().SubexpIndex(name)] }
		d := &directive{place: fmt.Sprintf("%s:%d", path, line+strings.Count(group("lead"), "\n")), name: unquote(group("name"))}
		line += strings.Count(match[0], "\n")
		for _, word := range nginxWords().FindAllStringSubmatch(group("first")+group("rest"), -1) {
			d.args = append(d.args, unquote(word[1]))
		}
		if group("text") != "" {
			list, ends = append(list, d), append(ends, group("end"))
		}
	}
	return list, ends
}

func isNginx(text string) bool {
	list, ends := splitNginx("", text)
	for i, d := range list {
		if ends[i] == "{" && (d.name == "location" || len(d.args) == 0 && slices.Contains([]string{"events", "http", "server"}, d.name)) {
			return true
		}
	}
	return false
}

func (n *nginxConfig) parse(path, text string) (directives, error) {
	var t tree
	list, ends := splitNginx(path, text)
	for i, d := range list {
		var err error
		switch end := ends[i]; {
		case end == "{" && strings.HasSuffix(d.name, "_by_lua_block"):
			err = d.errorf("Lua code cannot be told from the directives around it. Move it into a file, with %s_file", strings.TrimSuffix(d.name, "_block"))
		case end == "{":
			t.begin(d)
		case end == "}" && d.name == "":
			err = t.end(d)
		case end != ";":
			err = d.errorf("this directive does not end with a semicolon")
		case d.name == "include":
			var included directives
			included, err = n.include(d, d.first(), n.rootOf(d.first()), isPattern(d.first()), n.parse)
			t.add(included...)
		default:
			t.add(d)
		}
		if err != nil {
			return nil, err
		}
	}
	return t.finish()
}

// rootOf returns the folder at which a relative name starts: that of nginx.conf. For a site's
// file that is the folder above, and stock files such as mime.types may be only the installed ones.
func (n *nginxConfig) rootOf(name string) string {
	if !isPattern(name) {
		for _, root := range slices.Concat([]string{n.dir, filepath.Join(n.dir, "..")}, installedFolders) {
			if exists(filepath.Join(root, name)) && (root == n.dir || exists(filepath.Join(root, "nginx.conf"))) {
				return root
			}
		}
	}
	return n.dir
}

func wrapNginx(c *config) ([]byte, error) {
	n := &nginxConfig{config: c, Space: nginxSpace, Word: nginxWord, Statement: nginxStatement, Dropped: nginxDropped, Moved: nginxMoved}
	top, err := c.parseMain(n.parse)
	if err != nil {
		return nil, err
	}
	if other := top.named("stream", "mail"); len(other) > 0 {
		return nil, other[0].errorf("the servers of a %s block cannot be made private. Wrap a copy without it, or the file of one site", other[0].name)
	}
	servers := top.named("server")
	if n.IsSnippet = len(servers) > 0; n.IsSnippet {
		if types := filepath.Join(n.rootOf("mime.types"), "mime.types"); exists(types) && !slices.ContainsFunc(top, func(d *directive) bool { return d.name == "types" }) {
			n.MIMETypes, c.Sources["mime.types"] = "mime.types", fromHere(types)
		}
	}
	for _, http := range top.named("http") {
		servers = append(servers, http.children.named("server")...)
	}
	if len(servers) == 0 {
		return nil, (&directive{place: c.Path}).errorf("it has no server block, and includes none. Give init the file that has one")
	}
	if err := n.chooseSite(servers); err != nil {
		return nil, err
	}
	if !c.TLS {
		n.Dropped = slices.Concat(nginxDropped, nginxKeys)
	}
	var ports, upstreams []string
	for _, server := range servers {
		for _, l := range listensOf(server) {
			ports = append(ports, l.port)
		}
	}
	for _, upstream := range top.all().named("upstream") {
		upstreams = append(upstreams, upstream.first())
	}
	if err := n.check(top, ports, upstreams); err != nil {
		return nil, err
	}
	return render("nginx.hcl.tmpl", n)
}

// check looks for what the private instance would share with others, and for relative paths.
func (n *nginxConfig) check(list directives, ports, upstreams []string) (err error) {
	for _, d := range list {
		_, host, _ := splitDestination(d.first())
		switch {
		case slices.Contains(nginxTables, d.name):
			if entries := d.children.named(slices.Concat(n.Dropped, n.Moved, []string{"listen", "error_log"})...); len(entries) > 0 {
				n.warn(entries[0], `this entry would be rewritten as the directive %s. Write it as \%[1]s.`, entries[0].name)
			}
		case d.isBlock:
			err = n.check(d.children, ports, upstreams)
		case slices.Contains(n.Dropped, d.name), slices.Contains(n.Moved, d.name), d.name == "error_log", d.name == "listen":
		case slices.Contains(nginxPasses, d.name) && !slices.Contains(upstreams, host), d.name == "server":
			err = n.checkProxy(d, d.first(), ports)
		case (d.name == "dav_methods" || strings.HasSuffix(d.name, "_store")) && d.first() != "off":
			n.warn(d, "%s lets requests write to the site's real files. Point root at a copy, or fetch only other locations.", d.name)
		case nginxBeside().MatchString(d.name):
			err = n.checkBeside(d)
		case (d.name == "root" || d.name == "alias") && !filepath.IsAbs(d.first()) && exists(filepath.Join(n.dir, d.first())):
			n.Prefix = fromHere(n.dir)
		default:
			n.checkState(d)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (n *nginxConfig) checkBeside(d *directive) (err error) {
	path := d.first()
	if strings.ContainsAny(path, "$:") || path == "off" {
		return nil
	}
	if !filepath.IsAbs(path) {
		n.Folder, err = filepath.Abs(cmp.Or(n.Folder, n.rootOf(path)))
		path = filepath.Join(n.Folder, path)
		if !slices.Contains(n.Beside, d.name) {
			n.Beside = append(n.Beside, d.name)
		}
	}
	if d.name == "ssl_certificate_key" {
		n.checkKey(d, path)
	}
	return err
}

// nginxListen is a listen line. One that nginx implies has no spelling.
type nginxListen struct {
	spelling, host, port string
	flags                []string
}

var nginxAddress = lazy.Regexp(`^(?s)(?:(\d+)|(.*?)(?::(\d+))?)$`)

func listensOf(server *directive) (listens []nginxListen) {
	for _, d := range server.children.named("listen") {
		parts := nginxAddress().FindStringSubmatch(d.first())
		l := nginxListen{spelling: d.first(), host: parts[2], port: cmp.Or(parts[1], parts[3], "80"), flags: d.args[min(1, len(d.args)):]}
		if strings.HasPrefix(l.host, "unix:") {
			l.port = l.host
		} else if l.host == "*" || l.host == "0.0.0.0" {
			l.host = ""
		}
		listens = append(listens, l)
	}
	if listens == nil {
		return []nginxListen{{port: "80"}}
	}
	return listens
}

// chooseSite picks the address to measure: one of the first server that serves pages, without TLS if it can.
func (n *nginxConfig) chooseSite(servers directives) error {
	// A flag on one listen line holds for all servers of its address.
	flags, spellings := map[[2]string][]string{}, map[[2]string][]string{}
	for _, server := range servers {
		for _, l := range listensOf(server) {
			if address := [2]string{l.host, l.port}; l.spelling != "" && !slices.Contains(l.flags, "quic") {
				flags[address], spellings[address] = append(flags[address], l.flags...), append(spellings[address], l.spelling)
			}
		}
	}
	var chosen *directive
	var minRank int
	for _, server := range servers {
		for _, l := range listensOf(server) {
			address := [2]string{l.host, l.port}
			has := func(flag string) bool { return slices.Contains(flags[address], flag) }
			if l.spelling == "" && len(spellings) > 0 {
				n.warn(server, "this server has no listen line, so the private instance leaves it out. To measure it, add: listen 80;")
				continue
			}
			if slices.Contains(l.flags, "quic") || has("proxy_protocol") || has("http2") && !has("ssl") {
				continue
			}
			if r := rank(onlyRefers(server), isStatusOnly(server), has("ssl")); chosen == nil || r < minRank {
				chosen, minRank, n.TLS = server, r, has("ssl")
				n.Addresses = slices.Compact(slices.Sorted(slices.Values(spellings[address])))
			}
		}
	}
	if chosen == nil {
		return servers[0].errorf("no server takes HTTP/1.1 without the PROXY protocol. Add a plain listen line to the one to measure")
	}
	for _, names := range chosen.children.named("server_name") {
		for _, name := range names.args {
			if name = strings.Replace(strings.TrimPrefix(name, "."), "*", "www", 1); n.Host == "" && plainHost().MatchString(name) {
				n.Host = name
			}
		}
	}
	return nil
}

// onlyRefers reports whether a server answers / with a redirect or a refusal.
func onlyRefers(server *directive) bool {
	list := slices.Clone(server.children)
	for _, location := range server.children.named("location") {
		if location.first() == "/" {
			list = append(list, location.children...)
		}
	}
	return slices.ContainsFunc(list, func(d *directive) bool {
		return d.name == "return" && !strings.HasPrefix(d.first(), "2") ||
			d.name == "rewrite" && len(d.args) > 1 && strings.HasPrefix(d.args[1], "https://")
	})
}

func isStatusOnly(server *directive) bool {
	all := server.children.all()
	return len(all.named("stub_status")) > 0 && len(all.named("location")) == 1 && len(all.named("root")) == 0
}
