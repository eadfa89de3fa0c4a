package starter

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"benchmatrix/internal/lazy"
)

var (
	apacheLine     = lazy.Regexp(`(?im)^[ \t]*(Listen|LoadModule|ServerRoot|DocumentRoot|Include|IncludeOptional|<VirtualHost)[ \t]+[^;\n]+$`)
	apacheWords    = lazy.Regexp(`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\S+`)
	apacheVariable = lazy.Regexp(`\$\{([^}:]+)\}`)
	apacheExport   = lazy.Regexp(`(?m)^[ \t]*export[ \t]+(\w+)=["']?([\w./:@ -]*?)["']?[ \t]*$`)
	apachePort     = lazy.Regexp(`(?:^|:)(\d+)$`)
	apacheProxied  = lazy.Regexp(`(?i)[\[,](P|proxy)[,\]]`)

	// Apache ignores the case of directives, so all names are in lower case.
	apacheDropped = []string{"listen", "pidfile", "defaultruntimedir", "mutex", "scoreboardfile", "coredumpdirectory", "sslusestapling"}
	apacheKeys    = []string{"sslengine", "sslcertificatefile", "sslcertificatekeyfile", "sslcertificatechainfile", "sslpassphrasedialog"}
	apacheMoved   = []string{"customlog", "transferlog", "globallog", "forensiclog", "scriptlog", "scriptsock", "davlockdb"}
	apacheCaches  = []string{"sslsessioncache", "sslstaplingcache", "cachesocache", "authncachesocache"}
	// apachePaths are the variables with which Debian names the running server's files.
	apachePaths = []string{"APACHE_RUN_DIR", "APACHE_LOCK_DIR", "APACHE_LOG_DIR", "APACHE_PID_FILE"}
)

// apacheConfig fills apache.hcl.tmpl.
type apacheConfig struct {
	*config
	Program, Root          string
	Dropped, Moved, Caches []string
	// Paths and Exports are the variables that the configuration expects of its start script.
	Paths   []string
	Exports map[string]string

	// serverRoot is Root until a ServerRoot line changes it.
	serverRoot        string
	defined, exported map[string]string
	// conditions counts the sections such as <IfModule> around the line being read.
	conditions int
}

func isApache(text string) bool { return apacheLine().MatchString(text) }

func wrapApache(c *config) ([]byte, error) {
	a := &apacheConfig{
		config: c, Program: "httpd", Root: fromHere(c.dir), serverRoot: c.dir,
		Dropped: apacheDropped, Moved: apacheMoved, Caches: apacheCaches, Exports: map[string]string{},
		defined: map[string]string{}, exported: map[string]string{"APACHE_RUN_USER": "www-data", "APACHE_RUN_GROUP": "www-data"},
	}
	c.NeedsWarmup = true
	if _, err := exec.LookPath("apache2"); err == nil || exists("/usr/sbin/apache2") {
		a.Program = "apache2"
	}
	script, _ := readText(filepath.Join(c.dir, "envvars")) // Only Debian has one.
	for _, export := range apacheExport().FindAllStringSubmatch(script, -1) {
		a.exported[export[1]] = export[2]
	}
	top, err := c.parseMain(a.parse)
	if err != nil {
		return nil, err
	}
	all := top.all()
	if len(all.named("listen")) == 0 || len(all.named("loadmodule", "documentroot")) == 0 {
		return nil, (&directive{place: c.Path}).errorf("this is only a part of Apache's configuration. Give init the main file that includes it, such as apache2.conf or httpd.conf")
	}
	var ports []string
	for _, listen := range all.named("listen") {
		ports = append(ports, portOf(listen.first()))
	}
	if a.chooseSite(top, ports); !c.TLS {
		a.Dropped = slices.Concat(apacheDropped, apacheKeys)
	}
	for _, d := range all {
		if err := a.check(d, ports); err != nil {
			return nil, err
		}
	}
	return render("apache.hcl.tmpl", a)
}

func (a *apacheConfig) parse(path, text string) (directives, error) {
	var t tree
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		d, line := &directive{place: fmt.Sprintf("%s:%d", path, i+1)}, lines[i]
		for ; strings.HasSuffix(line, `\`) && i+1 < len(lines); i++ {
			line = strings.TrimSuffix(line, `\`) + lines[i+1]
		}
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if line[0] == '<' {
			line = strings.TrimSuffix(line, ">")
		}
		words := apacheWords().FindAllString(line, -1)
		d.name = strings.ToLower(unquote(words[0]))
		for _, word := range words[1:] {
			d.args = append(d.args, unquote(word))
		}
		if err := a.read(&t, d); err != nil {
			return nil, err
		}
	}
	return t.finish()
}

// read adds one directive to the tree, and acts on those that bear on reading the rest.
func (a *apacheConfig) read(t *tree, d *directive) error {
	written := d.first()
	if d.name != "<virtualhost" { // The matrix file matches its address as it is written.
		for i := range d.args {
			d.args[i] = a.expand(d, d.args[i])
		}
	}
	switch {
	case strings.Contains(d.name, "$"):
		return d.errorf("a directive whose name is a variable cannot be rewritten. Write the name out")
	case strings.HasPrefix(d.name, "</"):
		if strings.HasPrefix(d.name, "</if") {
			a.conditions--
		}
		return t.end(d)
	case strings.HasPrefix(d.name, "<"):
		if strings.HasPrefix(d.name, "<if") {
			a.conditions++
		}
		t.begin(d)
		return nil
	case d.name == "include" || d.name == "includeoptional":
		if strings.Count(written, "..") != strings.Count(d.first(), "..") {
			return d.errorf("a variable with .. in it would lead out of the private instance's folder. Write the path out")
		}
		included, err := a.include(d, d.first(), a.serverRoot, d.name == "includeoptional" || a.conditions > 0, a.parse)
		t.add(included...)
		return err
	case d.name == "define" && len(d.args) > 1:
		a.defined[d.first()] = d.args[1]
	case d.name == "serverroot":
		if a.serverRoot = d.first(); !exists(a.serverRoot) {
			return d.errorf("the ServerRoot %s is not on this machine. Run init where Apache is installed, or correct the line", a.serverRoot)
		}
	}
	t.add(d)
	return nil
}

// expand fills in variables, and notes those that the matrix file has to define.
func (a *apacheConfig) expand(d *directive, text string) string {
	return apacheVariable().ReplaceAllStringFunc(text, func(reference string) string {
		name := reference[2 : len(reference)-1]
		if value, ok := a.defined[name]; ok {
			return value
		}
		if slices.Contains(apachePaths, name) {
			if !slices.Contains(a.Paths, name) {
				a.Paths = append(a.Paths, name)
			}
			return reference
		}
		// Any other export may be a password, which must not be copied into the matrix file.
		if value, ok := a.exported[name]; ok && (name == "APACHE_RUN_USER" || name == "APACHE_RUN_GROUP") {
			a.Exports[name] = value
			return value
		}
		if value, ok := os.LookupEnv(name); ok {
			return value
		}
		a.warn(d, "%s is not defined. Export it before init and each run, or Define it.", reference)
		return reference
	})
}

// portOf returns the port of a Listen or <VirtualHost> address, or nothing for any port.
func portOf(address string) string {
	if match := apachePort().FindStringSubmatch(address); match != nil {
		return match[1]
	}
	return ""
}

// chooseSite picks the port to measure: that of the first virtual host that serves pages, without
// TLS if it can. The main server stands in for a port that has no virtual host.
func (a *apacheConfig) chooseSite(top directives, ports []string) {
	hosts := top.all().named("<virtualhost")
	portsOf := func(host *directive) (ports []string) {
		for _, address := range host.args {
			ports = append(ports, portOf(a.expand(host, address)))
		}
		return ports
	}
	onPort := func(port string) directives {
		return slices.DeleteFunc(slices.Clone(hosts), func(host *directive) bool {
			return !slices.Contains(portsOf(host), port) && !slices.Contains(portsOf(host), "")
		})
	}
	var chosen directives
	var chosenPort string
	minRank := -1
	for _, port := range ports {
		sites := onPort(port)
		isMain := len(sites) == 0
		if isMain {
			sites = directives{{children: slices.DeleteFunc(slices.Clone(top), func(d *directive) bool {
				return len(directives{d}.all().named("<virtualhost")) > 0
			})}}
		}
		for _, site := range sites {
			all := site.children.all()
			secure := slices.ContainsFunc(all.named("sslengine"), func(d *directive) bool { return strings.EqualFold(d.first(), "on") })
			isEmpty := isMain && (len(all.named("documentroot", "proxypass")) == 0 || port == "443" && !secure)
			if r := rank(isEmpty, slices.ContainsFunc(all, redirectsAll), secure, isMain); minRank < 0 || r < minRank {
				chosen, chosenPort, minRank, a.TLS = all, port, r, secure
			}
		}
	}
	for _, host := range onPort(chosenPort) {
		if !slices.Contains(a.Addresses, host.first()) {
			a.Addresses = append(a.Addresses, host.first())
		}
	}
	for _, name := range chosen.named("servername") {
		if _, host, _ := splitDestination(name.first()); plainHost().MatchString(host) {
			a.Host = cmp.Or(a.Host, host)
		}
	}
}

func redirectsAll(d *directive) bool {
	return strings.HasPrefix(d.name, "redirect") && slices.Contains(d.args, "/") ||
		d.name == "rewriterule" && len(d.args) > 1 && strings.HasPrefix(d.args[1], "https://") && !apacheProxied().MatchString(d.args[len(d.args)-1])
}

// check looks for what the private instance would share with others.
func (a *apacheConfig) check(d *directive, ports []string) error {
	switch d.name {
	case "mdomain", "<mdomain", "<mdomainset":
		return d.errorf("a second instance would renew the real certificates. Wrap a copy without mod_md")
	case "rewriterule":
		if len(d.args) > 2 && apacheProxied().MatchString(d.args[2]) && !strings.HasPrefix(d.args[1], "balancer:") {
			return a.checkProxy(d, d.args[1], ports)
		}
	case "proxypass", "proxypassmatch", "proxyremote", "proxyremotematch", "balancermember", "sethandler", "addhandler":
		for _, arg := range d.args {
			if (strings.Contains(arg, "://") || strings.HasPrefix(arg, "proxy:")) && !strings.Contains(arg, "balancer:") {
				return a.checkProxy(d, arg, ports)
			}
		}
	case "dav":
		if !strings.EqualFold(d.first(), "off") {
			a.warn(d, "Dav lets requests write to the site's real files. Point DocumentRoot at a copy, or fetch only other locations.")
		}
	case "sslcertificatekeyfile":
		if path := d.first(); a.TLS && filepath.IsAbs(path) {
			a.checkKey(d, path)
		} else if a.TLS {
			a.checkKey(d, filepath.Join(a.serverRoot, path))
		}
	case "errorlog", "cacheroot", "define":
	default:
		if !slices.Contains(slices.Concat(a.Dropped, a.Moved, a.Caches), d.name) {
			a.checkState(d)
		}
	}
	return nil
}
