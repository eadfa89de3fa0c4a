package hclsafe

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

func evaluate(e *Evaluator, text string) (cty.Value, hcl.Diagnostics) {
	syntax, diags := ParseExpression(text, "test")
	if diags.HasErrors() {
		return cty.NilVal, diags
	}
	compiled, diags := e.Compile(syntax)
	if diags.HasErrors() {
		return cty.NilVal, diags
	}
	return e.Evaluate(compiled, nil, Text)
}

func TestGuardsKeepMeaning(t *testing.T) {
	for _, text := range []string{
		`{ a = 1, "b" = 2, ("c") = 3 }.c == 3`, `([{ a = 1 }, { a = 2 }][*].a)[1] == 2`, `try(nope, 1) == 1`, `!can(tonumber("x"))`,
		`"%{for n in range(3)}${n},%{endfor}" == "0,1,2,"`, `strlen("%{for n in range(300)}x%{endfor}") == 300`,
		`length(range(2000)) == 2000`, `join(",", range(5, 0, -2)) == "5,3,1"`, `length(range(0)) == 0`,
		`join("", distinct(["a", "b", "a"])) == "ab"`, `length(sort([for n in range(5000) : "u${n}"])) == 5000`,
		`base64encode(base64decode("/wCA")) == "/wCA"`, `join("|", lines(" a \r\n\n# b\nc")) == "a|c"`,
		`format("%s-%03d", "x", 7) == "x-007"`, `upper("12e45678") == "12E45678"`, `env("HCLSAFE_NOT_SET", null) == null`,
		`jsondecode("{\"a\": [1]}").a[0] == 1`, `max([1, 3]...) == 3`, `{ for n in [1, 2] : "k" => n... }.k[1] == 2`,
	} {
		if got, diags := evaluate(NewEvaluator(t.Context(), ""), text); diags.HasErrors() || !got.RawEquals(cty.True) {
			t.Errorf("%s: got %#v, %v", text, got, diags)
		}
	}
}

func TestLimits(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "self"), []byte(`${try(templatefile("self", {}), "")}`), 0o644); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		strings.Repeat("(", 201) + "1":                   "Nested too deep",
		"1" + strings.Repeat("+1", 6000):                 "Nested too deep",
		`"` + strings.Repeat("%{if true}", 300) + `"`:    "Nested too deep",
		"<<E\n" + strings.Repeat("a\n", 40_000) + "E\n":  "Text too long",
		strings.Repeat("/* ", 20_000):                    "Unclosed comments",
		`"${1e9999999}"`:                                 "out of range",
		`"1e600000000" + 1`:                              "out of range",
		`format("%d", "1e600000000")`:                    "out of range",
		`jsondecode("[1e9999999]")`:                      "out of range",
		`1e300 * 1e300`:                                  "out of range",
		`range(1e12)`:                                    "memory limit",
		`setproduct(range(999), range(999), range(99))`:  "memory limit",
		`format("%9999999999s", "")`:                     "memory limit",
		`indent(1e9, "\n")`:                              "memory limit",
		`jsondecode("` + strings.Repeat("[", 300) + `")`: "200 levels",
		`templatefile("self", {})`:                       "include each other",
		`file("/dev/zero")`:                              "larger than the limit",
	} {
		if _, diags := evaluate(NewEvaluator(t.Context(), dir), text); !diags.HasErrors() || !strings.Contains(diags.Error(), want) {
			t.Errorf("%.50s: want %q, got %v", text, want, diags)
		}
	}
}

func setLimit[T any](t *testing.T, limit *T, value T) {
	usual := *limit
	*limit = value
	t.Cleanup(func() { *limit = usual })
}

func TestRunawayStopsEvenInsideTry(t *testing.T) {
	setLimit(t, &maxTime, 20*time.Millisecond)
	loop := strings.Repeat("[for n in range(1000) : ", 4) + "1" + strings.Repeat(" if n >= 0]", 4)
	diags, err := Watch(func(ctx context.Context) (hcl.Diagnostics, error) {
		_, diags := evaluate(NewEvaluator(ctx, ""), "try(length("+loop+"), 0)")
		return diags, nil
	})
	if err != nil || !strings.Contains(diags.Error(), "limit of 5 s") {
		t.Errorf("got %v, %v", diags, err)
	}
}

func TestWatchGivesUpOnACallThatGoesOn(t *testing.T) {
	setLimit(t, &maxTime, -time.Second+20*time.Millisecond)
	_, err := Watch(func(context.Context) (none int, _ error) {
		for t.Context().Err() == nil {
			none++
		}
		return 0, nil
	})
	if !errors.Is(err, errTime) {
		t.Errorf("got %v", err)
	}
}

func TestMemoryCountsValuesInUse(t *testing.T) {
	setLimit(t, &maxMemory, 1_000_000)
	const big = `format("%100000s", n)`
	for text, fits := range map[string]bool{
		"[for n in range(50) : strlen(" + big + ")]": true,
		"[for n in range(50) : [" + big + ", 1][1]]": true,
		"[for n in range(50) : " + big + "]":         false,
		`[for n in range(50) : "${` + big + `}."]`:   false,
	} {
		if _, diags := evaluate(NewEvaluator(t.Context(), ""), text); diags.HasErrors() == fits || !fits && !strings.Contains(diags.Error(), "memory limit") {
			t.Errorf("%s: got %v", text, diags)
		}
	}
}

func TestKeptValuesAddUpUnlessTheyAreShared(t *testing.T) {
	setLimit(t, &maxMemory, 1_000_000)
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "f"), []byte(strings.Repeat("a", 100_000)), 0o644); err != nil {
		t.Fatal(err)
	}
	for text, fits := range map[string]bool{`file("f")`: true, `upper(file("f"))`: false} {
		e := NewEvaluator(t.Context(), dir)
		syntax, _ := ParseExpression(text, "test")
		compiled, diags := e.Compile(syntax)
		for range 20 {
			_, diags = e.EvaluateAndKeep(compiled, nil, Text)
			e.Release()
		}
		if diags.HasErrors() == fits {
			t.Errorf("%s: got %v", text, diags)
		}
	}
}

func TestMemoryOfTheRestOfTheProcessDoesNotCount(t *testing.T) {
	setLimit(t, &maxMemory, 1_000_000)
	e := NewEvaluator(t.Context(), "")
	other := make([]byte, 10*maxMemory)
	if _, diags := evaluate(e, "range(5000)"); diags.HasErrors() {
		t.Error(diags)
	}
	runtime.KeepAlive(other)
}

func TestTokenLimitDoesNotCountCommentsOrText(t *testing.T) {
	setLimit(t, &maxTokens, 100)
	comments := strings.Repeat("# "+strings.Repeat("a, ", 200)+"\n", 20)
	if _, diags := Parse(comments+`a = "`+strings.Repeat("b, ", 200)+`"`, "test"); diags.HasErrors() {
		t.Error(diags)
	}
	if _, diags := Parse(comments+"a = ["+strings.Repeat("1, # one\n", 100)+"]", "test"); !strings.Contains(diags.Error(), "too large") {
		t.Errorf("got %v", diags)
	}
}

func TestFormat(t *testing.T) {
	const want = "# café\na    = 1\nlong = <<E\n  x  \nE\n"
	for _, source := range []string{want, "# café\r\na=1\r\nlong=<<E\r\n  x  \r\nE", "\uFEFF" + want + "\n\n"} {
		if got, err := Format([]byte(source), "f.hcl"); string(got) != want || err != nil {
			t.Errorf("%q: got %q, %v", source, got, err)
		}
	}
	for _, source := range []string{"a = [1", "a = [10,000]", "a = \"b\n", "\x00\x01\x02"} {
		if _, err := Format([]byte(source), "f.hcl"); err == nil || !strings.HasPrefix(err.Error(), "f.hcl:") {
			t.Errorf("%q: got %v", source, err)
		}
	}
}

func TestFormatDoesNotGuessAnEncoding(t *testing.T) {
	for name, source := range map[string]string{
		"Windows-1251":        "a=\"\xcf\xf0\xe8\xe2\xe5\xf2\"\n",
		"damaged UTF-8":       "\uFEFFa=\"\xe9\"\n",
		"UTF-16 with no mark": "a\x00=\x001\x00",
		"damaged UTF-16":      "\xff\xfe#\x00\x00\xd8\n\x00",
	} {
		if got, err := Format([]byte(source), "f.hcl"); err == nil || !strings.Contains(err.Error(), "save it as UTF-8") {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	if got, err := Format([]byte("\xff\xfea\x00=\x001\x00"), "f.hcl"); string(got) != "a = 1\n" || err != nil {
		t.Errorf("UTF-16: got %q, %v", got, err)
	}
}
