package exec

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"benchmatrix/internal/load"
	"benchmatrix/internal/store"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

// The fingerprints' slowness is for guessers, and these tests take dozens.
func init() { fingerprintIterations = 100 }

// leaves calls visit with each exported field of a struct, and of the structs in it that are no single value.
func leaves(prefix string, value reflect.Value, visit func(name string, field reflect.Value)) {
	for field, inner := range value.Fields() {
		if name := prefix + "." + field.Name; inner.Kind() == reflect.Struct && field.Type != reflect.TypeFor[matrix.Measured[int64]]() {
			leaves(name, inner, visit)
		} else if field.IsExported() {
			visit(name, inner)
		}
	}
}

// alter gives a field another value that is still valid.
func alter(t *testing.T, name string, field reflect.Value) {
	t.Helper()
	switch value := field.Addr().Interface().(type) {
	case *bool:
		*value = !*value
	case *[]string:
		*value = []string{"http://127.0.0.1:2/other"}
	case *[]netip.Addr:
		*value = []netip.Addr{netip.IPv6Loopback()}
	case *[]int:
		*value = []int{201}
	case *[]matrix.Header:
		*value = []matrix.Header{{Name: "X-Other", Value: "1"}}
	case *[]matrix.AxisValue:
		*value = []matrix.AxisValue{{Name: "mode", Value: "other"}}
	case *[]matrix.Request:
		*value = []matrix.Request{{URL: "/other"}}
	case *[][]string:
		*value = [][]string{{"other"}}
	case **matrix.Replay:
		*value = &matrix.Replay{Speed: 2}
	case *matrix.Measured[int64]:
		*value = matrix.Known[int64](7)
	default:
		switch {
		case field.CanInt():
			field.SetInt(field.Int() + 1e9)
		case field.CanFloat():
			field.SetFloat(field.Float() + 1)
		case name == "ID.Protocol":
			field.SetString(string(matrix.H2))
		case field.Kind() == reflect.String:
			field.SetString(map[bool]string{true: "http://"}[name == "Target.Proxy"] + "127.0.0.1:3")
		default:
			t.Fatalf("this test cannot alter %s yet", name)
		}
	}
}

func TestEachFieldReachesTheEngine(t *testing.T) {
	jobOf := func(change string) (load.Job, []string) {
		// The asset is what BuiltIn joins to the built-in server's origin.
		c := matrix.Cell{Target: &matrix.Target{URLs: []string{"http://127.0.0.1:1/"}, Assets: []string{"/a.css"}, BuiltIn: true}}
		var names []string
		visit := func(name string, field reflect.Value) {
			if names = append(names, name); name == change {
				alter(t, name, field)
			}
		}
		leaves("Target", reflect.ValueOf(c.Target).Elem(), visit)
		leaves("ID", reflect.ValueOf(&c.ID).Elem(), visit)
		target := newTarget(c.Target, "http://127.0.0.1:4", nil)
		return newJob(&c, target), names
	}
	plain, names := jobOf("")
	for _, name := range names {
		// These only name a cell: they act through the target and the server that they select.
		onlyNames := name == "ID.Matrix" || name == "ID.Target" || name == "ID.Axes"
		if altered, _ := jobOf(name); reflect.DeepEqual(plain, altered) != onlyNames {
			t.Errorf("changing %s: the engine's job stayed the same: %v", name, !onlyNames)
		}
	}
}

// refusal starts a run of a plan, and returns why another plan cannot resume it, or "".
func refusal(t *testing.T, started, resumed *matrix.Plan) string {
	t.Helper()
	info, stored := describeRun(t.Context(), started, nil, Options{})
	folder, err := store.Create(t.TempDir(), info, stored)
	testbed.Must(t, err)
	defer folder.Close()
	info, stored = describeRun(t.Context(), resumed, nil, Options{})
	if err := checkResumable(folder, resumed, &info, &stored); err != nil {
		return err.Error()
	}
	return ""
}

func TestEachFieldOfAnIdentityReachesTheResumeCheck(t *testing.T) {
	planOf := func(id matrix.Identity) *matrix.Plan {
		c := matrix.Cell{ID: id, Target: &matrix.Target{URLs: []string{"/"}}}
		return &matrix.Plan{Axes: []string{matrix.StreamsAxis, "mode"}, Matrices: []matrix.Matrix{{Cells: []matrix.Cell{c}}}}
	}
	var id matrix.Identity
	leaves("ID", reflect.ValueOf(&id).Elem(), func(name string, field reflect.Value) {
		id = matrix.Identity{Protocol: matrix.HTTP11}
		before := planOf(id)
		if alter(t, name, field); refusal(t, before, planOf(id)) == "" {
			t.Errorf("a run resumes although %s has changed", name)
		}
	})
}

// A target's fields change through variables and files, while the matrix file stays as it is.
func TestEachFieldOfATargetReachesTheResumeCheck(t *testing.T) {
	const text = `
		variable "set" { default = "" }
		variable "header" { default = "first" }
		variable "token" {
		  default   = "first"
		  sensitive = true
		}
		base_url = var.set == "BuiltIn" ? "" : "http://127.0.0.1:1"
		target "a" {
		  url           = var.set == "URLs" ? "/b" : "/a"
		  assets        = var.set == "Assets" ? ["/a.css"] : null
		  size          = var.set == "Size" ? 2 : 1
		  method        = var.set == "Method" ? "PUT" : "POST"
		  headers       = { X-Mode = var.header, X-Token = var.token, X-Key = env("FIELDS_TEST_KEY") }
		  body          = file("Body")
		  expect_status = var.set == "ExpectStatus" ? 201 : 200
		  expect_body   = file("ExpectBody")
		  connect_to    = var.set == "ConnectTo" ? "127.0.0.1:2" : null
		  proxy         = var.set == "Proxy" ? "http://127.0.0.1:3" : null
		}
		target "b" {
		  url = "https://127.0.0.1:1/"
		  tls {
		    ca_file     = "CAPEM"
		    cert_file   = "CertPEM"
		    key_file    = "KeyPEM"
		    server_name = var.set == "ServerName" ? "b" : "a"
		    insecure    = var.set == "Insecure"
		    resume      = var.set == "Resume"
		    version     = var.set == "Version" ? "1.2" : null
		    ciphers     = var.set == "Ciphers" ? "AES128-SHA" : null
		    groups      = var.set == "Groups" ? "x25519" : null
		  }
		  source_addresses = var.set == "SourceAddresses" ? "127.0.0.16/29" : "127.0.0.8/29"
		}
		target "c" {
		  data             = [{ x = file("Rows"), y = "y" }]
		  cookies          = var.set == "Cookies"
		  follow_redirects = var.set != "FollowRedirects"
		  step "s" {
		    url  = "http://127.0.0.1:1/?${var.set == "Columns" ? each.row.y : each.row.x}"
		    body = file("Requests")
		  }
		}
		target "d" {
		  url = "http://127.0.0.1:${var.set == "Origins" ? 5 : 6}/"
		  replay {
		    file  = "Body"
		    speed = var.set == "Replay" ? 2 : 1
		  }
		}
		matrix "m" {
		  requests    = 1
		  concurrency = 1
		}`
	dir := t.TempDir()
	cert, key := selfSigned(t)
	files := map[string]string{"bench.hcl": text, "Body": "a", "Rows": "a", "Requests": "a", "ExpectBody": "a", "CAPEM": cert, "CertPEM": cert, "KeyPEM": key}
	load := func(changed string, vars ...string) *matrix.Plan {
		for name, content := range files {
			if name == changed {
				content = "changed\n" + content
			}
			testbed.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
		plan, err := matrix.Load(filepath.Join(dir, "bench.hcl"), matrix.Options{Vars: vars})
		testbed.Must(t, err)
		return plan
	}
	t.Setenv("FIELDS_TEST_KEY", "first")
	before := load("")
	values := func(plan *matrix.Plan, path string) (all []any) {
		for _, c := range cellsOf(plan.Matrices...) {
			leaves("", reflect.ValueOf(*c.Target), func(name string, field reflect.Value) {
				if name == path {
					all = append(all, field.Interface())
				}
			})
		}
		return all
	}
	leaves("", reflect.ValueOf(matrix.Target{}), func(path string, _ reflect.Value) {
		name := path[strings.LastIndex(path, ".")+1:]
		if name == "InOrder" {
			return // The kind of a block cannot change unless the file does.
		}
		after := load(name)
		if name == "Headers" {
			after = load("", "header=second")
		} else if files[name] == "" {
			after = load("", "set="+name)
		}
		if reflect.DeepEqual(values(before, path), values(after, path)) {
			t.Errorf("this test cannot change %s yet", name)
		}
		if refusal(t, before, after) == "" {
			t.Errorf("a run resumes although %s has changed", name)
		}
	})
	t.Setenv("FIELDS_TEST_KEY", "second")
	if why := refusal(t, before, load("", "token=second")); why != "" {
		t.Errorf("new secrets keep a run from resuming: %s", why)
	}
}

func selfSigned(t *testing.T) (cert, key string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	testbed.Must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certDER, err := x509.CreateCertificate(nil, template, template, public, private)
	testbed.Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	testbed.Must(t, err)
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return encode("CERTIFICATE", certDER), encode("PRIVATE KEY", keyDER)
}

func TestARunResumesWhoseHostRelease1Hid(t *testing.T) {
	plan := loadPlan(t, `
		base_url = "http://localhost:1"
		target "a" {
		  url     = "/a?sig=secret"
		  headers = { Host = "localhost", X-Sig = "secret" }
		}
		matrix "m" {
		  requests    = 1
		  concurrency = 1
		}`)
	info, now := describeRun(t.Context(), plan, nil, Options{})
	if url := now.Settings[0]["url"]; url != "http://localhost:1/a?sig=(sensitive)" {
		t.Errorf("the URL is stored as %q", url)
	}
	_, then := describeRun(t.Context(), plan, nil, Options{})
	then.Settings[0]["url"] = "http://(sensitive):1/a?sig=(sensitive)"
	folder, err := store.Create(t.TempDir(), info, then)
	testbed.Must(t, err)
	defer folder.Close()
	testbed.Must(t, checkResumable(folder, plan, &info, &now))
}
