package matrix

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
	"benchmatrix/internal/limit"
)

const (
	defaultCooldown           = time.Second
	defaultTimeout            = 30 * time.Second
	defaultDeadline           = 10 * time.Minute
	defaultSettleTimeout      = time.Minute
	defaultConnectionsPerUser = 6
	maxRepeats                = 10_000
	minSlice                  = time.Millisecond
	minInterval               = 10 * time.Millisecond
)

func settingExpressions(b *block) []*expression {
	all := b.child("settle").expressions()
	for _, e := range b.ordered {
		if e.name != "exclude" {
			all = append(all, e)
		}
	}
	if search := b.child("search"); search != nil {
		all = append(all, search.attributes["from"], search.attributes["to"])
	}
	return all
}

func (x *expansion) newCell(s *scope) Cell {
	cell := x.settings.get(s, func() Cell { return s.readSettings(x.block) })
	target := x.targets[s.row.Target]
	cell.ID, cell.Target, cell.rules = s.row.Identity, target.forCell(s), x.rules
	if cell.ID.Duration > 0 || cell.Target.Replay != nil && !s.get(x.block, "deadline").isSet() {
		cell.Deadline = 0
	}
	cell.Poisson = cell.Poisson && cell.isPaced()
	s.evaluateServers(&cell)
	if !x.failed() {
		target.checkConnectionHeader(s, cell.Target)
		target.checkPort(s, &cell)
		x.checkCell(&cell)
		x.checked.get(s, func() bool { return x.rules.dryRun(cell.ID) })
	}
	return cell
}

// readSettings reads how to measure a cell. Of its servers, only the names are set.
func (s *scope) readSettings(b *block) Cell {
	get := func(name string) value { return s.get(b, name) }
	cell := Cell{
		Timeout:            or(get("timeout"), defaultTimeout, value.duration),
		Deadline:           or(get("deadline"), defaultDeadline, value.duration),
		Interval:           or(get("interval"), 0, value.interval),
		Ramp:               or(get("ramp"), 0, value.durationOrZero),
		Poisson:            or(get("arrivals"), "even", choice("even", "poisson")) == "poisson",
		MaxErrorPct:        or(get("max_error_pct"), 0, between(0, 100)),
		ConnectionsPerUser: or(get("connections_per_user"), defaultConnectionsPerUser, integer(1, limit.MaxConcurrency)),
		Seed:               or(get("seed"), 1, integer[int64](-1<<53, 1<<53)),
		OnLimit:            or(get("on_limit"), OnLimitSkip, choice(OnLimitSkip, OnLimitAbort, OnLimitTry)),
		BeforeCell:         get("before_cell").command(),
		AfterCell:          get("after_cell").command(),
		Settle:             s.readSettle(b.child("settle")),
		Search:             s.readSearch(b.child("search")),
	}
	cell.setServers(get("server").serverNames())
	cell.Warmup, cell.AutoWarmup = orAuto(get("warmup"), 0, "a duration", value.durationOrZero)
	cell.Repeats, cell.AutoRepeats = orAuto(get("repeats"), 1, "a whole number", integer(1, maxRepeats))
	cooldown := defaultCooldown
	if cell.AutoRepeats || s.paired || s.rules.tune != nil {
		cell.Repeats, cell.AutoRepeats, cell.AutoSlice, cooldown = 1, true, true, 0
	}
	cell.Cooldown = or(get("cooldown"), cooldown, value.durationOrZero)
	if slice := get("slice"); slice.isSet() {
		cell.Slice, cell.AutoSlice = slice.slice()
	}
	return cell
}

// orAuto is like or, for an attribute that may also be "auto". kind says what read takes.
func orAuto[T any](v value, fallback T, kind string, read func(value) T) (_ T, auto bool) {
	if v.word() == "auto" {
		return fallback, true
	}
	if hint := hclsafe.DidYouMean(v.word(), []string{"auto"}); hint != "" {
		v.need(kind+` or "auto"`, hint)
	}
	return or(v, fallback, read), false
}

func (v value) slice() (length time.Duration, auto bool) {
	_, isNumber := v.asNumber()
	switch word := v.word(); {
	case word == "auto" || word == "off":
		return 0, word == "auto"
	case !isNumber && !strings.ContainsAny(word, "0123456789"):
		v.need(`"auto", "off" or a duration`, hclsafe.DidYouMean(word, []string{"auto", "off"}))
	}
	if length = v.durationOrZero(); length < minSlice {
		v.need("at least "+human.Duration(minSlice), ` To load each side in one piece, write "off".`)
	}
	return length, false
}

// checkAutoRepeats makes sure that each cell with repeats = "auto" has others to be compared with.
func (x *expansion) checkAutoRepeats() {
	cells := x.matrix.Cells
	switch other := slices.IndexFunc(cells, func(c Cell) bool { return c.AutoRepeats != cells[0].AutoRepeats }); {
	case other >= 0:
		x.fail(x.placeOf("repeats"), "Invalid repeats", `"auto" holds for all cells of a matrix or for none, but %q and %q differ in that. Give each kind a matrix of its own.`, cells[0].ID, cells[other].ID)
	case cells[0].AutoRepeats && x.matrix.Compare == "":
		x.fail(x.placeOf("repeats"), "Nothing to compare", `repeats = "auto" adds rounds until a comparison has a verdict. Set compare, or run with --against.`)
	}
}

func (v value) interval() time.Duration {
	interval := v.duration()
	if interval < minInterval {
		v.need("at least " + human.Duration(minInterval))
	}
	return interval
}

func (s *scope) readSettle(b *block) *Settle {
	if b == nil {
		return nil
	}
	if b.attributes["time_wait_below"] == nil && b.attributes["cpu_below"] == nil {
		s.fail(b.at, "Nothing to wait for", "A settle block needs time_wait_below, cpu_below or both.")
	}
	return &Settle{
		TimeWaitBelow: or(s.get(b, "time_wait_below"), 0, integer(1, math.MaxInt32)),
		CPUBelow:      or(s.get(b, "cpu_below"), 0, between(0.1, 100)),
		Timeout:       or(s.get(b, "timeout"), defaultSettleTimeout, value.duration),
	}
}

func (s *scope) readSearch(b *block) *Search {
	if b == nil {
		return nil
	}
	read := readRate
	if b.label == "concurrency" {
		read = func(v value) float64 { return float64(readConcurrency(v)) }
	}
	from, to := s.get(b, "from").public(), s.get(b, "to").public()
	search := &Search{Column: b.label, From: read(from), To: read(to)}
	if search.To < search.From {
		to.need("at least from, which is " + from.describe())
	}
	return search
}

func (c *Cell) searches(column string) bool { return c.Search != nil && c.Search.Column == column }

// isPaced reports whether the cell has gaps between its requests that arrivals can shape.
func (c *Cell) isPaced() bool { return c.ID.Rate > 0 || c.ID.Think > 0 || c.searches("rate") }

func (x *expansion) checkArrivals() {
	if slices.ContainsFunc(x.matrix.Cells, func(c Cell) bool { return c.isPaced() }) {
		return
	}
	if x.forRow(&Row{Identity: x.matrix.Cells[0].ID}).get(x.block, "arrivals").isSet() {
		x.fail(x.placeOf("arrivals"), "Nothing to space out", "arrivals shapes the gaps of a rate or the pauses of think, and no cell has either. Set one, or remove arrivals.")
	}
}

// checkCell finds the contradictions between a cell's attributes.
func (x *expansion) checkCell(cell *Cell) {
	id, users := cell.ID, int64(cell.ID.Concurrency)
	if cell.searches("concurrency") {
		users = int64(cell.Search.To)
	}
	connections := users
	users *= int64(max(id.Streams, 1))
	perUser := int64(max(1, min(cell.ConnectionsPerUser, len(cell.Target.Assets))))
	if cell.Target.Replay != nil {
		x.checkReplay(cell)
	}
	x.checkCiphers(cell)
	if id.Protocol == H3 {
		x.checkHTTP3(cell)
	}
	switch {
	case x.failed():
	case id.Streams > 1 && users*perUser > limit.MaxConcurrency:
		x.fail(x.placeOf("streams"), "Too many streams", "%s with %s each are past the limit of %s requests in flight in a cell.", human.Plural(connections, "connection"), human.Plural(int64(id.Streams)*perUser, "stream"), human.Count(limit.MaxConcurrency))
	case id.Requests == 0 && id.Duration == 0 && cell.Target.Replay == nil:
		x.fail(x.block.at, "Missing requests or duration", "Only a replay ends by itself, and target %q is none. %s", id.Target, lengthAdvice)
	case id.Think > 0 && (id.Rate > 0 || cell.searches("rate")):
		x.fail(x.placeOf("think"), "Both rate and think", "With rate, a schedule starts the requests, so there is no pause for think to set. Remove one, or give each a load block of its own.")
	case id.Requests > 0 && users > id.Requests && cell.Target.Replay == nil:
		x.fail(x.rules.search.attributes["to"].syntax.Range(), "Invalid to", "%s cannot keep %s busy. Lower to, raise requests, or use duration.", human.Plural(id.Requests, "request"), human.Plural(users, map[bool]string{false: "connection", true: "stream"}[id.Streams > 1]))
	case users*perUser > limit.MaxConcurrency:
		x.fail(x.placeOf("concurrency"), "Too many connections", "%s with %s each are past the limit of %s connections in a cell.", human.Plural(users, "user"), human.Count(perUser), human.Count(limit.MaxConcurrency))
	case id.Rate > 0 && id.Requests > 0 && float64(id.Requests-1)/id.Rate > cell.Deadline.Seconds():
		x.fail(x.placeOf("rate"), "Rate too low for the deadline", "%s at %s per second take longer than the deadline of %s. Raise deadline, or use duration.", human.Plural(id.Requests, "request"), exactText(id.Rate), human.Duration(cell.Deadline))
	}
}

// placeOf returns where the matrix, or else a load block, sets an attribute.
func (x *expansion) placeOf(name string) hcl.Range {
	for _, b := range append([]*block{x.block}, x.block.children["load"]...) {
		if e := b.attributes[name]; e != nil {
			return e.syntax.Range()
		}
	}
	return x.block.at
}
