package weburl

import (
	"errors"
	"regexp"
	"strings"
	"unicode"

	"benchmatrix/internal/lazy"
)

// ErrTitle says that the first entry of a list is a title. The second entry may be what shows that.
var ErrTitle = errors.New("it looks like a title. Remove it, or put # before it. If it is a path, start it with /")

var (
	errColumns = errors.New(`it looks like a row of a table. Keep only the URLs, or read their column, as in [for row in csvdecode(file("urls.csv")) : row.url]`)
	errTable   = errors.New(errColumns.Error() + ". If each whole line is a URL, put one of them in quotes")
)

const (
	methods = `(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|TRACE|CONNECT|PURGE|PROPFIND)`
	rooted  = `(/|(?i:https?)://)`
	ifPath  = ". If it is a path, start it with /"
)

// otherForms are the lines of other tools' files. Each would do as a path once escaped,
// and a server that answers every path would make a good result of it.
var otherForms = []struct {
	pattern func() *regexp.Regexp
	err     error
}{
	{lazy.Regexp(`^([{}\[\]]\s*,?$|\{\s*["'{]|\[\s*["'{]|"[^"]*"\s*:)`),
		errors.New(`it looks like JSON or a template. Write one URL on each line, or read a JSON list with jsondecode(file("urls.json"))`)},
	{lazy.Regexp(`\[\d+/\w{3}/\d{4}:|^\S+\s.*"` + methods + ` |^\[?(\d{4}[-/]\d\d[-/]\d\d[T\s]|(\w{3} )?\w{3} +\d+ )\d\d:\d\d`),
		errors.New(`it looks like a line of a log. Keep only the URLs, as awk '{print $7}' does for an access log`)},
	{lazy.Regexp(`^` + methods + `(\s|$)|^(?i:` + methods + `)\s+` + rooted + `|\sHTTP/\d`),
		errors.New("it has a method or a protocol, as a request or a list for vegeta does. Keep only the URL, and give each method a target that sets method")},
	{lazy.Regexp(`^\S+\s+` + methods + `(\s|$)`),
		errors.New("it has a method after the URL, as a list for siege does. Give that request a target of its own, with method and body. A space in a URL is %20")},
	{lazy.Regexp(`^(?i:[a-z][\w-]*:(\s|$)|(host|accept|cookie|authorization|referer|(x|accept|content|user|cache)-[\w-]+):)`),
		errors.New("it looks like a header or a label. Remove it, and set any header in the target's headers" + ifPath)},
	{lazy.Regexp(`^((export|local|set)\s+)?[A-Za-z_][\w.]*(\[[^\]]*\])?\s*=|^\$[({A-Z]`),
		errors.New("it sets or uses a variable, as a list for siege or a script for wrk does. Write each URL out, or use templatefile" + ifPath)},
	{lazy.Regexp(`^(curl|wget|ab|wrk|hey|siege)\s+["']?(-|` + rooted + `)|^(local\s+)?function\b.*\(|^wrk\.\w+\(`),
		errors.New("it looks like a command or a script. Keep only the URLs")},
	{lazy.Regexp(`^@.*[./]`),
		errors.New(`it names a body, as a list for vegeta does. Give that request a target of its own, with body = file("...")` + ifPath)},
	{lazy.Regexp("^(<|\\||```|[-*+>•]\\s|\\[[^\\]]*\\](\\(|$)|[-=]{3,}$)"),
		errors.New("it looks like markup, such as HTML, a sitemap, Markdown or YAML. Keep only the URLs" + ifPath)},
	{lazy.Regexp(`^(//\s|--|;\s*\pL|/\*\s)`), errors.New("it looks like a comment. Start it with #")},
	{lazy.Regexp(`\t|^["'].*["']\s*[,;]|^[,;\s]+$|^[^/?]*[,;]\s*["']?` + rooted + `|^\S+[,;]\s+[\d.]+$|^\d+[.):]?\s+` + rooted), errColumns},
	{lazy.Regexp(`^[^?\s]+\s+` + rooted + `\S|^[^?]*\s(?i:https?)://`),
		errors.New("it has more than a URL. Write one URL on each line, and nothing else. A space in a URL is %20")},
	{lazy.Regexp(`^["“„]`), errors.New("it has a quote at its start, and none at its end. Remove the quote")},
	{lazy.Regexp(`(?i)^([a-z0-9-]+\.)+(com|org|net|edu|gov|io)/`), errors.New(ErrNoScheme.Error() + ifPath)},
}

var (
	quoted       = lazy.Regexp(`^(?:"((?:[^"]|"")*)"|'([^']*)'|[“„]([^“”]*)[”“]|‘([^’]*)’|` + "`([^`]*)`" + `),?$`)
	comment      = lazy.Regexp(`\s+#.*`)
	startsRooted = lazy.Regexp(`^` + rooted)
	columnTitle  = lazy.Regexp(`(?i)^(ur[li]s?|paths?|pages?|links?|address(es)?|loc|location|endpoints?|request(_ur[li])?)$|^[\pL_ ]+([,;][\pL_ ][\pL\d_ %()]*)+$`)
	fileName     = lazy.Regexp(`\.\pL\w{1,4}($|\?)`)
	// numberColumns matches the end of a row such as /a,200. A URL may end so too, but not each of a list.
	numberColumns = lazy.Regexp(`^[^?,;]*([^?,;])(?:[,;][^,;/]*)*[,;]\d{0,4}(?:\.\d+)?$`)
)

// List cleans the entries of one list of URLs, and refuses those that are something else.
type List struct {
	first   string
	entries int
	// rows counts the entries that end like a row. afterWord says that one has its first
	// comma after something other than a digit, unlike /tile/3,4.
	rows      int
	afterWord bool
}

// Add returns an entry without its quotes and comment, or "" if nothing is left.
func (l *List) Add(entry string) (string, error) {
	text, isQuoted := clean(entry)
	if text == "" {
		return "", nil
	}
	if l.entries++; l.entries == 1 {
		l.first = text
	} else if l.entries == 2 && isTitle(l.first, text) {
		return text, ErrTitle
	}
	if !isQuoted && l.rows == l.entries-1 {
		if row := numberColumns().FindStringSubmatch(text); row != nil {
			l.rows, l.afterWord = l.rows+1, l.afterWord || row[1] < "0" || row[1] > "9"
		}
	}
	if IsRooted(text) && !strings.ContainsFunc(text, unicode.IsSpace) {
		return text, nil
	}
	for _, form := range otherForms {
		if form.pattern().MatchString(text) {
			return text, form.err
		}
	}
	return text, nil
}

// Finish returns an error if the entries together are the rows of a table.
func (l *List) Finish() error {
	if l.entries > 1 && l.rows == l.entries && l.afterWord {
		return errTable
	}
	return nil
}

func clean(entry string) (text string, isQuoted bool) {
	if strings.Contains(entry, "#") {
		entry = comment().ReplaceAllString(entry, "")
	}
	if IsRooted(entry) {
		return entry, false
	}
	parts := quoted().FindStringSubmatch(entry)
	if parts == nil {
		return entry, false
	}
	parts[1] = strings.ReplaceAll(parts[1], `""`, `"`)
	if text = strings.TrimSpace(strings.Join(parts[1:], "")); strings.HasPrefix(text, "#") {
		return "", true
	}
	return text, true
}

// IsRooted reports whether a URL starts with a slash, http:// or https://.
func IsRooted(text string) bool {
	return strings.HasPrefix(text, "/") || startsRooted().MatchString(text)
}

// isTitle tells a title from a relative URL by the entry after it.
func isTitle(first, second string) bool {
	if IsRooted(first) || fileName().MatchString(first) {
		return false
	}
	if columnTitle().MatchString(first) {
		return IsRooted(second) || strings.ContainsAny(first, ",;") && strings.Contains(second, "/")
	}
	return strings.Contains(first, " ") && (IsRooted(second) || columnTitle().MatchString(second))
}
