package matrix

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
	"benchmatrix/internal/weburl"
)

const againstFlag = "--against"

// OldSide says how the old side of a comparison differs from the matrix file as it stands.
type OldSide struct {
	// Vars holds NAME=VALUE pairs, which win over those of Options.
	Vars []string
	// BaseURL, if set, is that of a server which is running already.
	BaseURL string

	// Revision, if set, names the git commit Commit, and the rest says where its files are.
	Revision, Commit string
	// Copy is a folder that is to the revision what WorkTree is to the new side.
	// Both are absolute, and lead through no symbolic link.
	WorkTree, Copy string
	// Changed names the files that differ between the two, by their paths within them.
	Changed []string
	// Borrow brings a file that Copy lacks from WorkTree, if it can. It reports whether
	// the file in Copy came from there, now or earlier.
	Borrow func(name string) bool
	// IsNew, if set, reports whether a file in Copy was added after the revision. One that git ignores was not.
	IsNew func(name string) bool
}

// LoadSides is like Load, but gives each cell an old and a new side. Most
// programs call exec.LoadAgainst, which also fetches the files of a revision.
func LoadSides(path string, options Options, old OldSide) (*Plan, error) {
	newSide := side{secrets: newSecrets(), contents: map[string][]byte{}, paired: true}
	newSide.secrets.copy, newSide.secrets.workTree = old.Copy, old.WorkTree
	newPlan, err := load(path, options, newSide)
	if err != nil {
		return nil, err
	}
	oldSide, oldOptions := newSide, options
	oldSide.old, oldSide.newVariables = old, newPlan.decoder().variables
	if old.BaseURL != "" {
		oldOptions.BaseURL = old.BaseURL
	}
	if old.Revision != "" {
		if oldSide.tree, err = newOldTree(old, newPlan, options.VarFiles); err != nil {
			return nil, err
		}
	}
	oldPlan, err := load(path, oldOptions, oldSide)
	if err != nil && old.Revision != "" {
		return nil, fmt.Errorf("the old side, at %s, does not load:\n%w", human.OneLine(old.Revision), err)
	} else if err != nil {
		return nil, fmt.Errorf("the old side does not load:\n%w", err)
	}
	return pair(oldPlan, newPlan)
}

// side is what a decoder knows of the comparison that its plan is a side of.
type side struct {
	// Both sides share secrets and contents. The latter has the matrix file and
	// the files of variables, since a pipe can be read only once.
	secrets  *secrets
	contents map[string][]byte
	// paired says that there are two sides, which implies compare and repeats = "auto".
	paired bool
	// disguised gives the sensitive variables other values.
	disguised bool

	// The rest is set on the old side only, and tree only for a revision.
	old          OldSide
	newVariables map[string]*variable
	tree         *oldTree
}

func (s *side) isOld() bool { return s.newVariables != nil }

func (p *Plan) decoder() *decoder { return p.Matrices[0].Cells[0].rules.decoder }

// commandPath resolves a path at which a command leaves something, such as a socket.
func (d *decoder) commandPath(path string) string {
	if d.tree == nil || filepath.IsAbs(path) {
		return d.evaluator.Path(path)
	}
	return filepath.Join(d.tree.dir, path)
}

// oldName says what an old side is, without secrets.
func oldName(oldPlan *Plan) string {
	d := oldPlan.decoder()
	var parts []string
	if d.old.Revision != "" {
		parts = append(parts, d.old.Revision)
	}
	if d.old.BaseURL != "" {
		parts = append(parts, strings.TrimSuffix(d.publicBase(), "/"))
	}
	for _, pair := range d.old.Vars {
		name, _, _ := strings.Cut(pair, "=")
		name = d.findVariable(strings.TrimSpace(name)).label
		if part := name + "=" + oldPlan.Variables[name]; !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	return human.Shorten(human.OneLine(oldPlan.RedactInput(strings.Join(parts, ", "))), 200)
}

// publicBase returns the old side's URL without a user, whose name may be a token.
func (s *side) publicBase() string {
	base, _ := weburl.Parse(s.old.BaseURL) // Loading has checked it.
	base.User = nil
	return base.Origin() + base.Rest
}

// inputsOfBoth lists each input once, with a hash of both sides. One more stands for the old side itself.
func inputsOfBoth(oldPlan, newPlan *Plan) []Input {
	inputs, indices := slices.Clone(newPlan.Inputs), map[Input]int{}
	for i, input := range inputs {
		indices[Input{File: input.File, Variable: input.Variable}] = i
	}
	for _, input := range oldPlan.Inputs {
		if i, ok := indices[Input{File: input.File, Variable: input.Variable}]; ok {
			inputs[i].SHA256 = sha256.Sum256(slices.Concat(input.SHA256[:], inputs[i].SHA256[:]))
		} else {
			inputs = append(inputs, input)
		}
	}
	d := oldPlan.decoder()
	return append(inputs, Input{Variable: againstFlag, SHA256: sha256.Sum256(fmt.Appendf(nil, "%q %q %q", d.old.Commit, d.publicBase(), oldPlan.Variables))})
}

// oldTree finds the files of an old side that is a revision.
type oldTree struct {
	OldSide
	// given is the matrix file's folder as its path has it, resolved is that without
	// symbolic links, and dir is its counterpart in Copy.
	given, resolved, dir string
	// read holds the files that either side's plan is made of, and borrowed those of the
	// old side's that came from the working tree.
	read, borrowed map[string]bool
}

// newOldTree also borrows the files that the new side reads, or names in a command.
func newOldTree(old OldSide, newPlan *Plan, varFiles []string) (*oldTree, error) {
	t := &oldTree{OldSide: old, given: newPlan.decoder().evaluator.Path("."), read: map[string]bool{}, borrowed: map[string]bool{}}
	t.resolved = resolve(t.given)
	within, ok := below(t.WorkTree, t.resolved)
	if !ok {
		return nil, fmt.Errorf("%s is not in the working tree %s", newPlan.File, t.WorkTree)
	}
	t.dir = filepath.Join(t.Copy, within)
	paths := append([]string{newPlan.File}, varFiles...)
	for _, input := range newPlan.Inputs {
		if input.File != "" {
			paths = append(paths, input.File)
		}
	}
	for _, path := range paths {
		t.locate(path)
	}
	clear(t.borrowed)
	var commands []Command
	for _, m := range newPlan.Matrices {
		commands = append(commands, m.Before, m.After)
		for _, c := range m.Cells {
			commands = append(commands, c.BeforeCell, c.AfterCell)
			for _, server := range c.Servers() {
				commands = append(commands, server.Command, server.Start, server.Stop)
			}
		}
	}
	t.borrowArguments(commands)
	return t, nil
}

// borrowArguments borrows the files that commands name, and returns those that came from the working tree.
func (t *oldTree) borrowArguments(commands []Command) (borrowed []string) {
	seen := map[string]bool{}
	for _, command := range commands {
		for _, argument := range command {
			if seen[argument] || filepath.IsAbs(argument) {
				continue
			}
			seen[argument] = true
			if name, ok := below(t.WorkTree, filepath.Join(t.resolved, argument)); ok && t.Borrow(name) {
				borrowed = append(borrowed, name)
			}
		}
	}
	return borrowed
}

// locate returns where the old side reads a file: in Copy for one in the working tree,
// also by an absolute path, and otherwise where the new side does.
func (t *oldTree) locate(path string) string {
	if t == nil {
		return path
	}
	absolute, _ := filepath.Abs(path) // The matrix file's folder has been found in the same way.
	// Links are followed as late as can be, because the revision may have other ones.
	if name, ok := below(t.given, absolute); ok {
		absolute = filepath.Join(t.resolved, name)
	}
	for _, candidate := range []string{absolute, filepath.Join(resolve(filepath.Dir(absolute)), filepath.Base(absolute)), resolve(absolute)} {
		if name, ok := below(t.WorkTree, candidate); ok {
			if t.read[name] = true; t.Borrow(name) {
				t.borrowed[name] = true
			}
			if target, ok := below(t.WorkTree, resolve(candidate)); ok && t.Borrow(target) {
				t.borrowed[name] = true
			}
			return filepath.Join(t.Copy, name)
		}
	}
	return path
}

// isNew reports whether a file that locate found is no part of the revision, and must not be listed as one.
func (t *oldTree) isNew(path string) bool {
	if t == nil || t.IsNew == nil {
		return false
	}
	return slices.ContainsFunc([]string{path, resolve(path)}, func(path string) bool {
		name, ok := below(t.Copy, path)
		return ok && t.IsNew(name)
	})
}

// borrowedWarning names what the old side is made of, or runs, though the revision lacks it.
func (t *oldTree) borrowedWarning(oldPlan *Plan) []string {
	var commands []Command
	for _, m := range oldPlan.Matrices {
		// A before hook may build the program anew.
		if len(m.Before) > 0 || oldPlan.decoder().old.BaseURL != "" {
			continue
		}
		for _, c := range m.Cells {
			for _, server := range c.Servers() {
				commands = append(commands, server.Command, server.Start)
			}
		}
	}
	for _, name := range t.borrowArguments(commands) {
		t.borrowed[name] = true
	}
	if len(t.borrowed) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("The old side takes from the working tree what %s lacks: %s.", t.Revision, hclsafe.List(slices.Sorted(maps.Keys(t.borrowed))))}
}

// below returns the path from dir to path, if that lies in dir.
func below(dir, path string) (string, bool) {
	name, err := filepath.Rel(dir, path)
	return name, err == nil && filepath.IsLocal(name)
}

// resolve follows the symbolic links in a path that exists.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
