package hclsafe

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"benchmatrix/internal/textfile"
)

const (
	// MaxSource is the size of the largest HCL file or template.
	MaxSource        = 10_000_000
	maxTemplateDepth = 8
	// escapeBase+b stands for the byte b, in a private-use plane of Unicode. A cty
	// string is normalised UTF-8, which would alter other bytes.
	escapeBase = 0x10FE00
)

type fileKey struct {
	path string
	mode Mode
}

// Path resolves a path that the evaluated file names.
func (e *Evaluator) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(e.dir, path)
}

// Hashes returns the SHA-256 of each file that has been read, by its absolute path, and of
// the names that each fileset found, by its absolute pattern.
func (e *Evaluator) Hashes() map[string][sha256.Size]byte { return e.hashes }

// Read returns a file as the file function does in Text mode.
func (e *Evaluator) Read(path string) (string, error) {
	value, err := e.file(path, Text)
	if err != nil {
		return "", err
	}
	return Bytes(value.AsString()), nil
}

func (e *Evaluator) file(path string, mode Mode) (cty.Value, error) {
	key := fileKey{e.Path(path), mode}
	if value, ok := e.files[key]; ok {
		return value, nil
	}
	data, err := textfile.ReadFile(e.Locate(key.path), maxFileSize)
	if err != nil {
		return cty.NilVal, err
	}
	if mode == Text {
		if text, err := textfile.Decode(data); err == nil {
			data = []byte(text)
		}
	}
	e.hashes[key.path] = sha256.Sum256(data)
	e.files[key] = exactValue(string(data))
	e.kept += e.Unshared(e.files[key].AsString())
	return e.files[key], nil
}

// FindEntry returns a file that has been read and its line, from 1, which holds one of Entries. The line is 0 if none does.
func (e *Evaluator) FindEntry(entry string) (path string, line int) {
	for _, path := range slices.Sorted(maps.Keys(e.hashes)) {
		file, ok := e.files[fileKey{path, Text}]
		if !ok {
			continue
		}
		number := 0
		for text := range strings.Lines(Bytes(file.AsString())) {
			if number++; strings.Contains(text, entry) && slices.Contains(slices.Collect(Entries(text)), entry) {
				return strings.TrimPrefix(path, e.dir+"/"), number
			}
		}
	}
	return "", 0
}

func isEscape(r rune) bool { return escapeBase <= r && r <= escapeBase+0xFF }

// exactValue returns a string from which Bytes gets the data back.
func exactValue(data string) cty.Value {
	if utf8.ValidString(data) && !strings.ContainsFunc(data, isEscape) {
		if value := cty.StringVal(data); value.AsString() == data {
			return value
		}
	}
	var escaped strings.Builder
	for _, b := range []byte(data) {
		if b < utf8.RuneSelf {
			escaped.WriteByte(b)
		} else {
			escaped.WriteRune(escapeBase + rune(b))
		}
	}
	return cty.StringVal(escaped.String())
}

// Bytes returns the bytes that an evaluated string stands for.
func Bytes(text string) string {
	if !strings.Contains(text, "\xf4\x8f") { // Each escape starts with these bytes.
		return text
	}
	var data strings.Builder
	for _, r := range text {
		if isEscape(r) {
			data.WriteByte(byte(r - escapeBase))
		} else {
			data.WriteRune(r)
		}
	}
	return data.String()
}

func (e *Evaluator) templateFunc(mode Mode) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "path", Type: cty.String}, {Name: "variables", Type: cty.DynamicPseudoType}},
		Type:   function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if kind := args[1].Type(); !kind.IsObjectType() && !kind.IsMapType() {
				return cty.NilVal, function.NewArgErrorf(1, "an object is required, such as { workers = 4 }")
			}
			template, err := e.template(args[0].AsString(), mode)
			if err != nil {
				return cty.NilVal, err
			}
			e.templateDepth++
			defer func() { e.templateDepth-- }()
			if e.templateDepth > maxTemplateDepth {
				e.stop(fmt.Errorf("templates include each other deeper than the limit of %d levels", maxTemplateDepth), template.Range())
			}
			value, diags := e.Evaluate(template, args[1].AsValueMap(), mode)
			return value, templateError(diags)
		},
	})
}

func (e *Evaluator) template(path string, mode Mode) (hcl.Expression, error) {
	key := fileKey{e.Path(path), mode}
	if template, ok := e.templates[key]; ok {
		return template, nil
	}
	data, err := textfile.ReadFile(e.Locate(key.path), MaxSource)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// A multipart body needs its CRLF.
	if mode == Exact && utf8.Valid(data) && !strings.Contains(string(data), "\x00") {
		text = string(data)
	}
	e.hashes[key.path] = sha256.Sum256([]byte(text))
	e.kept += len(text) + tokenSize*countTokens([]byte(text))
	parsed, diags := parseTemplate(text, path)
	if diags.HasErrors() {
		return nil, templateError(diags)
	}
	template, diags := e.Compile(parsed)
	if diags.HasErrors() {
		return nil, templateError(diags)
	}
	e.templates[key] = template
	return template, nil
}

func templateError(diags hcl.Diagnostics) error {
	if !diags.HasErrors() {
		return nil
	}
	first := diags[0]
	return fmt.Errorf("%s:%d: %s: %s", first.Subject.Filename, max(first.Subject.Start.Line, 1), first.Summary, strings.TrimSuffix(first.Detail, "."))
}
