package diagnose

import (
	"fmt"
	"go/scanner"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"benchmatrix/internal/testbed"
)

// These tests find the settings in the advice by their spelling, so new advice is checked too.

// literals returns the strings in the Go files that match the pattern, without tests and struct tags.
func literals(t *testing.T, pattern string) (texts []string) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	testbed.Must(t, err)
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		source, err := os.ReadFile(path)
		testbed.Must(t, err)
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile(path, -1, len(source)), source, nil, 0)
		for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
			if text, _ := strconv.Unquote(literal); kind == token.STRING && !strings.HasPrefix(text, "json:") {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

// advised returns what the pattern's group matches in this package's strings and in the pages that give fixes.
func advised(t *testing.T, pattern string) (names []string) {
	t.Helper()
	// A lone word with no dot is a key, such as a topic.
	texts := slices.DeleteFunc(literals(t, "*.go"), regexp.MustCompile(`^[a-z_]+$`).MatchString)
	for _, page := range []string{"causes", "limits", "tuning", "apache"} {
		text, err := os.ReadFile("../../docs/" + page + ".md")
		testbed.Must(t, err)
		texts = append(texts, strings.Join(strings.Fields(strings.ReplaceAll(string(text), "`", "")), " "))
	}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
		names = append(names, strings.Join(match[1:], ""))
	}
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(notSettings, name) })
	if len(names) == 0 {
		t.Fatalf("no advice matches %s", pattern)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// notSettings are spelt like a server's directive, but are none.
var notSettings = []string{
	"ListenOverflows", "MemAvailable", "TCPMemoryPressures", "TCPReqQFullDrop", // The kernel's counters.
	"keep_alive", "max_requests", // Axes of the examples.
	"BatchMode=", "MPMs", "WatchStack", "mod_status",
}

// configTest has the command check each configuration, and returns its complaints if it accepts none.
func configTest(t *testing.T, command []string, configs ...string) (complaints string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "advice.service") // Only systemd minds the name.
	for _, config := range configs {
		testbed.Must(t, os.WriteFile(path, []byte(config), 0o644))
		output, err := exec.Command(command[0], append(command[1:], path)...).CombinedOutput()
		// systemd only warns of a line that it ignores.
		if err == nil && !strings.Contains(string(output), path+":") {
			return ""
		}
		complaints += fmt.Sprintf("\n%v: %s", err, output)
	}
	return complaints
}

const (
	camelCase = `\b[A-Z]+[a-z]*[A-Z][A-Za-z]*[a-z]\b`
	// These are spelt like others', so the advice has to say whose they are.
	phpSetting     = `\b((?:pm|listen|process)\.[a-z_]+|pm = [a-z]+)|\b([a-z_.]+) (?:in php-fpm's|\(php-fpm\))`
	haproxySetting = `\b(maxconn|nbthread)\b|\b([a-z]+) (?:in haproxy's (?:frontend|global)|\(haproxy\))`
	sysctl         = `\b((?:net|fs|vm|kernel)(?:\.[\w-]+)+)`
)

func TestApacheAcceptsItsAdviceUnderEachMPM(t *testing.T) {
	command := []string{testbed.Need(t, "apache2"), "-t", "-f"}
	// A directive that is not for every MPM is followed by those that it is for.
	for _, advice := range advised(t, `(`+camelCase+`)(?:( \((?:prefork|worker|event)[a-z, ]*\))|[^=]|$)`) {
		directive, only, _ := strings.Cut(advice, " ")
		for _, mpm := range []string{"prefork", "worker", "event"} {
			config := fmt.Sprintf("ServerName localhost\nErrorLog /dev/null\nLoadModule mpm_%[1]s_module %[2]s/mod_mpm_%[1]s.so\nLoadModule ssl_module %[2]s/mod_ssl.so\n%[3]s ",
				mpm, testbed.ApacheModules, directive)
			complaints := configTest(t, command, config+"50\n", config+"on\n")
			if want := only == "" || strings.Contains(only, mpm); want != (complaints == "") {
				t.Errorf("%s is not right for the %s MPM%s", advice, mpm, complaints)
			}
		}
	}
}

func TestNginxAcceptsItsAdvice(t *testing.T) {
	dir := testbed.Dir(t)
	command := []string{testbed.Need(t, "nginx"), "-t", "-p", dir, "-e", "stderr", "-c"}
	config := func(main, events, server string) string {
		return fmt.Sprintf(`pid pid; error_log stderr; %s events { %s } http { access_log off; client_body_temp_path t; proxy_temp_path t;
			fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t; server { listen unix:%s/socket; %s } }`, main, events, dir, server)
	}
	// Our own attributes, columns and causes are spelt alike, and so is the last part of a sysctl.
	others := slices.Concat(literals(t, "../../matrix/*.go"), strings.Split(strings.Join(advised(t, sysctl), "."), "."))
	others = append(others, advised(t, phpSetting)...)
	for _, name := range advised(t, `(?:^|[\s(])([a-z]+(?:_[a-z]+)+)\b`) {
		if slices.Contains(others, name) {
			continue
		}
		number := name + " 50;"
		if complaints := configTest(t, command, config(number, "", ""), config("", number, ""), config("", "", number), config("", "", name+" on;")); complaints != "" {
			t.Errorf("%s is not nginx's; if it is no advice, add it to notSettings:%s", name, complaints)
		}
	}
	for _, parameter := range advised(t, `(\w+=?) on (?:nginx's )?listen\b|\blisten (\w+=)`) {
		listen := fmt.Sprintf("listen 127.0.0.1:%d %s;", testbed.FreePort(t), strings.Replace(parameter, "=", "=50", 1))
		if complaints := configTest(t, command, config("", "", listen)); complaints != "" {
			t.Errorf("listen %s:%s", parameter, complaints)
		}
	}
}

func TestPHPFPMAcceptsItsAdvice(t *testing.T) {
	command := []string{testbed.NeedPHPFPM(t), "--test", "--allow-to-run-as-root", "--no-php-ini", "--fpm-config"}
	config := func(global, pool string) string {
		return fmt.Sprintf("[global]\nerror_log = /dev/null\n%s\n[www]\nlisten = %s/socket\npm = static\npm.max_children = 1\n%s\n", global, t.TempDir(), pool)
	}
	for _, name := range advised(t, phpSetting) {
		configs := []string{config("", name+" = 50"), config(name+" = 50", ""), config("", name+" = /status")}
		if strings.Contains(name, "=") {
			configs = []string{config("", name)}
		}
		if complaints := configTest(t, command, configs...); complaints != "" {
			t.Errorf("%s is not php-fpm's:%s", name, complaints)
		}
	}
	if configTest(t, command, config("", "pm.max_childs = 50")) == "" {
		t.Error("php-fpm accepts any setting, so this test shows nothing")
	}
}

func TestHAProxyAcceptsItsAdvice(t *testing.T) {
	command := []string{testbed.Need(t, "haproxy"), "-c", "-f"}
	config := func(place int, setting string) string {
		var words [4]any
		for i := range words {
			words[i] = ""
		}
		words[place] = setting + " 2"
		return fmt.Sprintf("global\n%s\ndefaults\ntimeout client 1s\ntimeout server 1s\ntimeout connect 1s\n"+
			"frontend web\n%s\nbind 127.0.0.1:8000 %s\nbackend app\nserver one 127.0.0.1:8001 %s\n", words[:]...)
	}
	// Each Scope has a maxconn.
	for place := range 4 {
		if complaints := configTest(t, command, config(place, "maxconn")); complaints != "" {
			t.Error(complaints)
		}
	}
	for _, name := range advised(t, haproxySetting) {
		if complaints := configTest(t, command, config(0, name), config(1, name)); complaints != "" {
			t.Errorf("%s is not haproxy's:%s", name, complaints)
		}
	}
}

func TestSystemdAcceptsItsAdvice(t *testing.T) {
	analyze := testbed.Need(t, "systemd-analyze")
	for _, name := range advised(t, `\b([A-Z]\w*[a-z]\w*=)`) {
		unit := "[Service]\nExecStart=" + analyze + "\n" + name
		if complaints := configTest(t, []string{analyze, "verify"}, unit+"65536\n", unit+"200%\n"); complaints != "" {
			t.Errorf("%s%s", name, complaints)
		}
	}
}

func TestLinuxHasTheAdvisedSysctls(t *testing.T) {
	testbed.NeedLinux(t)
	for _, name := range advised(t, sysctl) {
		// net.inet is the BSDs'.
		if _, err := os.Stat("/proc/sys/" + strings.ReplaceAll(name, ".", "/")); err != nil && !strings.HasPrefix(name, "net.inet.") {
			t.Run(name, func(t *testing.T) { testbed.Missing(t, "this kernel shows no sysctl "+name) })
		}
	}
}

func TestApache2ctlCanRunTheAdvisedLimit(t *testing.T) {
	testbed.NeedFiles(t, 2048)
	setting := regexp.MustCompile(`APACHE_ULIMIT_MAX_FILES=('.*'|\S*)`).FindString(serverFilesFix(apache, 1000))
	// apache2ctl reads envvars, and then runs the variable in this way.
	output, err := exec.Command("sh", "-c", setting+"\n${APACHE_ULIMIT_MAX_FILES:-ulimit -n 8192} && ulimit -n").CombinedOutput()
	if string(output) != "2048\n" {
		t.Errorf("%q gives the limit %q, want 2048: %v", setting, output, err)
	}
}
