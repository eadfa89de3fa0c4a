package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// Hub says how to reach a NATS server or cluster.
type Hub struct {
	// URL may list several, with commas. The first one's password serves those without.
	URL string
	// Credentials are the paths of PEM files and of NATS's own .creds files.
	Credentials []string
}

// ErrSetting is what an error matches if a flag or a file is at fault.
var ErrSetting = errors.New("bad setting")

type settingError struct{ error }

// BadSetting makes err match ErrSetting, and keeps its message.
func BadSetting(err error) error { return settingError{err} }

func (e settingError) Unwrap() []error { return []error{e.error, ErrSetting} }

// urls parses the list of servers. It drops url.Parse's error, which quotes the password.
func (h Hub) urls() ([]*url.URL, error) {
	var urls []*url.URL
	for text := range strings.SplitSeq(h.URL, ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return nil, settingError{errors.New("--hub takes a NATS URL such as nats://127.0.0.1:4222, with any password percent-encoded")}
		}
		// An unescaped slash or comma splits a password, whose start would be printed as a host.
		if strings.Contains(h.URL, "@") && u.User == nil && len(urls) == 0 || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			return nil, settingError{errors.New(`--hub: in a password, write "," as %2C, "/" as %2F, "?" as %3F and "#" as %23`)}
		}
		urls = append(urls, u)
	}
	return urls, nil
}

// String lists the servers, without passwords or tokens.
func (h Hub) String() string {
	urls, _ := h.urls()
	var hosts []string
	for _, u := range urls {
		hosts = append(hosts, u.Host)
	}
	return strings.Join(hosts, ", ")
}

func (h Hub) isLoopback() bool {
	urls, _ := h.urls()
	return !slices.ContainsFunc(urls, func(u *url.URL) bool { return !IsLoopback(u.Hostname()) })
}

// IsLoopback reports whether host is "localhost" or a loopback address.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func (h Hub) connect(name string, further ...nats.Option) (*nats.Conn, error) {
	urls, err := h.urls()
	if err != nil {
		return nil, err
	}
	var nodes []string
	for _, u := range urls {
		u.User = cmp.Or(u.User, urls[0].User)
		nodes = append(nodes, strings.ReplaceAll(u.String(), ",", "%2C"))
	}
	options, err := credentialOptions(h.Credentials)
	if err != nil {
		return nil, settingError{err}
	}
	options = append(options,
		nats.Name(name), nats.CustomInboxPrefix(InboxSubjects), nats.Timeout(2*time.Second),
		// A silent node has to be left, and another one reached, within the lease.
		nats.PingInterval(heartbeat), nats.MaxPingsOutstanding(3),
		nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond), nats.ReconnectJitter(50*time.Millisecond, 50*time.Millisecond),
		// What could not be sent at once must not arrive later.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	)
	conn, err := nats.Connect(strings.Join(nodes, ","), append(options, further...)...)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to the hub at %s: %w%s", h, err, h.hint(err))
	}
	return conn, nil
}

// hint suggests a fix for a failed connect. NATS reports most causes only as text.
func (h Hub) hint(err error) string {
	text := strings.ToLower(err.Error())
	switch {
	case errors.Is(err, nats.ErrNoServers):
		return `. Is "benchmatrix hub" running there?`
	case strings.Contains(h.URL, "@") && strings.Contains(text, "authorization"):
		return ". Check the user and password in the URL"
	case len(h.Credentials) == 0 && (strings.Contains(text, "tls") || strings.Contains(text, "authorization")):
		return ". Give --credentials"
	case strings.Contains(text, "unknown authority"):
		return ". Are the credentials those of another fleet?"
	case strings.Contains(text, "certificate is valid for") || strings.Contains(text, "ip sans"):
		return `. Use a name that "benchmatrix hub init --host" was given`
	}
	return ""
}

// plaintextWarning returns a warning if jobs, which hold the targets' secrets, travel in the clear.
func (h Hub) plaintextWarning(conn *nats.Conn) string {
	if _, err := conn.TLSConnectionState(); err == nil || h.isLoopback() || strings.HasPrefix(conn.ConnectedUrlRedacted(), "wss:") {
		return ""
	}
	return "The connection to the hub at " + h.String() + " has no TLS, so others on the network can read and forge jobs."
}
