package exec

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	osexec "os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"benchmatrix/internal/fixtures"
	"benchmatrix/internal/store"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

const sidesFile = `
variable "level" { default = 1 }
variable "users" { default = [1, 2] }
base_url = "http://127.0.0.1:${server.port}"
target "page" { headers = { Host = "site:${server.port}" } }
server "web" {
  command = ["./serve", server.dir]
  files   = { "web.conf" = templatefile("web.conf", { level = var.level, port = server.port, dir = server.dir }) }
}
matrix "m" {
  requests    = 10
  concurrency = var.users
  server      = "web"
  repeats     = 3
  before_cell = ["true"]
}
`

const sidesTemplate = "workers 1;\nlisten ${port} ${dir} level=${level};\n"

// project is a folder with a matrix file in bench/.
type project struct {
	*testing.T
	dir string
}

func newProject(t *testing.T) project {
	p := project{t, store.RealPath(t.TempDir())}
	p.write("bench/bench.hcl", sidesFile, "bench/web.conf", sidesTemplate, "bench/serve", "", ".gitignore", "*.bin\n")
	return p
}

func newRepository(t *testing.T) project {
	p := newProject(t)
	p.git("init")
	p.commit()
	return p
}

func (p project) write(pairs ...string) {
	p.Helper()
	for i := 0; i < len(pairs); i += 2 {
		path := filepath.Join(p.dir, pairs[i])
		testbed.Must(p, os.MkdirAll(filepath.Dir(path), 0o755))
		testbed.Must(p, os.WriteFile(path, []byte(pairs[i+1]), 0o644))
	}
}

func (p project) edit(pairs ...string) {
	p.write("bench/bench.hcl", strings.NewReplacer(pairs...).Replace(sidesFile))
}

func (p project) git(args ...string) string {
	p.Helper()
	command := osexec.Command(testbed.Need(p, "git"), append([]string{"-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "gc.auto=0"}, args...)...)
	command.Dir, command.Env = p.dir, []string{"PATH=" + os.Getenv("PATH")}
	out, err := command.CombinedOutput()
	if err != nil {
		p.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (p project) commit() {
	p.git("add", "--all")
	p.git("commit", "--allow-empty", "-m", "Change")
}

func (p project) try(options matrix.Options, against ...string) (*matrix.Plan, error) {
	plan, cleanup, err := LoadAgainst(p.Context(), filepath.Join(p.dir, "bench/bench.hcl"), options, against)
	p.Cleanup(cleanup)
	return plan, err
}

func (p project) load(against ...string) *matrix.Plan {
	p.Helper()
	plan, err := p.try(matrix.Options{}, against...)
	testbed.Must(p, err)
	return plan
}

func (p project) equal(want, got any) {
	p.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		p.Errorf("(-want +got):\n%s", diff)
	}
}

// snapshot describes every file in a folder, by its name.
func (p project) snapshot(dir string) map[string]string {
	files := map[string]string{}
	testbed.Must(p, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			files[path[len(dir)+1:]] = fingerprint(path)
		}
		return err
	}))
	return files
}

func differencesOf(plan *matrix.Plan) (lines []string) {
	for _, diff := range plan.Against.Differences {
		lines = append(lines, diff.Name)
		for _, line := range diff.Lines {
			lines = append(lines, fmt.Sprintf("%s %d: %s", line.Side, line.Number, line.Text))
		}
	}
	return lines
}

func TestAgainstVariablesPairsCells(t *testing.T) {
	p := newProject(t)
	p.edit("repeats     = 3", `repeats = "auto"
	  timeout = "${var.level}s"
	  before  = ["make", var.level]
	  after   = ["true"]
	  check "c" { condition = var.level == 1 }`)
	plan := p.load("level=6", "users=2,3")
	m := plan.Matrices[0]
	var cells []string
	for _, c := range m.Cells {
		cells = append(cells, fmt.Sprint(c.ID, " ", c.AutoRepeats, c.AutoSlice, c.Repeats, c.Cooldown, c.Timeout, len(c.Check(matrix.Row{}))))
	}
	p.equal([]string{
		"page, 10 requests, 1 connection, side=new true true 1 0s 1s 0",
		"page, 10 requests, 2 connections, side=old true true 1 0s 1s 1",
		"page, 10 requests, 2 connections, side=new true true 1 0s 1s 0",
	}, cells)
	p.equal([]any{"axis.side", []string{"side"}, "level=6, users=[2, 3]"}, []any{m.Compare, plan.Axes, plan.Against.Name})
	p.equal([]matrix.Command{{"make", "6"}, nil}, []matrix.Command{m.OldBefore, m.OldAfter})
	p.equal([]string{
		"web.conf of server web", "old 2: listen server.port server.dir level=6;", "new 2: listen server.port server.dir level=1;",
		"before hook of matrix m", "old 1: make 6", "new 1: make 1",
	}, differencesOf(plan))
	p.equal([]string{
		`The before hooks of both sides of matrix "m" run in one folder, ahead of all load. If they write the same file, both sides get the later one.`,
		`Only the new side has the cell "page, 10 requests, 1 connection" of matrix "m". That is measured, but not compared.`,
		`Only the old side has the cell "page, 10 requests, 3 connections" of matrix "m". That is left out.`,
	}, plan.Against.Warnings)
}

func TestAgainstSearchesBothSidesForTheNewGoal(t *testing.T) {
	p := newProject(t)
	p.edit("repeats     = 3", "cooldown = \"2s\"\nsearch \"rate\" {\nfrom = 1\nto = 10 * var.level\ngoal = var.level == 1\n}")
	old := p.load("level=6").Matrices[0].Cells[0]
	met, err := old.Goal(matrix.Row{})
	testbed.Must(t, err)
	p.equal([]any{true, 10.0, 2 * time.Second}, []any{met, old.Search.To, old.Cooldown})
}

func TestAgainstAURL(t *testing.T) {
	p := newProject(t)
	p.edit(`target "page" {`, "target \"far\" { url = \"http://127.0.0.1:2/\" }\ntarget \"page\" {\nconnect_to = \"127.0.0.1:${server.port}\"\n", "} }\nserver", "}\n}\nserver")
	plan := p.load("http://me:hunter2@127.0.0.1:81/")
	cells := plan.Matrices[0].Cells
	old := cells[2]
	p.equal([]any{6, "old", "http://127.0.0.1:81"}, []any{len(cells), old.ID.Axis("side"), plan.Against.Name})
	p.equal([]any{"http://me:hunter2@127.0.0.1:81/page", "site:81", "", false}, []any{old.Target.URLs[0], old.Target.Headers[0].Value, old.Target.ConnectTo, old.Target.UsesServerPort()})
	if old.Server != nil || old.BeforeCell != nil || cells[3].Server == nil || strings.Contains(fmt.Sprint(*plan.Against, plan.RedactInput("hunter2")), "hunter2") {
		t.Errorf("got %+v and %+v", old, plan.Against)
	}
}

func TestAgainstAnotherSizeOnTheBuiltInServer(t *testing.T) {
	p := newProject(t)
	p.write("bench/bench.hcl", "variable \"size\" { default = 5 }\ntarget \"a\" { size = var.size }\nmatrix \"m\" {\nrequests = 1\nconcurrency = 1\n}")
	files, err := fixtures.Of(p.load("size=7"))
	testbed.Must(t, err)
	p.equal([]int64{7, 5}, []int64{files[0].Size, files[1].Size})
}

func TestAgainstShowsNoSecret(t *testing.T) {
	p := newRepository(t)
	t.Setenv("DB_PASSWORD", "from-the-environment")
	p.edit(`level = var.level,`, `level = var.level, pw = var.pw, db = env("DB_PASSWORD"),`,
		`variable "users"`, "variable \"pw\" {\ndefault = \"new-secret\"\nsensitive = true\n}\nvariable \"users\"",
		`Host = "site:${server.port}"`, `A = "a${var.pw}"`, `  files   = {`, "env = { E = var.pw }\nfiles = { \"k.pem\" = \"PRIVATE KEY ${var.level}\",")
	p.write("bench/web.conf", "user ${base64encode(pw)} ${level};\ngzip ${level};\ndb ${db} ${level};\nset Authorization \"Bearer written${level}\";\nport ${port};\n")
	plan := p.load("pw=old-secret", "level=6")
	p.equal("pw=(sensitive), level=6", plan.Against.Name)
	p.equal([]string{
		"header A of target page", "k.pem of server web", "web.conf of server web",
		"old 2: gzip 6;", "old 3: db (sensitive) 6;", "new 2: gzip 1;", "new 3: db (sensitive) 1;", "env E of server web",
	}, differencesOf(plan))
	p.equal("(sensitive) (sensitive)", plan.RedactInput("old-secret new-secret"))
	if all := fmt.Sprint(*p.load("HEAD").Against); strings.Contains(all, base64.StdEncoding.EncodeToString([]byte("new-secret"))) || !strings.Contains(all, "gzip 1;") {
		t.Errorf("against a revision: %s", all)
	}
}

func TestAgainstBoundsTheDifferences(t *testing.T) {
	p := newProject(t)
	p.write("bench/web.conf", "${port}\n%{ for i in range(100) }${i} ${level} "+strings.Repeat("x", 1000)+"\n%{ endfor }")
	p.edit("level = var.level", `level = "${var.level} ${cell.concurrency}"`, "[1, 2]", "range(1, 100)", "= 10", "= 100")
	found := p.load("level=2").Against.Differences
	p.equal([]int{31, 40, 160, 303}, []int{len(found), len(found[0].Lines), found[0].Omitted, len(found[0].Lines[0].Text)})
}

func TestAgainstARevision(t *testing.T) {
	p := newRepository(t)
	p.edit("repeats     = 3", `before = ["make"]`)
	p.write("app.c", "old", "same.c", "same", "conf.d/a.conf", "", "vars", "level = 3", "private", "")
	testbed.Must(t, os.Symlink(filepath.Join(p.dir, "app.c"), filepath.Join(p.dir, "link.c")))
	testbed.Must(t, os.Chmod(filepath.Join(p.dir, "private"), 0o600))
	p.git("config", "core.splitIndex", "true")
	p.commit()
	p.edit("repeats     = 3", `before = ["make"]`, `variable "users"`, "variable \"fresh\" {}\nvariable \"users\"")
	p.write("app.c", "new", "app.bin", "built", "www/a.html", "", "conf.d/gzip.conf", "", "vars", "level = 4", "staged.c", "",
		"results/bench/1/run.json", "{}", "results/bench/1/journal.jsonl", "")
	p.git("add", "staged.c")
	hourAgo := time.Now().Add(-time.Hour).Truncate(time.Second)
	for _, name := range []string{"same.c", "app.bin"} {
		testbed.Must(t, os.Chtimes(filepath.Join(p.dir, name), hourAgo, hourAgo))
	}
	head, before := p.git("rev-parse", "HEAD"), p.snapshot(p.dir)

	t.Setenv("PATH", "")
	t.Setenv("GIT_DIR", "elsewhere")
	t.Chdir(filepath.Join(p.dir, "conf.d"))
	defer syscall.Umask(syscall.Umask(0o077))
	plan, cleanup, err := LoadAgainst(t.Context(), "../bench/bench.hcl", matrix.Options{Vars: []string{"fresh=1"}, VarFiles: []string{"../vars"}}, []string{"HEAD"})
	testbed.Must(t, err)
	defer cleanup()
	m := plan.Matrices[0]
	old := filepath.Dir(m.Cells[0].Dir)
	p.equal([]any{head, matrix.Command{"make"}, m.Cells[0].Dir, "", p.dir + "/x"}, []any{plan.Against.Commit, m.OldBefore, m.OldDir, m.Cells[1].Dir, plan.Redact(old + "/x")})
	p.equal([]string{
		"web.conf of server web", "old 2: listen server.port server.dir level=3;", "new 2: listen server.port server.dir level=4;", "app.c", "staged.c",
	}, differencesOf(plan))
	p.equal([]string{"Only the new side has these files, which git does not track: conf.d/gzip.conf."}, plan.Against.Warnings)

	got := map[string]string{}
	for _, name := range []string{".", "link.c", "private", "app.bin", "www", "www/a.html", "conf.d/gzip.conf", "staged.c", "results/bench/1", ".git"} {
		if info, err := os.Stat(filepath.Join(old, name)); err == nil {
			content, _ := os.ReadFile(filepath.Join(old, name))
			got[name] = fmt.Sprintf("%o %s %t", info.Mode().Perm(), content, info.ModTime().Equal(hourAgo))
		}
	}
	p.equal(map[string]string{
		".": "755  false", "link.c": "644 old false", "private": "600  false", "app.bin": "644 built true", "www": "755  false", "www/a.html": "644  false",
	}, got)
	project{t, old}.write("app.bin", "rebuilt", "link.c", "edited", "www/a.html", "edited")
	cleanup()
	p.equal(before, p.snapshot(p.dir))
	if _, err := os.Stat(filepath.Dir(old)); err == nil {
		t.Error("the folder is still there")
	}
}

func TestAgainstBorrowsWhatTheRevisionLacks(t *testing.T) {
	p := newRepository(t)
	p.git("rm", "--cached", "bench/bench.hcl", "bench/serve")
	p.git("commit", "-m", "Forget")
	p.git("update-ref", "refs/tags/-v1", "HEAD")
	// The template is at the revision also by its absolute path, and a file outside the repository is itself.
	outside := project{t, store.RealPath(t.TempDir())}
	outside.write("method", "GET")
	up, _ := filepath.Rel(p.dir+"/bench", outside.dir)
	p.edit(`templatefile("`, `templatefile("`+p.dir+"/bench/", `headers = { Host = "site:${server.port}" }`, `method = file("`+up+`/method")`)
	p.write("bench/web.conf", "gzip on;\n"+sidesTemplate)
	plan := p.load("-v1")
	p.equal([]string{"web.conf of server web", "new 1: gzip on;"}, differencesOf(plan))
	p.equal([]string{"The old side takes from the working tree what -v1 lacks: bench/bench.hcl, bench/serve."}, plan.Against.Warnings)
}

func TestAgainstInALinkedWorktreeWithASubmodule(t *testing.T) {
	main, library := newRepository(t), newRepository(t)
	p := project{t, filepath.Join(store.RealPath(t.TempDir()), "linked")}
	main.git("worktree", "add", p.dir)
	p.git("-c", "protocol.file.allow=always", "submodule", "add", library.dir, "library")
	p.commit()
	plan := p.load("HEAD")
	p.equal([]string{"The sides do not differ, as far as can be seen, and are measured all the same."}, plan.Against.Warnings)
	p.equal(fingerprint(p.dir+"/library/bench/web.conf"), fingerprint(plan.Matrices[0].Cells[0].Dir+"/../library/bench/web.conf"))

	project{t, p.dir + "/library"}.commit()
	p.equal("Both sides have these new folders or submodules as they are in the working tree: library.", p.load("HEAD").Against.Warnings[1])
}

func TestAgainstLinksToWhatIsTooLarge(t *testing.T) {
	p := newRepository(t)
	p.write("huge.bin", "", "small.bin", "")
	testbed.Must(t, os.Truncate(p.dir+"/huge.bin", maxCopiedBytes+1))
	plan := p.load("HEAD")
	old := filepath.Dir(plan.Matrices[0].Cells[0].Dir)
	p.equal([]string{"link " + p.dir + "/huge.bin", fingerprint(p.dir + "/small.bin")}, []string{fingerprint(old + "/huge.bin"), fingerprint(old + "/small.bin")})
	if warning := plan.Against.Warnings[1]; !strings.HasSuffix(warning, "changes the working tree: huge.bin.") {
		t.Error(warning)
	}
}

func TestAgainstInputsFollowTheOldSide(t *testing.T) {
	p := newRepository(t)
	first := p.load("HEAD").Inputs
	p.equal(first, p.load("HEAD").Inputs)
	other := p.load("HEAD", "level=2").Inputs
	p.commit()
	if cmp.Equal(first, other) || cmp.Equal(first, p.load("HEAD").Inputs) {
		t.Error("another variable or a moved HEAD does not show in the inputs")
	}
}

func TestAgainstReadsAPipeOnce(t *testing.T) {
	reader, writer, err := os.Pipe()
	testbed.Must(t, err)
	defer reader.Close()
	fmt.Fprintln(writer, "users = [5]")
	writer.Close()
	plan, err := newProject(t).try(matrix.Options{VarFiles: []string{fmt.Sprint("/dev/fd/", reader.Fd())}}, "level=2")
	testbed.Must(t, err)
	if cells := plan.Matrices[0].Cells; len(cells) != 2 || cells[0].ID.Concurrency != 5 {
		t.Errorf("got %+v", cells)
	}
}

func TestAgainstFindsTheSocketOfEachSide(t *testing.T) {
	p := newRepository(t)
	p.write("bench/bench.hcl", `
		base_url = "http://site"
		target "a" { connect_to = "unix:web.sock" }
		server "running" { error_log = "error.log" }
		server "started" {
		  command   = ["web"]
		  error_log = "error.log"
		}
		matrix "m" {
		  axis "server" { values = ["running", "started"] }
		  server      = axis.server
		  requests    = 1
		  concurrency = 1
		}`)
	p.commit()
	plan := p.load("HEAD")
	cells := plan.Matrices[0].Cells
	for i, dir := range map[int]string{0: p.dir + "/bench", 2: cells[2].Dir} {
		p.equal([]string{"unix:" + dir + "/web.sock", dir + "/error.log"}, []string{cells[i].Target.ConnectTo, cells[i].Server.ErrorLog})
	}
	p.equal([]string(nil), differencesOf(plan))
}

func TestAgainstMistakes(t *testing.T) {
	p, temp := newRepository(t), t.TempDir()
	p.write("bench/web.conf", "${oops}")
	p.commit()
	p.write("bench/web.conf", sidesTemplate)
	withSide := newProject(t)
	withSide.edit("repeats     = 3", `axis "side" { values = [1] }`)
	t.Setenv("TMPDIR", temp)
	for _, test := range []struct {
		project
		against, want string
	}{
		{p, "nope", "has no such revision"}, {p, "--all", "has no such revision"}, {p, "HEAD:bench", "has no such revision"},
		{p, "me:hunter2@host", "--against me:***@host: "}, {p, "", "--against is empty"},
		{p, "HEAD HEAD~", "two git revisions"}, {p, "http://a http://b", "two URLs"},
		{p, "ftp://me:hunter2@host", "--against: Invalid URL"}, {p, "lavel=1", `Did you mean "level"?`},
		{p, "level=http://a", "--against level: Invalid value"}, {p, "HEAD", "the old side, at HEAD, does not load:\n" + p.dir + "/bench/bench.hcl:8"},
		{p, "users=7", `no cell in common: the old side, users=[7], has the cell "page, 10 requests, 7 connections" of matrix "m", and the new side has 2 cells`},
		{withSide, "HEAD", "is in no git repository"}, {withSide, "level=2", `bench.hcl:14: Invalid name`},
	} {
		_, err := test.try(matrix.Options{}, strings.Split(test.against, " ")...)
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: want %q, got %v", test.against, test.want, err)
		}
	}
	t.Setenv("PATH", "")
	defer func(folders []string) { gitFolders = folders }(gitFolders)
	gitFolders = nil
	if _, err := p.try(matrix.Options{}, "HEAD"); !errors.Is(err, errNoGit) {
		t.Errorf("with no git: %v", err)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
