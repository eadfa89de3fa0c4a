package e2e

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"benchmatrix/internal/testbed"
)

// wireRecord is a server's record of each different request.
type wireRecord struct {
	mutex sync.Mutex
	seen  map[string]bool
}

func (s *wireRecord) note(w http.ResponseWriter, r *http.Request, _ int) {
	if r.URL.Path == "/moved" {
		http.Redirect(w, r, "/new", http.StatusFound)
	}
	body, _ := io.ReadAll(r.Body)
	if agent := r.UserAgent(); strings.HasPrefix(agent, "curl/") || strings.HasPrefix(agent, "benchmatrix") {
		r.Header.Del("User-Agent")
	}
	request := fmt.Sprintf("%s %s %s %s %v %q", r.Method, r.Host, r.RequestURI, r.Proto, r.Header, body)
	// The boundary is random, and the length depends on it.
	if _, boundary, isForm := strings.Cut(r.Header.Get("Content-Type"), "boundary="); isForm {
		request = strings.NewReplacer(boundary, "B", fmt.Sprintf("Length:[%d]", len(body)), "").Replace(request)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.seen[request] = true
}

func (s *wireRecord) take() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer clear(s.seen)
	return slices.Sorted(maps.Keys(s.seen))
}

func TestInitSendsWhatCurlSends(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ args, variables []string }{
		"browser": {
			[]string{"URL/a/../b?x=\\[1\\]&token=hunter2", "-H", "Authorization: Bearer hunter2", "-b", "a=hunter2; b=c", "-H", "X-Empty;", "-A", "Mozilla/5.0", "-e", "http://site.test/",
				"-H", "content-type: application/json", "--data-raw", `{"a":"${b} %{c} é\n","password":"hunter2 \""}`},
			[]string{"token=hunter2", "authorization=Bearer hunter2", "cookie=a=hunter2; b=c", `password=hunter2 "`},
		},
		"form":      {[]string{"-sSLXPUT", "--url", "URL", "-u", "ann:hunter2", "-d", "a=1", "--data-urlencode", "pw=hunter2 &~*", "-d", "@body.txt"}, []string{"auth=ann:hunter2", "pw=hunter2 &~*"}},
		"query":     {[]string{"-IG", "URL/?a", "--data-urlencode", "q=a b", "-r", "0-9"}, nil},
		"redirect":  {[]string{"-L", "URL/moved", "-H", "A: b"}, nil},
		"multipart": {[]string{"URL", "-F", "a=b", "-F", "f=@body.txt;type=a/b"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			record := &wireRecord{seen: map[string]bool{}}
			server := startRecorder(t, record.note)
			w := newWorkspace(t, files{"body.txt": "x=\xff\r\ny\n"})
			args := []string{"-q"}
			for _, arg := range c.args {
				args = append(args, strings.Replace(arg, "URL", server.URL, 1))
			}
			curl := exec.CommandContext(t.Context(), testbed.Need(t, "curl"), args...)
			curl.Dir, curl.Env = w.path("."), []string{}
			testbed.Must(t, curl.Run())
			want := record.take()

			if o := w.run(append([]string{"init", "--", "curl"}, args...)...).wantStatus(0); strings.Contains(o.stderr+w.read("bench.hcl"), "hunter2") {
				t.Errorf("a secret is shown: %s\n%s", o, w.read("bench.hcl"))
			}
			for _, pair := range c.variables {
				w = w.withEnv("BENCHMATRIX_VAR_" + pair)
			}
			w.measure(0, "--only", "concurrency=1")
			if got := record.take(); len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestInitFromAHARFileLogsIn(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		switch {
		case r.URL.Path == "/login" && r.PostFormValue("password") == "new &" && len(r.CookiesNamed("sid")) == 1:
			http.SetCookie(w, &http.Cookie{Name: "sid", Value: "fresh"})
			http.Redirect(w, r, "/home", http.StatusFound)
		case r.Header.Get("If-None-Match") != "" || r.Header.Get("Cookie") != "sid=fresh" || r.UserAgent() != "browser":
			w.WriteHeader(http.StatusForbidden)
		}
	})
	w := newWorkspace(t, files{"site.har": `{"log": {"entries": [
		{"request": {"method": "POST", "url": "https://site.test/login", "headers": [{"name": "User-Agent", "value": "browser"}],
			"cookies": [{"name": "sid", "value": "guest"}], "postData": {"mimeType": "application/x-www-form-urlencoded", "text": "password=old"}},
		 "response": {"status": 302, "cookies": [{"name": "sid", "value": "stale"}]}},
		{"request": {"method": "GET", "url": "https://site.test/home", "headers": [{"name": "User-Agent", "value": "browser"},
			{"name": "Cookie", "value": "sid=stale"}, {"name": "If-None-Match", "value": "a"}]}, "response": {"status": 304}}]}}`})
	w.run("init", "site.har").wantStatus(0).wantStderr("BENCHMATRIX_VAR_password", "--base-url")
	w.withEnv("BENCHMATRIX_VAR_password=new &", "BENCHMATRIX_VAR_cookie=sid=guest").measure(0, "--base-url", server.URL, "--only", "concurrency=10")
	server.wantCounts(t, map[string]int{"/login": 20, "/home": 20})
}

func TestInitFromALogSendsItsMix(t *testing.T) {
	t.Parallel()
	const line = "::1 - - [10/Oct/2025:13:55:36 +0000] \"GET %s HTTP/1.1\" %d 5\n"
	server := startRecorder(t, nil)
	w := newWorkspace(t, files{"access.log": strings.Repeat(fmt.Sprintf(line, "/", 200), 9) + fmt.Sprintf(line+line, "/rare", 200, "/gone", 404)})
	w.run("init", "access.log").wantStatus(0).wantStderr("10 of the log's 11")
	w.measure(0, "--base-url", server.URL, "--only", "concurrency=10")
	if rare := server.count("/rare"); rare < 130 || rare > 270 || server.count("/") != 2000-rare {
		t.Errorf("of %d requests, %d were for the path with a tenth of the log", len(server.log()), rare)
	}
}
