package starter

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// installedFolders are where packages keep the configuration, each before any that holds it.
var installedFolders = []string{
	"/etc/nginx", "/usr/local/etc/nginx", "/usr/local/nginx/conf", "/opt/homebrew/etc/nginx",
	"/etc/apache2", "/etc/httpd/conf", "/etc/httpd", "/usr/local/apache2/conf", "/usr/local/etc/apache24",
}

// ownCopy prefers a file beside the main one to the installed file of that name. A copy of
// /etc/nginx in a repository still says /etc/nginx, and its owner edits the copy.
func (c *config) ownCopy(path string) string {
	for _, installed := range installedFolders {
		rest, found := strings.CutPrefix(path, installed+"/")
		if !found {
			continue
		}
		own := filepath.Join(c.dir, rest)
		if installed == "/etc/httpd" {
			own = filepath.Join(c.dir, "..", rest)
		}
		if exists(own) || isPattern(rest) && filepath.Dir(rest) != "." && exists(filepath.Dir(own)) {
			return own
		}
	}
	return path
}

func isPattern(name string) bool { return strings.ContainsAny(name, "*?[") }

// parser returns the directives of one file, with its includes followed.
type parser func(path, text string) (directives, error)

// include adds the files that name stands for to the sources, and returns their directives.
// A relative name starts at root.
func (c *config) include(d *directive, name, root string, optional bool, parse parser) (all directives, err error) {
	pattern := filepath.Clean(name)
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(root, name)
	}
	pattern = c.ownCopy(pattern)
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 && !optional {
		return nil, d.errorf("there is no file %s to include. Put it there, or correct the line", pattern)
	}
	c.addWildcard(matchedName(name, pattern), pattern)
	for _, path := range paths {
		// Unlike Go's, the servers' wildcards leave out hidden files.
		if strings.HasPrefix(filepath.Base(path), ".") && !strings.HasPrefix(filepath.Base(pattern), ".") {
			continue
		}
		included, err := c.includeFile(d, matchedName(name, path), path, parse)
		if err != nil {
			return nil, err
		}
		all = append(all, included...)
	}
	return all, nil
}

// wildcard is a call of fileset that finds the files of an include at each run.
type wildcard struct {
	// Prefix starts the name by which each file is included.
	Prefix, Dir, Pattern string
	// Hidden says that files which start with a dot count too.
	Hidden bool
}

// addWildcard does nothing for a name without one. path is where the name leads.
func (c *config) addWildcard(name, path string) {
	parts := strings.Split(name, "/")
	first := slices.IndexFunc(parts, isPattern)
	if first < 0 || slices.Contains(parts[first:], "..") {
		return
	}
	pattern := strings.Join(parts[first:], "/")
	w := wildcard{
		Prefix: strings.TrimSuffix(name, pattern), Dir: fromHere(filepath.Clean(strings.TrimSuffix(path, pattern))),
		Pattern: strings.NewReplacer("{", `\{`, "}", `\}`).Replace(pattern),
		Hidden:  pattern == "**" || strings.Contains("/"+pattern, "/."),
	}
	if !slices.Contains(c.Wildcards, w) {
		c.Wildcards = append(c.Wildcards, w)
	}
}

// finds reports whether the wildcard gives a name the file at path.
func (w wildcard) finds(name, path string) bool {
	rest, ok := strings.CutPrefix(name, w.Prefix)
	return ok && path == filepath.Join(w.Dir, rest) && doublestar.MatchUnvalidated(w.Pattern, rest) && (w.Hidden || !strings.Contains("/"+rest, "/."))
}

// matchedName fills the wildcards of an include's name from a path that it matched.
func matchedName(name, path string) string {
	// The matrix file turns .. into a folder's name, so only the rest can be cleaned.
	name = strings.ReplaceAll(filepath.Clean(strings.ReplaceAll(name, "..", "\x00")), "\x00", "..")
	parts, found := strings.Split(name, "/"), strings.Split(path, "/")
	for i := 1; i <= min(len(parts), len(found)); i++ {
		if isPattern(parts[len(parts)-i]) {
			parts[len(parts)-i] = found[len(found)-i]
		}
	}
	return strings.Join(parts, "/")
}

func (c *config) includeFile(d *directive, name, path string, parse parser) (all directives, err error) {
	if target, err := os.Readlink(path); err == nil && c.ownCopy(target) != target {
		path = c.ownCopy(target)
	}
	if entries, err := os.ReadDir(path); err == nil {
		c.addWildcard(name+"/**", path+"/**")
		for _, entry := range entries {
			included, err := c.includeFile(d, name+"/"+entry.Name(), filepath.Join(path, entry.Name()), parse)
			if err != nil {
				return nil, err
			}
			all = append(all, included...)
		}
		return all, nil
	}
	path = fromHere(path)
	if slices.Contains(c.reading, path) {
		return nil, d.errorf("%s includes itself", path)
	}
	if name == c.Main || !slices.ContainsFunc(c.Wildcards, func(w wildcard) bool { return w.finds(name, path) }) {
		c.Sources[name] = path
	}
	text, err := readText(path)
	if err != nil {
		return nil, d.errorf("%v", err)
	}
	c.reading = append(c.reading, path)
	defer func() { c.reading = c.reading[:len(c.reading)-1] }()
	return parse(path, text)
}

// parseMain returns the directives of the whole configuration.
func (c *config) parseMain(parse parser) (directives, error) {
	return c.includeFile(&directive{place: c.Path}, c.Main, c.Path, parse)
}

// tree builds the blocks of one file.
type tree struct {
	top  directives
	open directives
}

func (t *tree) add(list ...*directive) {
	if len(t.open) == 0 {
		t.top = append(t.top, list...)
	} else {
		parent := t.open[len(t.open)-1]
		parent.children = append(parent.children, list...)
	}
}

func (t *tree) begin(d *directive) {
	d.isBlock = true
	t.add(d)
	t.open = append(t.open, d)
}

func (t *tree) end(d *directive) error {
	if len(t.open) == 0 {
		return d.errorf("this ends a block, and none is open")
	}
	t.open = t.open[:len(t.open)-1]
	return nil
}

func (t *tree) finish() (directives, error) {
	if len(t.open) > 0 {
		return nil, t.open[len(t.open)-1].errorf("this block is never closed")
	}
	return t.top, nil
}
