package matrix

import (
	"context"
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
	return load(path, options, side{secrets: newSecrets(), contents: map[string][]byte{}})
}

func load(path string, options Options, s side) (*Plan, error) {
	plan, err := hclsafe.Watch(func(ctx context.Context) (*Plan, error) { return decode(ctx, path, options, s) })
	if _, placed := errors.AsType[diagnosticsError](err); err != nil && !placed {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return plan, err
}

// decoder turns a matrix file into a plan, and later evaluates the plan's checks.
type decoder struct {
	// mutex guards evaluation once Load has returned.
	mutex     sync.Mutex
	evaluator *hclsafe.Evaluator
	options   Options
	problems  problems
	side

	file      *block
	variables map[string]*variable
	locals    map[string]*expression
	axes      []string
	columns   map[string]Column
	captures  []string

	baseURL *expression
	// baseOrigins are those of base_url in all cells so far.
	baseOrigins originSet
	targets     map[string]*targetBlock
	servers     map[string]*serverBlock
	cells       int
}

func decode(ctx context.Context, path string, options Options, s side) (*Plan, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	d := &decoder{evaluator: hclsafe.NewEvaluator(ctx, dir), options: options, side: s}
	d.evaluator.Locate, d.evaluator.Unlisted = s.tree.locate, s.tree.isNew
	if s.paired {
		d.evaluator.ShareMemory()
	}
	plan := &Plan{File: path, secrets: d.secrets}
	// Stop at the first step that fails: later ones would only report the consequences.
	for _, step := range []func(*Plan){d.readFile, d.bindNames, d.setVariables, d.checkUnused, d.expandMatrices, d.setOrigins, d.describeVariables} {
		if step(plan); d.failed() {
			return nil, d.report()
		}
	}
	return plan, nil
}

func (d *decoder) readFile(plan *Plan) {
	file, data := d.parse(plan.File, false)
	if file != nil {
		plan.SHA256, plan.Digest = fmt.Sprintf("%x", sha256.Sum256(data)), file.Digest
		d.file = d.readBody(file.Body, fileSchema)
		d.file.at = hcl.Range{Filename: plan.File}
	}
}

func (d *decoder) parse(path string, holdsValues bool) (*hclsafe.File, []byte) {
	data, err := d.read(d.tree.locate(path))
	if err != nil {
		d.problems.plain = d.secrets.inWorkTree(err.Error())
		return nil, nil
	}
	text, err := textfile.Decode(data)
	if err != nil {
		d.problems.plain = fmt.Sprintf("%s: %v", path, err)
		return nil, nil
	}
	if !d.keep(len(data)+len(text), hcl.Range{Filename: path}) {
		return nil, nil
	}
	d.problems.sources = append(d.problems.sources, source{path, text, holdsValues})
	file, diags := hclsafe.Parse(text, path)
	d.add(diags)
	return file, data
}

func (d *decoder) read(path string) (data []byte, err error) {
	if d.contents[path] == nil {
		d.contents[path], err = textfile.ReadFile(path, hclsafe.MaxSource)
	}
	return d.contents[path], err
}

// checkUnused evaluates all that needs no cell, to find mistakes also in the
// blocks that no matrix uses.
func (d *decoder) checkUnused(*Plan) {
	global := d.newScope(nil)
	for _, locals := range d.file.children["locals"] {
		for _, local := range locals.ordered {
			if len(local.columns) == 0 {
				global.evaluate(local, hclsafe.Text)
			}
		}
	}
	if d.failed() {
		return
	}
	if base := d.baseURL; base == nil || len(base.columns) == 0 {
		global.base()
	}
	for _, name := range d.file.labels("target") {
		if target := d.targets[name]; len(target.memo.columns) == 0 {
			target.forCell(global)
		}
	}
	for _, name := range d.file.labels("server") {
		if server := d.servers[name]; len(server.memo.columns) == 0 {
			server.forCell(global)
		}
	}
}

func (d *decoder) expandMatrices(plan *Plan) {
	if len(d.targets) == 0 {
		d.fail(d.file.at, "No target", `Say what to fetch, as in: target "home" { url = "/" }`)
	}
	if len(d.file.children["matrix"]) == 0 {
		d.fail(d.file.at, "No matrix", `Say how much load to send, in a block such as matrix "main" with requests and concurrency.`)
	}
	if d.failed() {
		return
	}
	plan.Axes = slices.Clone(d.axes)
	for _, declared := range d.file.children["matrix"] {
		if plan.Matrices = append(plan.Matrices, d.expand(declared)); d.failed() {
			return
		}
	}
	if slices.ContainsFunc(plan.Matrices, Matrix.setsStreams) {
		plan.Axes = slices.Insert(plan.Axes, 0, StreamsAxis)
	}
}
