package matrix

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"benchmatrix/internal/human"
	"benchmatrix/internal/placeholder"
	"benchmatrix/internal/weburl"
)

// pairing makes one plan of two sides.
type pairing struct {
	old      *decoder
	differ   *differ
	warnings []string
	// oldCells holds the old side's cells that have not found their new one yet.
	oldCells map[string]*Cell
	pairs    int
	newOnly  []Identity
	// targets and servers keep shared what cells shared before.
	targets map[targetUse]*Target
	servers map[*Server]*Server
}

// targetUse is all that decides what becomes of a target of the old side.
type targetUse struct {
	target              *Target
	running, otherBytes bool
}

func pair(oldPlan, newPlan *Plan) (*Plan, error) {
	p := &pairing{old: oldPlan.decoder(), differ: newDiffer(oldPlan, newPlan), targets: map[targetUse]*Target{}, servers: map[*Server]*Server{}}
	p.oldCells = oldPlan.cellsByKey()
	plan := *newPlan
	plan.Against = &Against{Name: oldName(oldPlan), Commit: p.old.old.Commit}
	if p.old.old.BaseURL != "" {
		if err := p.keepCellsAtBase(); err != nil {
			return nil, err
		}
	}
	plan.Axes, plan.Inputs, plan.Matrices = append(slices.Clip(newPlan.Axes), SideAxis), inputsOfBoth(oldPlan, newPlan), nil
	for _, m := range newPlan.Matrices {
		var oldMatrix Matrix
		if i := slices.IndexFunc(oldPlan.Matrices, func(other Matrix) bool { return other.Name == m.Name }); i >= 0 {
			oldMatrix = oldPlan.Matrices[i]
		}
		if m.Tune != nil {
			m.Tune = nil
			p.warn("Matrix %q is not tuned under --against. Each side has the first value of each axis.", m.Name)
		}
		plan.Matrices = append(plan.Matrices, p.matrix(oldMatrix, m))
	}
	var oldOnly []Identity
	for _, m := range oldPlan.Matrices {
		for _, c := range m.Cells {
			if p.oldCells[c.ID.Key()] != nil {
				oldOnly = append(oldOnly, c.ID)
			}
		}
	}
	if p.pairs == 0 {
		return nil, errors.New(plan.RedactInput(fmt.Sprintf("the sides have no cell in common: the old side, %s, has %s, and the new side has %s. "+
			"Only cells with the same matrix, target, load and axes are compared", plan.Against.Name, someCells(oldOnly), someCells(p.newOnly))))
	}
	p.warnOfUnpaired(oldOnly)
	if tree := p.old.tree; tree != nil {
		p.warnings = append(p.warnings, tree.borrowedWarning(oldPlan)...)
		p.differ.otherFiles(tree)
	}
	if plan.Against.Differences = p.differ.found; len(p.differ.found) == 0 {
		p.warn("The sides do not differ, as far as can be seen, and are measured all the same.")
	}
	for _, warning := range p.warnings {
		plan.Against.Warnings = append(plan.Against.Warnings, human.OneLine(plan.RedactInput(warning)))
	}
	return &plan, nil
}

func (p *Plan) cellsByKey() map[string]*Cell {
	cells := map[string]*Cell{}
	for _, m := range p.Matrices {
		for i := range m.Cells {
			cells[m.Cells[i].ID.Key()] = &m.Cells[i]
		}
	}
	return cells
}

func (p *pairing) warn(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

func (p *pairing) warnOfUnpaired(oldOnly []Identity) {
	if len(p.newOnly) > 0 {
		p.warn("Only the new side has %s. That is measured, but not compared.", someCells(p.newOnly))
	}
	if len(oldOnly) > 0 {
		p.warn("Only the old side has %s. That is left out.", someCells(oldOnly))
	}
}

func someCells(ids []Identity) string {
	first := fmt.Sprintf("%q of matrix %q", ids[0], ids[0].Matrix)
	if len(ids) == 1 {
		return "the cell " + first
	}
	return human.Plural(len(ids), "cell") + " such as " + first
}

// keepCellsAtBase forgets the old cells that an absolute URL keeps from the old side's server.
func (p *pairing) keepCellsAtBase() error {
	base, _ := weburl.Parse(p.old.old.BaseURL) // Loading has checked it.
	isAtBase := func(url string) bool { return strings.HasPrefix(url, base.Origin()+"/") }
	for key, c := range p.oldCells {
		if !slices.ContainsFunc(c.Target.measuredURLs(), isAtBase) {
			delete(p.oldCells, key)
		}
	}
	if len(p.oldCells) == 0 {
		return errors.New("the sides have no cell in common: the URL of --against replaces base_url, but every target has an absolute URL. Set base_url, and make them relative")
	}
	return nil
}

func (p *pairing) matrix(oldMatrix, m Matrix) Matrix {
	newCells, earlier := m.Cells, p.pairs
	m.Compare, m.Cells = axisPrefix+SideAxis, make([]Cell, 0, 2*len(newCells))
	for _, newCell := range newCells {
		key := newCell.ID.Key()
		if oldCell := p.oldCells[key]; oldCell != nil {
			delete(p.oldCells, key)
			p.pairs++
			m.Cells = append(m.Cells, onSide(p.oldCell(&oldMatrix, *oldCell, &newCell), SideOld))
		} else {
			p.newOnly = append(p.newOnly, newCell.ID)
		}
		m.Cells = append(m.Cells, onSide(newCell, SideNew))
	}
	if p.pairs > earlier {
		p.addOldHooks(&oldMatrix, &m)
	}
	return m
}

func onSide(c Cell, side string) Cell {
	c.ID.Axes = append(slices.Clip(c.ID.Axes), AxisValue{SideAxis, side})
	return c
}

func (p *pairing) addOldHooks(oldMatrix, m *Matrix) {
	p.differ.command("before hook of matrix "+m.Name, oldMatrix.Before, m.Before)
	p.differ.command("after hook of matrix "+m.Name, oldMatrix.After, m.After)
	tree := p.old.tree
	if tree != nil || !slices.Equal(oldMatrix.Before, m.Before) {
		m.OldBefore = oldMatrix.Before
	}
	if tree != nil || !slices.Equal(oldMatrix.After, m.After) {
		m.OldAfter = oldMatrix.After
	}
	switch {
	case len(m.OldBefore)+len(m.OldAfter) == 0:
	case tree != nil:
		m.OldDir = tree.dir
	default:
		if m.OldDir = p.old.evaluator.Path("."); len(m.OldBefore) > 0 && len(m.Before) > 0 {
			p.warn("The before hooks of both sides of matrix %q run in one folder, ahead of all load. If they write the same file, both sides get the later one.", m.Name)
		}
	}
}

// oldCell measures what the old side declares in the way in which the new side is measured.
func (p *pairing) oldCell(oldMatrix *Matrix, old Cell, newCell *Cell) Cell {
	p.differ.target(newCell.ID.Target, old.Target, newCell.Target)
	c := *newCell
	c.rules, c.newRules = old.rules, newCell.rules
	c.Server, c.Backends, c.BeforeCell, c.AfterCell = nil, nil, nil, nil
	if p.old.old.BaseURL == "" {
		p.differ.serverAndHooks(&old, newCell)
		c.Server, c.Backends, c.BeforeCell, c.AfterCell = old.Server, old.Backends, old.BeforeCell, old.AfterCell
	}
	// A server that no command starts has its socket and its log in the working tree.
	noHooks := len(oldMatrix.Before)+len(c.BeforeCell) == 0
	running := noHooks && !c.Server.isManaged()
	if p.old.tree != nil {
		servers := c.Servers()
		for i, server := range servers {
			if noHooks && !server.isManaged() {
				if p.servers[server] == nil {
					p.servers[server] = server.filled(p.old.secrets.inWorkTree)
				}
				servers[i] = p.servers[server]
			}
		}
		c.Dir = p.old.tree.dir
		c.setServers(servers)
	}
	use := targetUse{old.Target, running, old.Target.BuiltIn && newCell.Target.BuiltIn && !haveSameSizes(old.Target, newCell.Target)}
	if p.targets[use] == nil {
		p.targets[use] = p.oldTarget(use)
	}
	c.Target = p.targets[use]
	return c
}

func (p *pairing) oldTarget(use targetUse) *Target {
	t := *use.target
	if use.running {
		t.ConnectTo = p.old.secrets.inWorkTree(t.ConnectTo)
	}
	if use.otherBytes {
		// The built-in server has one body for each URL.
		t.URLs = fillEach(t.URLs, withSideQuery)
		t.Requests = slices.Clone(t.Requests)
		for i, r := range t.Requests {
			t.Requests[i].URL = withSideQuery(r.URL)
		}
	}
	if p.old.old.BaseURL == "" {
		return &t
	}
	// These would lead to the new side's server.
	if t.ConnectTo = ""; t.holdsPort && holdsPort(t.Proxy) {
		t.Proxy = ""
	}
	t.dialsPort = false
	base, _ := url.Parse(p.old.publicBase()) // Loading has checked it.
	port, _ := strconv.Atoi(base.Port())
	return t.At(cmp.Or(port, map[string]int{"http": 80, "https": 443}[base.Scheme]))
}

func haveSameSizes(a, b *Target) bool {
	sized := func(t *Target) []Request {
		return slices.DeleteFunc(slices.Clone(t.requests()), func(r Request) bool { return !r.Size.Known })
	}
	return slices.EqualFunc(sized(a), sized(b), func(a, b Request) bool { return a.Size == b.Size && a.URL == b.URL })
}

func withSideQuery(url string) string {
	switch {
	case !isBuiltIn(url):
		return url
	case placeholder.In(url):
		// The built-in server knows such a URL by its path alone.
		return "/" + SideAxis + "=" + SideOld + url
	case strings.Contains(url, "?"):
		return url + "&" + SideAxis + "=" + SideOld
	default:
		return url + "?" + SideAxis + "=" + SideOld
	}
}
