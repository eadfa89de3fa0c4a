package matrix

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"benchmatrix/internal/human"
)

const (
	defaultReadyTimeout = 30 * time.Second
	defaultListenWait   = 5 * time.Second
)

type serverBlock struct {
	*block
	memo memo[*Server]
}

func (b *serverBlock) forCell(s *scope) *Server {
	return b.memo.get(s, func() *Server {
		get := func(name string) value { return s.get(b.block, name) }
		server := &Server{
			Name:         b.label,
			Command:      get("command").command(),
			Start:        get("start").command(),
			Stop:         get("stop").command(),
			Env:          or(get("env"), nil, value.environment),
			Files:        or(get("files"), nil, value.files),
			Ready:        or(get("ready"), "", value.absoluteURL),
			ReadyTimeout: or(get("ready_timeout"), defaultReadyTimeout, value.duration),
			StatusURL:    or(get("status_url"), "", value.absoluteURL),
			SSH:          or(get("ssh"), "", value.sshDestination),
			PIDFile:      get("pid_file").optionalText(),
			ErrorLog:     get("error_log").optionalText(),
		}
		for _, path := range []*string{&server.PIDFile, &server.ErrorLog} {
			if *path != "" && server.SSH == "" {
				*path = s.commandPath(*path)
			}
		}
		server.hasReadyTimeout = get("ready_timeout").isSet()
		checkOwnership(server, get)
		server = b.findLinks(server)
		b.checkPort(s, server)
		return server
	})
}

// ListenWait is how long to wait for a server of which it is not known whether it will listen at all.
func (s *Server) ListenWait() time.Duration {
	if s.hasReadyTimeout {
		return s.ReadyTimeout
	}
	return defaultListenWait
}

func (s *Server) isManaged() bool { return s != nil && len(s.Command)+len(s.Start) > 0 }

func checkOwnership(server *Server, get func(string) value) {
	owned, started := len(server.Command) > 0, len(server.Start) > 0
	switch {
	case get("command").isSet() && !owned:
		get("command").nonEmptyList()
	case get("start").isSet() && !started:
		get("start").nonEmptyList()
	case owned && started:
		get("start").fail("A server has either command, for a process that the run owns, or start, not both.")
	case len(server.Stop) > 0 && !started:
		get("stop").fail("stop goes with start. A process from command is stopped with signals.")
	case len(server.Env) > 0 && !owned && !started:
		get("env").fail("With neither command nor start, the block only observes, and nothing would get this env.")
	case len(server.Files) > 0 && !owned && !started:
		get("files").fail("With neither command nor start, the block only observes, and nothing would read these files.")
	}
}

func (v value) environment() map[string]string {
	env := map[string]string{}
	for _, variable := range v.entries() {
		env[variable.key] = variable.text()
		if variable.key == "" || strings.ContainsAny(variable.key, "=\x00") || strings.Contains(env[variable.key], "\x00") {
			variable.fail("A name in env is not empty and holds no =, and neither it nor its value holds a NUL character.")
		}
		v.scope.secrets.addNamed(variable.key, env[variable.key])
	}
	return env
}

func (v value) files() map[string]string {
	files := map[string]string{}
	for _, file := range v.entries() {
		path := filepath.Clean(file.key)
		if _, twice := files[path]; twice || !filepath.IsLocal(path) || path == "." || path != human.OneLine(path) {
			file.fail("Each name in files is a different relative path inside server.dir, and %q is not.", human.Shorten(file.key, 60))
		}
		files[path] = file.text()
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		for dir := filepath.Dir(path); filepath.IsLocal(dir) && dir != "."; dir = filepath.Dir(dir) {
			if _, isFile := files[dir]; isFile {
				v.fail("%q cannot be both a file and a folder.", dir)
			}
		}
	}
	return files
}

func (v value) sshDestination() string {
	destination := strings.TrimSpace(v.text())
	// ssh would take a leading dash for an option.
	if strings.HasPrefix(destination, "-") || strings.ContainsFunc(destination, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		v.need(`"host" or "user@host"`, " Options such as a port belong in your ssh configuration.")
	}
	return destination
}
