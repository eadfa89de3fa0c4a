package observe

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// The programs whose settings, logs and status pages are known.
const (
	Apache  = "apache"
	Nginx   = "nginx"
	PHPFPM  = "php-fpm"
	HAProxy = "haproxy"
)

var phpFPMName = regexp.MustCompile(`^php[\d.]*-fpm`)

// Program returns the usual name of a program, given the name of its process. It is one word.
func Program(process string) string {
	switch name := strings.ToLower(process); {
	case slices.Contains([]string{"apache", "apache2", "httpd", "httpd-prefork", "httpd-worker", "httpd-event"}, name):
		return Apache
	case slices.Contains([]string{"nginx", "nginx-debug", "openresty"}, name):
		return Nginx
	case phpFPMName.MatchString(name):
		return PHPFPM
	case name == HAProxy:
		return HAProxy
	}
	return strings.Map(func(r rune) rune {
		if r == '=' || unicode.IsSpace(r) || !unicode.IsPrint(r) {
			return '_'
		}
		return r
	}, process)
}

func isKnownServer(program string) bool {
	return slices.Contains([]string{Apache, Nginx, PHPFPM, HAProxy}, program)
}

// webServers are the programs that pass requests on to php-fpm.
var webServers = []string{Apache, Nginx, HAProxy, "caddy", "lighttpd", "h2o", "litespeed", "openlitespeed", "angie", "traefik"}

// systemDaemons take logs or look names up for any process, and so are no tier. The kernel cuts names at 15 bytes.
var systemDaemons = []string{
	"systemd", "systemd-journal", "systemd-resolve", "systemd-userdbd", "rsyslogd", "syslog-ng", "syslogd", "fluentd", "fluent-bit", "vector",
	"dbus-daemon", "dbus-broker", "nscd", "nslcd", "sssd_nss", "unbound", "dnsmasq", "named",
}
