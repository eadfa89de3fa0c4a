// Package starter writes the first matrix file of a project.
package starter

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"path"
	"strings"
	"text/template"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/lazy"
	"benchmatrix/internal/weburl"
)

// PasswordVariable is the environment variable from which the file reads a URL's password.
const PasswordVariable = "BENCHMATRIX_PASSWORD"

//go:embed bench.hcl.tmpl
var layout string

// fields holds HCL expressions, not plain text.
type fields struct {
	BaseURL, Name, Path string
	PasswordVariable    string
}

// File returns a commented bench.hcl that measures rawURL, or the built-in
// server if that is empty.
func File(rawURL string) ([]byte, error) {
	var f fields
	if rawURL != "" {
		address, err := weburl.Parse(rawURL)
		if err == nil && !address.IsAbsolute() {
			err = weburl.ErrNoScheme
		}
		if err != nil {
			return nil, fmt.Errorf("the URL is not valid: %w", err)
		}
		f = describe(address)
	}
	var file bytes.Buffer
	if err := template.Must(template.New("").Parse(layout)).Execute(&file, f); err != nil {
		return nil, err
	}
	return file.Bytes(), nil
}

var notInName = lazy.Regexp(`(%[0-9A-Fa-f]{2}|[^\w.-])+`)

// nameOf makes a block's name from the last part of a path.
func nameOf(target string) string {
	urlPath, _, _ := strings.Cut(target, "?")
	name := strings.Trim(notInName().ReplaceAllString(path.Base(urlPath), "-"), "-.")
	return cmp.Or(name[:min(len(name), 40)], "home")
}

func describe(address weburl.URL) fields {
	f := fields{BaseURL: quote(address.Origin()), Name: quote(nameOf(address.Rest)), Path: quote(address.Rest)}
	if _, hasPassword := address.User.Password(); hasPassword {
		user, _, _ := strings.Cut(address.User.String(), ":")
		f.PasswordVariable = PasswordVariable
		// urlencode writes a space as +, which in this part of a URL is a plus.
		f.BaseURL = strings.TrimSuffix(quote(address.Scheme+"://"+user+":"), `"`) +
			`${replace(urlencode(env("` + PasswordVariable + `")), "+", "%20")}` +
			strings.TrimPrefix(quote("@"+address.Host), `"`)
	}
	return f
}

func quote(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }
