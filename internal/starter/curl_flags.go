package starter

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"benchmatrix/internal/lazy"
)

// curlFlag is a flag by its long name. typed is how the user wrote that.
type curlFlag struct{ name, typed, value string }

type curlFlags []curlFlag

var curlShort = map[byte]string{
	'#': "progress-bar", '0': "http1.0", ':': "next", 'A': "user-agent", 'b': "cookie", 'C': "continue-at", 'c': "cookie-jar",
	'D': "dump-header", 'd': "data", 'E': "cert", 'e': "referer", 'F': "form", 'f': "fail", 'G': "get", 'g': "globoff",
	'H': "header", 'I': "head", 'i': "include", 'K': "config", 'k': "insecure", 'L': "location", 'm': "max-time",
	'N': "no-buffer", 'O': "remote-name", 'o': "output", 'P': "ftp-port", 'Q': "quote", 'q': "disable", 'r': "range",
	'S': "show-error", 's': "silent", 'T': "upload-file", 't': "telnet-option", 'U': "proxy-user", 'u': "user",
	'v': "verbose", 'w': "write-out", 'X': "request", 'x': "proxy", 'Y': "speed-limit", 'y': "speed-time", 'z': "time-cond",
}

var (
	// curlCarried are the flags that the file stands for, and curlSilent those that change no request.
	curlCarried = strings.Fields(`basic cacert cert compressed connect-to cookie data data-ascii data-binary data-raw
		data-urlencode form form-string get globoff head header http1.0 http1.1 http2 http2-prior-knowledge insecure json key
		location max-time oauth2-bearer path-as-is proxy proxy-user range referer request resolve unix-socket upload-file url
		url-query user user-agent ciphers curves http3 http3-only interface tls-max tlsv1 tlsv1.0 tlsv1.1 tlsv1.2 tlsv1.3`)
	curlSilent = strings.Fields(`disable dump-header fail fail-with-body include no-buffer no-progress-meter output output-dir
		progress-bar remote-name show-error show-headers silent stderr trace trace-ascii verbose write-out`)
	// curlRefused would send the request elsewhere, or send another one.
	curlRefused = lazy.Regexp(`^(abstract-unix-socket|config|next|preproxy|proxy1\.0|request-target|socks.*|variable|expand-.*)$`)

	curlTakesValue = lazy.Regexp(`^(` + strings.Join(strings.Fields(`alt-svc aws-sigv4 cacert capath cert cert-type ciphers
		connect-timeout connect-to continue-at cookie cookie-jar create-file-mode crlfile curves data data-.* delegation dns-.* doh-url
		dump-header ech engine etag-.* expect100-timeout form form-string ftp-port happy-eyeballs-timeout-ms header hsts interface json
		keepalive-time key key-type libcurl limit-rate local-port login-options max-.* netrc-file noproxy oauth2-bearer output
		output-dir parallel-max pass pinnedpubkey proto proto-.* proxy proxy-(cacert|capath|cert|ciphers|header|key|pass|user) quote
		range rate referer request resolve retry retry-delay retry-max-time service-name speed-.* stderr telnet-option time-cond
		tls-max tls13-ciphers tlsauthtype tlspassword tlsuser trace trace-ascii unix-socket upload-file url url-query user user-agent
		write-out`), "|") + `)$`)
	longFlag = lazy.Regexp(`^[a-z][a-z0-9.-]{0,30}$`)
)

// parseCurl reads curl's arguments. A bare word is a --url. Its errors quote no value.
func parseCurl(args []string) (flags curlFlags, err error) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		hasValue := false
		switch {
		case arg == "--":
			continue
		case strings.HasPrefix(arg, "--"):
			var f curlFlag
			if f.name, f.value, hasValue = strings.Cut(arg[2:], "="); !longFlag().MatchString(f.name) {
				return nil, errors.New("an argument starts with --, but is no flag of curl")
			}
			f.typed = "--" + f.name
			flags = append(flags, f)
		case len(arg) > 1 && arg[0] == '-':
			for i := 1; i < len(arg) && !hasValue; i++ {
				f := curlFlag{name: curlShort[arg[i]], typed: "-" + string(rune(arg[i]))}
				if hasValue = curlTakesValue().MatchString(f.name) && i+1 < len(arg); hasValue {
					f.value = arg[i+1:]
				}
				flags = append(flags, f)
			}
		default:
			flags, hasValue = append(flags, curlFlag{"url", "--url", arg}), true
		}
		if f := &flags[len(flags)-1]; !hasValue && curlTakesValue().MatchString(f.name) {
			if len(args) == 0 {
				return nil, fmt.Errorf("curl's %s needs a value", f.typed)
			}
			f.value, args = args[0], args[1:]
		}
	}
	if i := slices.IndexFunc(flags, func(f curlFlag) bool { return curlRefused().MatchString(f.name) }); i >= 0 {
		return nil, fmt.Errorf("curl's %s cannot be carried over, and without it the load would be another. Remove it", flags[i].typed)
	}
	return flags, nil
}

func (flags curlFlags) named(names ...string) curlFlags {
	return slices.DeleteFunc(slices.Clone(flags), func(f curlFlag) bool { return !slices.Contains(names, f.name) })
}

// last returns the one of these flags that curl uses.
func (flags curlFlags) last(names ...string) (f curlFlag, given bool) {
	if named := flags.named(names...); len(named) > 0 {
		return named[len(named)-1], true
	}
	return f, false
}

func (flags curlFlags) has(names ...string) bool { return len(flags.named(names...)) > 0 }

// leftOut returns the flags that nothing in the file stands for, as they were typed.
func (flags curlFlags) leftOut() (typed []string) {
	for _, f := range flags {
		if !slices.Contains(curlCarried, f.name) && !slices.Contains(curlSilent, f.name) {
			typed = append(typed, f.typed)
		}
	}
	slices.Sort(typed)
	return slices.Compact(typed)
}
