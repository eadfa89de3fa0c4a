package matrix

import (
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"benchmatrix/internal/weburl"
)

// commonWords are the usual values of settings, and the words of our own messages that a setting may equal.
var commonWords = func() map[string]bool {
	words := map[string]bool{}
	for _, word := range slices.Concat(attributeNames, columnNames(identityColumns), columnNames(outcomeColumns), strings.Fields(`
		true false null none auto default enabled disabled always never skip abort close keep-alive
		trace debug info notice warn warning error errors crit alert emerg fatal
		head post patch delete options http https http/1.0 http/1.1 gzip deflate zstd identity json text html
		nginx apache apache2 httpd event worker prefork localhost local test benchmatrix
		cell client connection connections failed file hook limit matrix reply request server target`)) {
		words[word] = true
	}
	return words
}()

func isCommonWord(text string) bool { return len(text) < 32 && commonWords[strings.ToLower(text)] }

// quantity matches a port, a count, a duration or a size.
var quantity = regexp.MustCompile(`(?i)^(\d{1,5}|\d{1,3}0{3,9}|\d{1,4}\.\d{1,3}|(\d{1,5}(\.\d{1,3})? ?([num]?s|[hkmg]|[kmg]?i?b)){1,2})$`)

// isHarmless reports whether a value is one that settings often have, and that nobody could keep secret.
func isHarmless(text string) bool {
	if text = strings.TrimSpace(text); len(text) > 64 {
		return false
	}
	return isCommonWord(text) || quantity.MatchString(text) || isLoopback(text)
}

// isLoopback takes a host, with or without a scheme and a port.
func isLoopback(text string) bool {
	host := strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(text, "http://"), "https://"), "/")
	if withPort, err := url.Parse("//" + host); err == nil && withPort.Host == host {
		host = withPort.Hostname()
	}
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback() || ip.IsUnspecified()
}

// noteEnvValues makes secrets of what env() has just read, for a value that goes into a place.
func (d *decoder) noteEnvValues(into flow) {
	for text, name := range d.evaluator.TakeEnvValues() {
		isCredential := weburl.IsCredential(name, text)
		if (isCredential || !isHarmless(text) && !d.isLabel(text)) && !d.isLocalPath(text, into == notSent && !isCredential) {
			d.secrets.addInput(text, envValue)
		}
	}
}

// isLocalPath reports whether text names something on this machine. With mayLack, it is enough
// that its topmost folder exists: that does not tell a file from the path of a URL.
func (d *decoder) isLocalPath(text string, mayLack bool) bool {
	path, _ := weburl.UnixPath(text)
	if parts := strings.SplitAfterN(path, "/", 3); mayLack && len(parts) == 3 && filepath.IsAbs(path) {
		path = parts[0] + parts[1]
	} else if mayLack && len(parts) > 1 && !filepath.IsAbs(path) {
		path = parts[0]
	}
	_, err := os.Stat(d.evaluator.Path(path))
	return err == nil && strings.ContainsAny(text, "/.")
}

// isLabel reports whether text is the name of a block, which the results show anyway.
func (d *decoder) isLabel(text string) bool {
	return d.targets[text] != nil || d.servers[text] != nil
}

// partsOf returns the pieces of a secret that turn up alone: its lines, and the host, path and query of a URL.
func partsOf(secret string) (parts []string) {
	if secret = strings.TrimSpace(secret); strings.Contains(secret, "\n") {
		for line := range strings.Lines(secret) {
			parts = append(parts, strings.TrimSpace(line))
		}
	}
	if scheme, token, _ := strings.Cut(secret, " "); strings.EqualFold(scheme, "Bearer") || strings.EqualFold(scheme, "Basic") {
		parts = append(parts, token)
	}
	u, err := weburl.Parse(secret)
	if err != nil || !u.IsAbsolute() {
		// It may be HOST:PORT, or a host that is sent in another spelling.
		u.Host, _ = weburl.ParseHost(secret)
	}
	path, query, _ := strings.Cut(u.Rest, "?")
	parts = append(parts, (&url.URL{Host: u.Host}).Hostname(), strings.TrimSuffix(path, "/"), query, u.User.Username())
	return slices.DeleteFunc(parts, isHarmless)
}
