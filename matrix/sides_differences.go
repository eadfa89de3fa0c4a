package matrix

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/human"
	"benchmatrix/internal/weburl"
)

const (
	maxDifferences  = 30
	maxDiffLines    = 40
	maxDiffLineSize = 300
	// maxDiffSize is the size of the longest text whose lines are compared.
	maxDiffSize   = 1_000_000
	maxDiffURLs   = 20_000
	maxOtherFiles = 20
)

// differ collects what differs between the sides, each difference once.
type differ struct {
	secrets *secrets
	// oldDisguised and newDisguised return a side's cell with other sensitive values, or nil.
	oldDisguised, newDisguised func(Identity) *Cell
	// showsEnv lets the values in a server's env be shown, as far as they are no secrets.
	showsEnv bool

	found []TextDiff
	// changes has the whole texts behind each element of found.
	changes []change
	seen    map[string]bool
	targets map[[2]*Target]bool
	servers map[[2]*Server]bool
	// lists holds the pairs of long URL lists, which many targets may share.
	lists map[[2]*string]bool
}

func newDiffer(oldPlan, newPlan *Plan) *differ {
	return &differ{
		secrets: newPlan.secrets, oldDisguised: oldPlan.disguiser(), newDisguised: newPlan.disguiser(),
		seen: map[string]bool{}, targets: map[[2]*Target]bool{}, servers: map[[2]*Server]bool{}, lists: map[[2]*string]bool{},
	}
}

func (d *differ) target(name string, before, after *Target) {
	if len(d.found) > maxDifferences || d.targets[[2]*Target{before, after}] {
		return
	}
	d.targets[[2]*Target{before, after}] = true
	name = "target " + name
	oldShown, newShown := *before, *after
	if len(before.URLs)+len(after.URLs) > maxDiffURLs {
		if lists := [2]*string{&before.URLs[0], &after.URLs[0]}; !d.lists[lists] {
			d.lists[lists] = true
			d.hidden("urls of "+name, !slices.Equal(before.URLs, after.URLs))
		}
		oldShown.URLs, newShown.URLs = nil, nil
	}
	d.text(name, targetText(&oldShown), targetText(&newShown))
	for _, r := range after.requests() {
		if i := slices.IndexFunc(before.requests(), func(old Request) bool { return old.Name == r.Name }); i >= 0 {
			d.request(strings.TrimPrefix(blockName(after, r)+" of "+name, " of "), before.requests()[i], r)
		}
	}
	d.hidden("data of "+name, !slices.EqualFunc(before.Data.Rows, after.Data.Rows, slices.Equal))
	d.hidden("tls of "+name, before.TLS.withoutOffer() != after.TLS.withoutOffer())
}

// request notes the differences in the parts that are not shown.
func (d *differ) request(name string, before, after Request) {
	for _, header := range after.Headers {
		if i := slices.IndexFunc(before.Headers, func(h Header) bool { return h.Name == header.Name }); i >= 0 {
			d.hidden("header "+header.Name+" of "+name, before.Headers[i].Value != header.Value)
		}
	}
	d.hidden("body of "+name, before.Body != after.Body)
	d.hidden("expect_body of "+name, before.ExpectBody != after.ExpectBody)
}

// blockName returns "" for a target's own request.
func blockName(t *Target, r Request) string {
	switch {
	case r.Name == "":
		return ""
	case t.InOrder:
		return "step " + r.Name
	default:
		return "request " + r.Name
	}
}

// targetText has a line for each part of a target that may be shown.
func targetText(t *Target) string {
	var text strings.Builder
	var block string
	add := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				text.WriteString(strings.TrimPrefix(block+": "+name, ": ") + " " + value + "\n")
			}
		}
	}
	addFlag := func(name string, isSet bool) {
		if isSet {
			add(name, "true")
		}
	}
	for _, r := range t.requests() {
		block = blockName(t, r)
		add("method", r.Method)
		if add("url", withoutUser(r.URL)); block == "" {
			add("url", fillEach(t.URLs, withoutUser)...)
			add("asset", fillEach(t.Assets, withoutUser)...)
		}
		for _, header := range r.Headers {
			add("header", header.Name)
		}
		if r.Size.Known {
			add("size", human.Plural(r.Size.Value, "byte"))
		}
		for _, status := range r.ExpectStatus {
			add("expect_status", strconv.Itoa(status))
		}
		if addFlag("once", r.Once); r.Weight > 0 {
			add("weight", exactText(r.Weight))
		}
		for _, c := range r.Captures {
			add("capture "+c.Name+" json", c.JSON)
			add("capture "+c.Name+" header", c.Header)
			add("capture "+c.Name+" regex", c.Regex)
		}
	}
	block = ""
	addFlag("cookies", t.Cookies)
	addFlag("follow_redirects", t.FollowRedirects)
	if t.Replay != nil {
		add("replay", "file "+t.Replay.File, "speed "+exactText(t.Replay.Speed), "methods "+strings.Join(t.Replay.Methods, " "))
	}
	add("connect_to", t.ConnectTo)
	add("proxy", withoutUser(t.Proxy))
	for _, address := range t.SourceAddresses {
		add("source_addresses", address.String())
	}
	add("tls version", t.TLS.Version)
	add("tls ciphers", t.TLS.Ciphers)
	add("tls groups", t.TLS.Groups)
	return text.String()
}

// userWithoutPassword may be a token. One with a password is left to redact.
var userWithoutPassword = regexp.MustCompile(`^(https?://)[^/:@]*@`)

func withoutUser(url string) string {
	if !strings.Contains(url, "@") {
		return url
	}
	return userWithoutPassword.ReplaceAllString(url, "${1}"+masked+"@")
}

func (d *differ) serverAndHooks(oldCell, newCell *Cell) {
	d.command("before_cell hook of matrix "+newCell.ID.Matrix, oldCell.BeforeCell, newCell.BeforeCell)
	d.command("after_cell hook of matrix "+newCell.ID.Matrix, oldCell.AfterCell, newCell.AfterCell)
	oldServers, newServers := oldCell.Servers(), newCell.Servers()
	if len(oldServers) > 1 || len(newServers) > 1 {
		d.command("servers of matrix "+newCell.ID.Matrix, serverList(oldServers), serverList(newServers))
	}
	// The servers that get the load are compared whatever their names, unless one is the other side's backend.
	if len(oldServers) > 0 && len(newServers) > 0 && indexOfServer(oldServers, newCell.Server.Name) < 0 && indexOfServer(newServers, oldCell.Server.Name) < 0 {
		defer d.server(oldCell.Server, newCell.Server, oldCell.ID, newCell.ID)
		oldServers, newServers = oldCell.Backends, newCell.Backends
	}
	for _, after := range newServers {
		d.server(oldCell.server(after.Name), after, oldCell.ID, newCell.ID)
	}
	for _, before := range oldServers {
		if indexOfServer(newServers, before.Name) < 0 {
			d.server(before, nil, oldCell.ID, newCell.ID)
		}
	}
}

func serverList(servers []*Server) (names []string) {
	for _, server := range servers {
		names = append(names, server.Name)
	}
	return names
}

// server compares two servers, either of which may be nil.
func (d *differ) server(before, after *Server, oldID, newID Identity) {
	if d.servers[[2]*Server{before, after}] {
		return
	}
	d.servers[[2]*Server{before, after}] = true
	before, after = cmp.Or(before, &Server{}), cmp.Or(after, &Server{})
	of := " of server " + cmp.Or(after.Name, before.Name)
	for _, name := range keysOfBoth(before.Files, after.Files) {
		if len(d.found) > maxDifferences {
			return
		}
		oldText, oldHas := before.Files[name]
		newText, newHas := after.Files[name]
		if oldText == newText || !canShow(name, oldText) || !canShow(name, newText) {
			d.hidden(name+of, oldText != newText || oldHas != newHas)
			continue
		}
		d.compare(name+of, change{
			path: cmp.Or(after.Name, before.Name) + "/" + filepath.ToSlash(name), isNew: !oldHas, isGone: !newHas,
			before: d.hide(withoutSensitiveLines(before, name, d.oldDisguised(oldID))), after: d.hide(withoutSensitiveLines(after, name, d.newDisguised(newID))),
		})
	}
	d.command("command"+of, before.Command, after.Command)
	d.command("start"+of, before.Start, after.Start)
	d.command("stop"+of, before.Stop, after.Stop)
	for _, name := range keysOfBoth(before.Env, after.Env) {
		oldText, oldHas := before.Env[name]
		newText, newHas := after.Env[name]
		if d.showsEnv && oldText != newText {
			d.compare("env "+name+of, change{before: d.envLine(before, name, d.oldDisguised(oldID)), after: d.envLine(after, name, d.newDisguised(newID))})
		} else {
			d.hidden("env "+name+of, oldText != newText || oldHas != newHas)
		}
	}
}

// envLine shows a variable of a server's env. hide would take all of its value, as that is sent text.
func (d *differ) envLine(server *Server, name string, disguised *Cell) string {
	text, isSet := server.Env[name]
	switch twin := disguised.server(server.Name); {
	case !isSet:
		return ""
	case weburl.IsCredential(name, text), twin != nil && twin.Env[name] != text:
		text = hiddenText
	}
	return d.hideFrom(name+"="+text, secretInput)
}

func keysOfBoth(a, b map[string]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

// canShow reports whether a file is text of a fair size, and does not look like a key or a list of passwords.
func canShow(name, content string) bool {
	name = filepath.Base(name)
	return len(content) <= maxDiffSize && utf8.ValidString(content) && !strings.Contains(content, "\x00") && !strings.Contains(content, "PRIVATE KEY") &&
		filepath.Ext(name) != ".env" && !weburl.IsCredential(name, "")
}

func (d *differ) command(name string, before, after Command) {
	// The arguments are hidden first, since quoting would change a secret's text.
	line := func(command Command) string {
		return strings.Join(fillEach(command, func(argument string) string {
			if argument = d.hide(argument); argument == "" || strings.ContainsAny(argument, " \t\n") {
				return "'" + argument + "'"
			}
			return argument
		}), " ")
	}
	if !slices.Equal(before, after) {
		d.lines(name, line(before), line(after))
	}
}

// otherFiles names the changed files that no plan is made of, as a command may read them.
func (d *differ) otherFiles(tree *oldTree) {
	names := slices.DeleteFunc(slices.Clone(tree.Changed), func(name string) bool { return tree.read[name] || tree.borrowed[name] })
	if len(names) > maxOtherFiles+1 {
		names = append(names[:maxOtherFiles], human.Count(len(names)-maxOtherFiles)+" more files of the repository")
	}
	for _, name := range names {
		d.found = append(d.found, TextDiff{Name: human.OneLine(d.secrets.redactInput(name))})
	}
}

// hidden notes something of which no text is shown.
func (d *differ) hidden(name string, differs bool) {
	if differs {
		d.add(TextDiff{Name: name}, change{})
	}
}

func (d *differ) text(name, before, after string) {
	if d.secrets.inWorkTree(before) != after {
		d.lines(name, before, after)
	}
}

// lines notes something that differs. It gets no line if the difference is all in secrets.
func (d *differ) lines(name, before, after string) {
	if max(len(before), len(after)) > maxDiffSize {
		d.hidden(name, true)
	} else if len(d.found) <= maxDifferences {
		d.compare(name, change{before: d.hide(before), after: d.hide(after)})
	}
}

// compare is like lines, for texts whose secrets are hidden already.
func (d *differ) compare(name string, c change) {
	before, after, diff := c.before, c.after, TextDiff{Name: name}
	add := func(side string, number *int, lines string) {
		for line := range strings.Lines(lines) {
			if len(diff.Lines) < maxDiffLines {
				text := human.OneLine(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
				diff.Lines = append(diff.Lines, DiffLine{Side: side, Number: *number, Text: human.Shorten(text, maxDiffLineSize)})
			} else {
				diff.Omitted++
			}
			*number++
		}
	}
	oldNumber, newNumber, offset := 1, 1, 0
	for _, edit := range udiff.Lines(before, after) {
		same := strings.Count(before[offset:edit.Start], "\n")
		oldNumber, newNumber, offset = oldNumber+same, newNumber+same, edit.End
		add(SideOld, &oldNumber, before[edit.Start:edit.End])
		add(SideNew, &newNumber, edit.New)
	}
	d.add(diff, c)
}

func (d *differ) add(diff TextDiff, c change) {
	diff.Name = human.OneLine(d.secrets.redactInput(diff.Name))
	// The same change may stand on other lines for other cells.
	var key strings.Builder
	key.WriteString(diff.Name)
	for _, line := range diff.Lines {
		fmt.Fprintf(&key, "\n%s %s", line.Side, line.Text)
	}
	switch {
	case d.seen[key.String()] || len(d.found) > maxDifferences:
	case len(d.found) == maxDifferences:
		d.found, d.changes = append(d.found, TextDiff{Name: "more servers, targets or hooks"}), append(d.changes, change{})
	default:
		d.seen[key.String()], d.found, d.changes = true, append(d.found, diff), append(d.changes, c)
	}
}

// writtenCredential matches what a configuration has in plain text, and the plan does not know to be secret.
var writtenCredential = regexp.MustCompile(`(?i)(\bBearer +|\bBasic +|(?:password|passwd|secret|token|api[-_]?key)["']?(?: *[=:] *| +)["']?)[\w+/.~!#%&*@^-][^\s"';,]{3,}`)

func (d *differ) hide(text string) string { return d.hideFrom(text, sentText) }

func (d *differ) hideFrom(text string, level secrecy) string {
	text = writtenCredential.ReplaceAllString(d.secrets.redact(text, level), "${1}"+hiddenText)
	return strings.ReplaceAll(text, serverDirPlaceholder, serverDirName)
}

// withoutSensitiveLines hides the lines of a server's file that depend on a sensitive variable, in
// whatever form: they are not there when it has another value. If that cannot be told, the
// text is left to redact, to which such a file is a secret as a whole.
func withoutSensitiveLines(server *Server, name string, disguised *Cell) string {
	text, twin := server.Files[name], disguised.server(server.Name)
	if twin == nil {
		return text
	}
	public := map[string]bool{}
	for line := range strings.Lines(twin.Files[name]) {
		public[line] = true
	}
	var shown strings.Builder
	for line := range strings.Lines(text) {
		if !public[line] {
			line = hiddenText + "\n"
		}
		shown.WriteString(line)
	}
	return shown.String()
}

// disguiser returns a function that finds a cell in the disguised plan, or nil.
func (p *Plan) disguiser() func(Identity) *Cell {
	load := sync.OnceValues(func() (*Plan, map[string]*Cell) {
		plan := p.disguised()
		return plan, plan.cellsByKey()
	})
	return func(id Identity) *Cell {
		plan, cells := load()
		for _, m := range plan.Matrices {
			if m.Name == id.Matrix && m.Tune != nil && cells[id.Key()] == nil {
				candidate, _ := m.Candidate(id.Axes) // One that fails is like a plan that does not load.
				for i := range candidate {
					cells[candidate[i].ID.Key()] = &candidate[i]
				}
			}
		}
		return cells[id.Key()]
	}
}

// disguised loads the plan again with other values for its sensitive variables. The
// result is empty if it has none, or does not load with those.
func (p *Plan) disguised() *Plan {
	d := p.decoder()
	if !slices.ContainsFunc(slices.Collect(maps.Values(d.variables)), func(v *variable) bool { return v.sensitive }) {
		return &Plan{}
	}
	s := d.side
	s.secrets, s.disguised = newSecrets(), true
	plan, err := load(p.File, d.options, s)
	if err != nil {
		return &Plan{}
	}
	return plan
}

// disguise changes each letter, digit, number and bool in a value, and keeps its shape.
func disguise(secret cty.Value) cty.Value {
	switch kind := secret.Type(); {
	case secret.IsNull():
		return secret
	case kind == cty.Bool:
		return secret.Not()
	case kind == cty.Number:
		return numberValue(disguiseText(primitiveText(secret)))
	case kind == cty.String:
		return cty.StringVal(disguiseText(secret.AsString()))
	case isList(kind):
		elements := secret.AsValueSlice()
		for i := range elements {
			elements[i] = disguise(elements[i])
		}
		return cty.TupleVal(elements)
	default:
		members := map[string]cty.Value{}
		for key, member := range secret.Elements() {
			members[key.AsString()] = disguise(member)
		}
		return cty.ObjectVal(members)
	}
}

func disguiseText(text string) string {
	return strings.Map(func(r rune) rune {
		for _, class := range [][2]rune{{'0', '9'}, {'a', 'z'}, {'A', 'Z'}} {
			if class[0] <= r && r <= class[1] {
				return class[0] + (r-class[0]+1)%(class[1]-class[0]+1)
			}
		}
		if r >= utf8.RuneSelf {
			return 'x'
		}
		return r
	}, text)
}
