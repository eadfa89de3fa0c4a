package starter

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"benchmatrix/internal/human"
	"benchmatrix/internal/importer"
	"benchmatrix/internal/lazy"
	"benchmatrix/internal/limit"
	"benchmatrix/internal/tlsname"
	"benchmatrix/internal/weburl"
)

var abProgram = lazy.Regexp(`(?i)^ab[s2]?(\.exe)?$`)

// IsAB reports whether a word names the program ab.
func IsAB(word string) bool {
	return !strings.Contains(word, "://") && abProgram().MatchString(filepath.Base(word))
}

// abLeftOut says, for each flag that has no attribute, what takes its place.
var abLeftOut = map[byte]string{
	'b': "socket buffers keep the kernel's size",
	'I': "a host name is always sent in the TLS handshake",
	'l': "replies of any length are good already, unless the target has a size",
	'r': "a run always goes on after an error, and max_error_pct says how many are allowed",
	'e': `"benchmatrix report --view percentiles --format csv" prints the percentiles`,
	'g': "the time of each single request is not kept",
	'q': `"benchmatrix run --quiet" prints no progress`,
	'v': `"benchmatrix report --view detail" shows the status codes and errors`,
	'w': `"benchmatrix report --format html" prints HTML`,
	'x': abLayoutOnly, 'y': abLayoutOnly, 'z': abLayoutOnly, 'd': abLayoutOnly, 'S': abLayoutOnly,
}

const abLayoutOnly = "it only changes what ab prints"

// translation turns an ab command line into a matrix file.
type translation struct {
	importer.ABCommand
	draft
	url weburl.URL
}

// FromAB returns a matrix file that does what ab does with these arguments, and
// notices of what differs or has to be set. The file has the notices as comments.
func FromAB(args []string) (file []byte, notices []string, err error) {
	command, err := importer.ParseAB(args)
	if err != nil {
		return nil, nil, err
	}
	t := &translation{ABCommand: command}
	if t.url, err = weburl.Parse(command.URL); err != nil {
		return nil, nil, fmt.Errorf("ab's URL is not valid: %w", err)
	}
	if t.has('V') || t.has('h') {
		return nil, nil, errors.New("with -V or -h, ab measures nothing")
	}
	if t.Concurrency > limit.MaxConcurrency {
		return nil, nil, fmt.Errorf("-c is over the limit of %s connections", human.Count(limit.MaxConcurrency))
	}
	t.set("url", quote(t.url.Rest))
	if err := errors.Join(t.addMethod(), t.addProxy()); err != nil {
		return nil, nil, err
	}
	if source, given := t.last('B'); given {
		t.addSource("-B", source)
	}
	t.addTLS(t.addHeaders())
	load := t.load()
	t.nameLeftOut()
	id := t.Identity()
	return t.render(outline{
		source: "an ab command line", baseURL: t.url.Scheme + "://" + t.url.Host, target: id.Target, matrix: id.Matrix, load: load,
		aboutTarget: `"benchmatrix import" gives ab's output these same names, so that the two can be diffed.`,
	})
}

// last returns a flag's value. Of several, ab uses the last.
func (t *translation) last(letter byte) (value string, given bool) {
	for _, flag := range t.Flags {
		if flag.Letter == letter {
			value, given = flag.Value, true
		}
	}
	return value, given
}

func (t *translation) has(letter byte) bool {
	_, given := t.last(letter)
	return given
}

func (t *translation) nameLeftOut() {
	named := map[byte]bool{}
	for _, flag := range t.Flags {
		if why := abLeftOut[flag.Letter]; why != "" && !named[flag.Letter] {
			named[flag.Letter] = true
			t.leaveOut("-"+string(rune(flag.Letter)), why)
		}
	}
}

func (t *translation) addTLS(host string) {
	certificate, hasCertificate := t.last('E')
	if t.url.Scheme != "https" {
		for _, letter := range "EfZ" {
			if t.has(byte(letter)) {
				t.leaveOut("-"+string(letter), "the URL is not https")
			}
		}
		return
	}
	t.target = append(t.target, "", "tls {", "insecure = true # ab verifies no certificate")
	if name := serverName(host); name != "" && !t.has('I') {
		t.set("server_name", quote(name))
	}
	protocol, given := t.last('f')
	version := tlsname.ParseVersion(protocol)
	if given && version == "" && !strings.EqualFold(protocol, "ALL") {
		t.leaveOut("-f", "the TLS version is 1.2 or 1.3")
	}
	ciphers, given := t.last('Z')
	t.addOffer(version, map[bool]string{true: "-Z"}[given], ciphers, false)
	if hasCertificate {
		t.needFile("-E", certificate)
		t.set("cert_file", quote(certificate))
		t.set("key_file", quote(certificate))
	}
	t.target = append(t.target, "}")
}

// load returns the lines of the matrix block.
func (t *translation) load() []string {
	id := t.Identity()
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if id.Duration > 0 {
		add(`duration = "%.0fs"`, id.Duration.Seconds())
		switch limit := human.Plural(t.Requests, "request"); {
		case t.Requests != importer.ABTimedRequests:
			t.leaveOut("-n", "ab also stops at "+limit+", and this file runs for the whole time of -t")
		case t.has('n'):
			t.leaveOut("-n", "with -t, ab also stops at "+limit+", and this file runs for the whole time")
		default:
			t.notice("With -t, ab also stops at %s. This file runs for the whole time.", limit)
		}
	} else {
		add("requests = %d", id.Requests)
	}
	add("concurrency = %d", id.Concurrency)
	add("keepalive = %t", id.Keepalive)
	add("protocol = %q", id.Protocol)
	if t.Limit > 0 && id.Duration == 0 {
		add(`deadline = "%.0fs"`, t.Limit.Seconds())
		t.notice("-t is the deadline for the requests of -n. Past it the cell fails, where ab just stops.")
	}
	if t.Timeout > 0 {
		add(`timeout = "%.0fs" # for a whole request; ab's -s is for each wait`, t.Timeout.Seconds())
	}
	return append(lines, "", `# ab measures once. With 5, "benchmatrix diff" can tell a change from noise.`, "repeats = 1")
}
