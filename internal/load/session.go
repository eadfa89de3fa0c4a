package load

import (
	"bytes"
	"context"
	"net/http"
	"net/http/cookiejar"
	"slices"
	"time"
)

// session is what a user keeps from one request to the next. None of it leaves the engine.
type session struct {
	captured [][]byte
	// jars has all cookies under nil, and for redirects those that each endpoint has set. A jar
	// alone would send them to any port of a host.
	jars map[*endpoint]*cookiejar.Jar
}

func (s *script) newSessions(users int) []session {
	if !s.target.HasSessions() {
		return nil
	}
	sessions := make([]session, users)
	for i := range sessions {
		sessions[i].captured = make([][]byte, len(s.captures))
	}
	return sessions
}

// setCookies takes the Set-Cookie fields of a reply.
func (l *loop) setCookies(fields []string, to *draft) {
	s, keys := l.values.session(), []*endpoint{nil}
	if l.job.Target.FollowRedirects && len(l.script.endpoints) > 1 {
		keys = append(keys, to.endpoint)
	}
	if s.jars == nil {
		s.jars = map[*endpoint]*cookiejar.Jar{}
	}
	for _, key := range keys {
		if s.jars[key] == nil {
			s.jars[key], _ = cookiejar.New(nil) // It never fails.
		}
		s.jars[key].SetCookies(to.url(), (&http.Response{Header: http.Header{"Set-Cookie": fields}}).Cookies())
	}
}

// addCookies adds the jar's cookies to the target's own, which dst holds from start on.
// The jar's replace those of the same name.
func addCookies(dst []byte, start int, jar *cookiejar.Jar, to *message) []byte {
	if jar == nil {
		return dst
	}
	cookies, end := jar.Cookies(to.url()), len(dst)
	for pair := range bytes.SplitSeq(dst[start:end], []byte(";")) {
		pair = bytes.TrimSpace(pair)
		name, _, _ := bytes.Cut(pair, []byte("="))
		if len(pair) > 0 && !slices.ContainsFunc(cookies, func(c *http.Cookie) bool { return c.Name == string(name) }) {
			dst = append(append(dst, "; "...), pair...)
		}
	}
	for _, c := range cookies {
		quote := ""
		if c.Quoted {
			quote = `"`
		}
		dst = append(append(append(dst, "; "...), c.Name...), '=')
		dst = append(append(append(dst, quote...), c.Value...), quote...)
	}
	return append(dst[:start], bytes.TrimPrefix(dst[end:], []byte("; "))...)
}

// maxSettingUp is how many users send their once steps at a time. A login is often a
// server's slowest request, and all at once could time out.
const maxSettingUp = 16

// setUp sends the steps that come once for each of a run's users, and fills their sessions.
// It stops at the first failure, as a wrong password that is tried often may lock its account.
func (e localEngine) setUp(ctx context.Context, measured *run) (Sample, error) {
	steps := measured.job.Target.countSteps(true)
	if steps == 0 || measured.users == 0 {
		return Sample{}, nil
	}
	// The connections are not kept, as an idle one could hold a worker that the next login needs.
	job := Job{
		Target: measured.job.Target, Protocol: measured.job.Protocol, Part: measured.job.Part,
		Concurrency: measured.job.Concurrency, Timeout: measured.job.Timeout, Deadline: measured.job.Deadline,
	}
	users := min(measured.users, maxSettingUp)
	if rate := measured.job.SetupRate; rate > 0 {
		users, job.Think = 1, time.Duration(float64(steps)/rate*float64(time.Second))
	}
	script, err := newScript(&job, true)
	if err != nil {
		return Sample{}, err
	}
	r := newRun(&job, script)
	r.users, r.groups, r.requests, r.sessions = users, users, int64(measured.users), measured.sessions
	return e.execute(ctx, r, Watch{})
}
