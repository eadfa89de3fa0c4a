package starter

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
	"benchmatrix/internal/lazy"
	"benchmatrix/internal/textfile"
)

//go:embed config.hcl.tmpl nginx.hcl.tmpl apache.hcl.tmpl
var configLayouts embed.FS

var errNoConfig = errors.New("is a configuration of neither nginx nor Apache: it has no http or server block, and no Listen, LoadModule or Include line")

// FromConfig returns a bench.hcl for the current folder that measures a private
// instance of the nginx or Apache configuration at path, and warnings about it.
func FromConfig(path string) (file []byte, warnings []string, err error) {
	text, err := readText(path)
	if err != nil {
		return nil, nil, err
	}
	c := &config{Path: fromHere(path), Main: filepath.Base(path), Sources: map[string]string{}, dir: filepath.Dir(path)}
	c.Sources[c.Main] = c.Path
	switch {
	case isNginx(text):
		file, err = wrapNginx(c)
	case isApache(text):
		file, err = wrapApache(c)
	default:
		err = fmt.Errorf("%s %w", human.OneLine(path), errNoConfig)
	}
	return file, c.Warnings, err
}

// config is what has been learnt of a server's configuration. Templates read its exported fields.
type config struct {
	// Path is the main file, and Main its name in Sources.
	Path, Main string
	// Sources maps the name by which each file is included to its path.
	Sources map[string]string
	// Wildcards are the includes that files created later may match.
	Wildcards []wildcard
	// Addresses are the spellings of the address that is measured.
	Addresses []string
	Host      string
	TLS       bool
	Warnings  []string
	// NeedsWarmup says that the server takes connections before it has its workers.
	NeedsWarmup bool

	dir string
	// reading holds the files whose includes are being followed.
	reading []string
}

// directive is one statement, with includes replaced by what they hold.
type directive struct {
	place, name string
	args        []string
	isBlock     bool
	children    directives
}

type directives []*directive

func (d *directive) first() string {
	if len(d.args) == 0 {
		return ""
	}
	return d.args[0]
}

func (d *directive) errorf(format string, args ...any) error {
	return errors.New(human.OneLine(d.place + ": " + fmt.Sprintf(format, args...)))
}

func (list directives) named(names ...string) directives {
	return slices.DeleteFunc(slices.Clone(list), func(d *directive) bool { return !slices.Contains(names, d.name) })
}

// all returns the directives at every depth, in the order of the files.
func (list directives) all() (all directives) {
	for _, d := range list {
		all = append(append(all, d), d.children.all()...)
	}
	return all
}

func (c *config) warn(d *directive, format string, args ...any) {
	if warning := d.errorf(format, args...).Error(); !slices.Contains(c.Warnings, warning) {
		c.Warnings = append(c.Warnings, warning)
	}
}

func readText(path string) (string, error) {
	// A pipe could not be read again by the run.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", human.OneLine(path))
	}
	data, err := textfile.ReadFile(path, hclsafe.MaxSource)
	if err != nil {
		return "", err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", human.OneLine(path), err)
	}
	return text, nil
}

// fromHere makes a path below the current folder relative, so that it holds in every checkout.
func fromHere(path string) string {
	here, _ := os.Getwd()
	if relative, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return filepath.Clean(path)
}

func exists(pattern string) bool {
	matches, _ := filepath.Glob(pattern)
	return len(matches) > 0
}

func unquote(word string) string { return strings.Trim(word, `"'`) }

var statePath = lazy.Regexp(`^(\w+:)?/(var/(log|run|lock|cache)|run)/`)

// checkState warns of a path in the system's state folders in a directive that is not rewritten.
func (c *config) checkState(d *directive) {
	if slices.ContainsFunc(d.args, statePath().MatchString) {
		c.warn(d, "%s is not rewritten, and its path may be the running server's. If it writes there, add it to \"moved\" in bench.hcl.", d.name)
	}
}

var destination = lazy.Regexp(`^(?:proxy:)?(?:unix:([^|:]*)|(?:(\w+)://)?(?:[^/]*@)?([^/?]*))`)

// splitDestination returns where a proxy's URL leads, without credentials or path, and its port.
func splitDestination(url string) (address, host, port string) {
	parts := destination().FindStringSubmatch(url)
	if parts[1] != "" {
		return "unix:" + parts[1], "localhost", "unix:" + parts[1]
	}
	address = parts[3]
	if variable := strings.IndexByte(address, '$'); variable > 0 && address[variable-1] != ':' {
		address = address[:variable]
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), map[string]string{"": "80", "http": "80", "ws": "80", "https": "443", "wss": "443"}[parts[2]]
	}
	return address, host, port
}

// checkProxy warns that load leaves the private instance. It refuses a proxy to one of the
// configuration's own ports, where the running server would get the load.
func (c *config) checkProxy(d *directive, url string, ownPorts []string) error {
	address, host, port := splitDestination(url)
	ip, _ := netip.ParseAddr(host)
	if (host == "localhost" || ip.IsLoopback() || ip.IsUnspecified()) && slices.Contains(ownPorts, port) {
		return d.errorf("it passes requests to %s, where this configuration itself listens, so the load would reach the running server. Wrap a copy without this line", address)
	}
	c.warn(d, "requests are passed on to %s, so load goes there too. Run this only if you may put that under load.", address)
	return nil
}

// checkKey warns of a private key that a run as this user could not read.
func (c *config) checkKey(d *directive, path string) {
	if key, err := os.Open(path); err == nil {
		key.Close()
	} else {
		c.warn(d, "you cannot read the key %s, so the server will not start. Name a test certificate and key that you can read.", path)
	}
}

var plainHost = lazy.Regexp(`^[A-Za-z0-9][\w.-]*$`)

// render writes the file from a server's template, which gets data.
func render(layout string, data any) ([]byte, error) {
	quoteAll := func(texts []string) (quoted []string) {
		for _, text := range texts {
			quoted = append(quoted, quote(text))
		}
		return quoted
	}
	layouts := template.Must(template.New("").Funcs(template.FuncMap{
		"quote":   quote,
		"oneLine": human.OneLine,
		// inString is text for the inside of a quoted string.
		"inString": func(text string) string { return strings.TrimSuffix(quote(text)[1:], `"`) },
		"list": func(texts []string) string {
			const maxOnOneLine = 5
			if len(texts) <= maxOnOneLine {
				return "[" + strings.Join(quoteAll(texts), ", ") + "]"
			}
			var list strings.Builder
			list.WriteString("[\n")
			for line := range slices.Chunk(quoteAll(texts), maxOnOneLine-1) {
				list.WriteString(strings.Join(line, ", ") + ",\n")
			}
			return list.String() + "]"
		},
	}).ParseFS(configLayouts, "*.tmpl"))
	var file bytes.Buffer
	err := layouts.ExecuteTemplate(&file, layout, data)
	return hclwrite.Format(file.Bytes()), err
}

// rank orders sites by their drawbacks, of which the first weighs most. The lowest is measured.
func rank(drawbacks ...bool) (rank int) {
	for _, has := range drawbacks {
		if rank *= 2; has {
			rank++
		}
	}
	return rank
}
