package starter_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/starter"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

const abURL = "http://127.0.0.1:8080/a"

// translateAB returns the one cell of the file, and the notices.
func translateAB(t *testing.T, args ...string) (matrix.Cell, string) {
	t.Helper()
	text, notices, err := starter.FromAB(args)
	if err != nil {
		t.Fatal(err)
	}
	if formatted, err := hclsafe.Format(text, "bench.hcl"); err != nil || !bytes.Equal(formatted, text) {
		t.Errorf("not canonical (%v):\n%s", err, text)
	}
	for _, notice := range notices {
		if !bytes.Contains(text, []byte("# "+notice+"\n")) {
			t.Errorf("no comment says %q", notice)
		}
	}
	if bytes.Contains(text, []byte("hunter2")) {
		t.Errorf("the file holds a secret:\n%s", text)
	}
	t.Chdir(t.TempDir())
	for name, content := range map[string][]byte{"bench.hcl": text, "${body}": []byte("a\r\n\xff")} {
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	plan, err := matrix.Load("bench.hcl", matrix.Options{})
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return plan.Matrices[0].Cells[0], strings.Join(notices, "\n")
}

func TestFromAB(t *testing.T) {
	for name, value := range map[string]string{"AUTH": "u:p", "PROXY_AUTH": "u:p /:@+", "COOKIE": "a=1", "X_API_KEY": "k", "X_WHO": "w"} {
		t.Setenv("BENCHMATRIX_"+name, value)
	}
	for _, c := range []struct{ args, want, notice string }{
		{"URL", "/a, 1 request, 1 connection, no keep-alive, http/1.0", ""},
		{"-kc10 -n100 -- 127.0.0.1/b?c=d#e", "/b?c=d, 100 requests, 10 connections, http/1.0", ""},
		{"-n 5 -t 10 -c 9 URL", "/a, 10 s, 9 connections", "50,000"},
		{"-t 10 -n 1000000 URL", "/a, 10 s, 1 connection", "-n is not carried over"},
		{"-t 10 -n 20 URL", "20 requests, 1 connection, no keep-alive, http/1.0 timeout 30s deadline 10s", "deadline"},
		{"-v -k -s 5 URL", "no keep-alive, http/1.0 timeout 5s", "-v is not carried over"},
		{"-i URL", "Method:HEAD", ""},
		{"-p ${body} URL", "Method:POST Headers:[{Name:Content-Type Value:text/plain}] Body:a\r\n\xff", "is missing"},
		{"-u ${body} -T a/b -m PATCH URL", "Method:PATCH Headers:[{Name:Content-Type Value:a/b}]", "is missing"},
		{"-T a/b URL", "Headers:[]", "-T is not carried over"},
		{`-H A:${x}"\%{y} -H a:2 http://127.0.0.1/${z}"`, `Name:A Value:${x}"\%{y}, 2`, ""},
		{"-H Connection:keep-alive -H hunter2 URL", "Headers:[]", "-H Connection is not carried over"},
		{"-A u:hunter2 URL", "Name:Authorization Value:Basic dTpw", "BENCHMATRIX_AUTH"},
		{"http://hunter2@127.0.0.1/", "Name:Authorization Value:Basic dTpw", "BENCHMATRIX_AUTH"},
		{"-C a=hunter2 -C b=hunter2 URL", "Name:Cookie Value:a=1", "only the last"},
		{"-H X-Api-Key:hunter2 URL", "Name:X-Api-Key Value:k", "BENCHMATRIX_X_API_KEY"},
		{"-H X-Who:eyJhbGciOiJIUzI1NiJ9.e30.hunter2 URL", "Name:X-Who Value:w", "BENCHMATRIX_X_WHO"},
		{"-X 127.0.0.1:3128 -P u:hunter2 URL", "Proxy:http://u:p%20%2F%3A%40+@127.0.0.1:3128", "BENCHMATRIX_PROXY_AUTH"},
		{"-H Host:site.test:8443 https://127.0.0.1/", "ServerName:site.test Insecure:true", ""},
	} {
		t.Run(c.args, func(t *testing.T) {
			cell, notices := translateAB(t, strings.Fields(strings.ReplaceAll(c.args, "URL", abURL))...)
			if got := fmt.Sprintf("%s timeout %s deadline %s %+v", cell.ID, cell.Timeout, cell.Deadline, *cell.Target); !strings.Contains(got, c.want) {
				t.Errorf("want %q in %q", c.want, got)
			}
			if !strings.Contains(notices, c.notice) || c.notice == "" && notices != "" {
				t.Errorf("want the notice %q, got %q", c.notice, notices)
			}
		})
	}
}

func TestFromABNamesWhatItLeavesOut(t *testing.T) {
	flags := strings.Fields("-b1 -Beth0 -fALL -ZALL -I -l -r -ex -gx -q -v2 -w -xa -ya -za -d -S -Ex")
	_, notices := translateAB(t, append(flags, abURL)...)
	for _, flag := range flags {
		if !strings.Contains(notices, flag[:2]+" is not carried over") {
			t.Errorf("%s is not named in:\n%s", flag, notices)
		}
	}
}

func TestFromABClientCertificate(t *testing.T) {
	client := testbed.NewCertificates(t).Client
	var both []byte
	for _, path := range []string{client.CertFile, client.KeyFile} {
		part, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		both = append(both, part...)
	}
	path := t.TempDir() + "/client.pem"
	if err := os.WriteFile(path, both, 0o600); err != nil {
		t.Fatal(err)
	}
	if cell, _ := translateAB(t, "-E", path, "https://127.0.0.1/"); cell.Target.TLS.KeyPEM != string(both) {
		t.Error("the key is not that of -E")
	}
}

func TestFromABRefuses(t *testing.T) {
	for args, want := range map[string]string{
		"-k": "URL is missing", "-n": "-n needs a value", "-n 10k URL": "whole number", "-c 5 URL": "above the number",
		"-Q URL": `no flag "-Q"`, "URL -A u:hunter2": "after all of its flags", "-i -p x URL": "only one of",
		"-V URL": "measures nothing", "ftp://u:hunter2@127.0.0.1/": "not valid", "-m CONNECT URL": "CONNECT",
	} {
		_, _, err := starter.FromAB(strings.Fields(strings.ReplaceAll(args, "URL", abURL)))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("ab %s: want an error with %q, got %v", args, want, err)
		}
	}
}
