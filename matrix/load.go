package matrix

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/textfile"
)

// Options are the values that reach a matrix file from outside.
type Options struct {
	// Vars holds NAME=VALUE pairs, which win over VarFiles. In each, a later one wins.
	Vars, VarFiles []string
	// BaseURL, if set, replaces the file's base_url.
	BaseURL string
}

// Load reads, evaluates and checks a matrix file. It reads the process's
// environment, for env() and BENCHMATRIX_VAR_*. The text of its error is ready
// to print, and holds no secret.
func Load(path string, options Options) (*Plan, error) {
	plan, err := hclsafe.Watch(func() (*Plan, error) { return load(path, options) })
	if _, placed := errors.AsType[loadError](err); err != nil && !placed {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return plan, err
}

// loader holds one file on its way to a plan. It lives on in the plan's checks.
type loader struct {
	// mutex guards evaluation once Load has returned.
	mutex     sync.Mutex
	evaluator *hclsafe.Evaluator
	options   Options
	problems  problems
	secrets   *secrets

	file      *block
	variables map[string]*variable
	locals    map[string]*expression
	axes      []string
	columns   map[string]Column

	baseURL *expression
	targets map[string]*targetBlock
	servers map[string]*serverBlock
	cells   int
}

func load(path string, options Options) (*Plan, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	l := &loader{evaluator: hclsafe.NewEvaluator(dir), options: options, secrets: &secrets{}}
	plan := &Plan{File: path, secrets: l.secrets}
	// Each step needs a sound result from the one before, or it would echo its errors.
	for _, step := range []func(*Plan){l.readFile, l.bindNames, l.setVariables, l.checkUnused, l.expandMatrices, l.describeVariables} {
		if step(plan); l.failed() {
			return nil, l.report()
		}
	}
	return plan, nil
}

func (l *loader) readFile(plan *Plan) {
	file, data := l.parse(plan.File, false)
	if file != nil {
		plan.SHA256, plan.Digest = fmt.Sprintf("%x", sha256.Sum256(data)), file.Digest
		l.file = l.readBody(file.Body, fileSchema)
		l.file.at = hcl.Range{Filename: plan.File}
	}
}

func (l *loader) parse(path string, holdsValues bool) (*hclsafe.File, []byte) {
	data, err := textfile.ReadFile(path, hclsafe.MaxSource)
	if err != nil {
		l.problems.plain = err.Error()
		return nil, nil
	}
	text, err := textfile.Decode(data)
	if err != nil {
		l.problems.plain = fmt.Sprintf("%s: %v", path, err)
		return nil, nil
	}
	l.problems.sources = append(l.problems.sources, source{path, text, holdsValues})
	file, diags := hclsafe.Parse(text, path)
	l.add(diags)
	return file, data
}

// checkUnused evaluates all that needs no cell, so that a mistake in a block
// which no matrix uses today does not wait for tomorrow.
func (l *loader) checkUnused(*Plan) {
	everywhere := l.newScope(nil)
	for _, locals := range l.file.children["locals"] {
		for _, local := range locals.ordered {
			if len(local.columns) == 0 {
				everywhere.evaluate(local, hclsafe.Text)
			}
		}
	}
	if l.failed() {
		return
	}
	if base := l.baseURL; base == nil || len(base.columns) == 0 {
		everywhere.base()
	}
	for _, name := range l.file.labels("target") {
		if target := l.targets[name]; len(target.memo.columns) == 0 {
			target.forCell(everywhere)
		}
	}
	for _, name := range l.file.labels("server") {
		if server := l.servers[name]; len(server.memo.columns) == 0 {
			server.forCell(everywhere)
		}
	}
}

func (l *loader) expandMatrices(plan *Plan) {
	if len(l.targets) == 0 {
		l.fail(l.file.at, "No target", `Say what to fetch, as in: target "home" { url = "/" }`)
	}
	if len(l.file.children["matrix"]) == 0 {
		l.fail(l.file.at, "No matrix", `Say how much load to send, in a block such as matrix "main" with requests and concurrency.`)
	}
	if l.failed() {
		return
	}
	plan.Axes = slices.Clone(l.axes)
	for _, declared := range l.file.children["matrix"] {
		if plan.Matrices = append(plan.Matrices, l.expand(declared)); l.failed() {
			return
		}
	}
}
