package matrix

import (
	"slices"
	"time"

	"benchmatrix/internal/group"
	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
	"benchmatrix/internal/limit"
)

const (
	maxCells = 100_000
	// maxCombinations leaves room for what exclude and the like remove.
	maxCombinations = 10 * maxCells
	maxRequests     = 1_000_000_000_000
	// These are the bytes that a cell takes by the time that it is listed, and each axis in it.
	cellSize, axisValueSize = 640, 64
)

var (
	readRequests    = integer[int64](1, maxRequests)
	readConcurrency = integer(1, limit.MaxConcurrency)
	readRate        = between(0.001, 1e9)
)

// dimension has a function for each value of an attribute, which sets it in an identity.
type dimension []func(*Identity)

// newDimension reads an attribute's distinct values, or fallback if it is not set.
func newDimension[T comparable](v value, fallback T, read func(value) T, set func(*Identity, T)) dimension {
	var d dimension
	seen := map[T]bool{}
	add := func(item T) {
		if !seen[item] {
			seen[item] = true
			d = append(d, func(id *Identity) { set(id, item) })
		}
	}
	for _, element := range v.nonEmptyList() {
		add(read(element.public()))
	}
	if len(d) == 0 {
		add(fallback)
	}
	return d
}

// expansion turns one matrix block into cells.
type expansion struct {
	*scope
	block  *block
	matrix Matrix
	// seen holds the cells at the current values of the axes.
	seen     map[cellKey]bool
	excluded int
	// multiplexed says that some combination has several streams.
	multiplexed bool

	exclusions memo[bool]
	settings   memo[Cell]
	checked    memo[bool]
}

// cellKey is an Identity without its axes, which makes it a cheap key for a map.
type cellKey struct {
	matrix, target  string
	requests        int64
	duration, think time.Duration
	concurrency     int
	streams         int
	keepalive       bool
	protocol        Protocol
	rate            float64
}

func (id Identity) cellKey() cellKey {
	return cellKey{id.Matrix, id.Target, id.Requests, id.Duration, id.Think, id.Concurrency, max(id.Streams, 1), id.Keepalive, id.Protocol, id.Rate}
}

func (d *decoder) expand(b *block) Matrix {
	r := d.newRules(b)
	x := &expansion{
		scope: d.newScope(r), block: b, seen: map[cellKey]bool{},
		exclusions: newMemo[bool](d, b.attributes["exclude"]),
		settings:   newMemo[Cell](d, settingExpressions(b)...),
		checked:    newMemo[bool](d, r.expressions()...),
	}
	x.matrix = Matrix{Name: b.label, Before: x.get(b, "before").command(), After: x.get(b, "after").command()}
	x.matrix.Budget = or(x.get(b, "budget"), 0, value.duration)
	axes := x.axisDimensions()
	if r.tune != nil && !d.failed() {
		x.readTune(axes)
	}
	outer := append(axes, x.targetDimension())
	loads := x.loadDimensions(combinations(outer))
	if d.failed() {
		return x.matrix
	}
	x.matrix.Cells = make([]Cell, 0, int(min(combinations(outer)*combinations(loads[0]), maxCells)))
	// The axes change slowest, because a change may restart a server.
	x.each(Identity{Matrix: b.label}, outer, func(id Identity) {
		id.Axes = slices.Clip(slices.Clone(id.Axes)) // each reuses the array.
		clear(x.seen)
		for _, load := range loads {
			x.each(id, load, x.addCell)
		}
	})
	if !d.failed() {
		x.checkStreams()
	}
	if len(x.matrix.Cells) == 0 && !d.failed() && r.tune != nil && x.excluded > 0 {
		d.fail(x.placeOf("exclude"), "Today's settings are excluded", "A tuning starts from the first value of each axis, so exclude must leave that combination.")
	} else if len(x.matrix.Cells) == 0 && !d.failed() {
		d.fail(b.at, "Matrix with no cell", "It loses %s to exclude, and %s for having more concurrency than requests.", human.Plural(x.excluded, "cell"), human.Count(x.matrix.Dropped))
	}
	if !d.failed() {
		x.checkArrivals()
	}
	if compare := x.get(b, "compare"); compare.isSet() && !d.failed() && !d.paired {
		x.matrix.Compare = x.compareColumn(compare.public())
	}
	if !d.failed() && !d.paired && r.tune != nil {
		x.checkValues()
	} else if !d.failed() && !d.paired {
		x.checkAutoRepeats()
	}
	return x.matrix
}

func (x *expansion) axisDimensions() []dimension {
	var dimensions []dimension
	for _, axis := range x.block.children["axis"] {
		read := func(v value) AxisValue {
			if !v.isSet() || !v.cty.Type().IsPrimitiveType() || !isPlainText(primitiveText(v.cty)) {
				v.need("numbers, bools or short texts with no space at either end", " For a richer value, list names here and look each up in a local.")
				return AxisValue{}
			}
			item := AxisValue{Name: axis.label, Value: primitiveText(v.cty)}
			x.rules.axisValues[item] = v.cty
			return item
		}
		values := x.get(axis, "values")
		if !values.isSet() {
			values.need("a list")
		}
		dimensions = append(dimensions, newDimension(values, AxisValue{}, read, func(id *Identity, item AxisValue) {
			id.Axes = append(id.Axes, item)
		}))
		if x.rules.tune == nil && !x.checkCombinations(combinations(dimensions)) {
			break
		}
	}
	return dimensions
}

func (x *expansion) targetDimension() dimension {
	names, chosen := x.file.labels("target"), x.get(x.block, "targets")
	if !chosen.isSet() {
		d := make(dimension, len(names))
		for i, name := range names {
			d[i] = func(id *Identity) { id.Target = name }
		}
		return d
	}
	read := func(v value) string {
		name := v.text()
		if x.targets[name] == nil && !x.problems.full() {
			v.fail("There is no target %s.%s", v.describe(), hclsafe.Suggest(name, names))
		}
		return name
	}
	return newDimension(chosen, "", read, func(id *Identity, name string) { id.Target = name })
}

// loadDimensions returns the dimensions of each load block. outer is the number of
// combinations of axes and targets.
func (x *expansion) loadDimensions(outer float64) [][]dimension {
	blocks := x.block.children["load"]
	if len(blocks) == 0 {
		blocks = []*block{x.block}
	} else {
		x.dimensions(x.loadValues(x.block)) // A value that every block overrides can still be wrong.
	}
	var loads [][]dimension
	total := 0.0
	for _, b := range blocks {
		values := x.loadValues(b)
		x.checkLoad(b, values)
		loads = append(loads, x.dimensions(values))
		if total += outer * combinations(loads[len(loads)-1]); !x.checkCombinations(total) {
			break
		}
	}
	return loads
}

// loadValues fills in what b inherits. Its own requests or duration replaces
// either of the matrix's, and null takes back an inherited value.
func (x *expansion) loadValues(b *block) map[string]value {
	values := map[string]value{}
	ownLength := x.get(b, "requests").isSet() || x.get(b, "duration").isSet()
	for _, name := range dimensionNames {
		if b.attributes[name] != nil || ownLength && (name == "requests" || name == "duration") {
			values[name] = x.get(b, name)
		} else {
			values[name] = x.get(x.block, name)
		}
	}
	if values["requests"].isSet() && values["duration"].isSet() {
		x.fail(values["duration"].at, "Both requests and duration", "A cell ends after a number of requests or after a time. Remove one, or give each a load block of its own.")
	}
	return values
}

const lengthAdvice = `Say how long a cell lasts, as in requests = 1000 or duration = "10s".`

func (x *expansion) checkLoad(b *block, values map[string]value) {
	searched := ""
	if x.rules.search != nil {
		searched = x.rules.search.label
	}
	switch {
	case x.failed():
	case !values["requests"].isSet() && !values["duration"].isSet() && !x.hasReplay():
		x.fail(b.at, "Missing requests or duration", lengthAdvice)
	case !values["concurrency"].isSet() && searched != "concurrency":
		x.fail(b.at, "Missing concurrency", "Say how many connections a cell has, as in concurrency = [10, 100].")
	case searched != "" && values[searched].isSet():
		values[searched].fail("The search on line %d replaces %s. Remove one of the two.", x.rules.search.at.Start.Line, searched)
	}
}

func (x *expansion) dimensions(values map[string]value) []dimension {
	rate := func(v value) float64 { return or(v, 0, readRate) }
	think := func(v value) time.Duration { return or(v, 0, value.durationOrZero) }
	return []dimension{
		newDimension(values["requests"], 0, readRequests, func(id *Identity, n int64) { id.Requests = n }),
		newDimension(values["duration"], 0, value.duration, func(id *Identity, d time.Duration) { id.Duration = d }),
		newDimension(values["concurrency"], 0, readConcurrency, func(id *Identity, n int) { id.Concurrency = n }),
		newDimension(values["streams"], 0, integer(1, limit.MaxStreams), func(id *Identity, n int) { id.Streams = n }),
		newDimension(values["keepalive"], true, value.boolean, func(id *Identity, on bool) { id.Keepalive = on }),
		newDimension(values["protocol"], HTTP11, choice(HTTP11, HTTP10, H2, H3), func(id *Identity, p Protocol) { id.Protocol = p }),
		newDimension(values["rate"], 0, rate, func(id *Identity, r float64) { id.Rate = r }),
		newDimension(values["think"], 0, think, func(id *Identity, d time.Duration) { id.Think = d }),
	}
}

func combinations(dimensions []dimension) float64 {
	product := 1.0
	for _, d := range dimensions {
		product *= float64(len(d))
	}
	return product
}

// checkCombinations refuses a product that is far too large, before any of it is built.
func (x *expansion) checkCombinations(total float64) bool {
	if total > maxCombinations {
		x.failTooManyCells()
	}
	return !x.failed()
}

func (x *expansion) failTooManyCells() {
	x.fail(x.block.at, "Too many cells", "The limit is %s cells in a file. Shorten a list, or split the file.", human.Count(maxCells))
}

func (x *expansion) each(id Identity, dimensions []dimension, visit func(Identity)) {
	if len(dimensions) == 0 {
		visit(id)
		return
	}
	for _, set := range dimensions[0] {
		if x.failed() {
			return
		}
		next := id
		set(&next)
		x.each(next, dimensions[1:], visit)
	}
}

func (x *expansion) addCell(id Identity) {
	x.fitStreams(&id)
	key := id.cellKey()
	if x.seen[key] {
		return
	}
	x.seen[key] = true
	// In a replay, the concurrency is only a cap.
	if id.Requests > 0 && int64(id.Users()) > id.Requests && x.targets[id.Target].child("replay") == nil {
		x.matrix.Dropped++
		return
	}
	s := x.forRow(&Row{Identity: id})
	if x.isExcluded(s) {
		x.excluded++
		return
	}
	if x.cells++; x.cells > maxCells {
		x.failTooManyCells()
		return
	}
	x.keep(cellSize+axisValueSize*len(id.Axes), x.block.at)
	x.matrix.Cells = append(x.matrix.Cells, x.newCell(s))
}

func (x *expansion) isExcluded(s *scope) bool {
	return x.exclusions.get(s, func() bool { return or(s.get(x.block, "exclude"), false, value.boolean) })
}

func (x *expansion) compareColumn(v value) string {
	axes := x.block.labels("axis")
	columns := IdentityColumns(axes)
	if x.matrix.setsStreams() {
		columns = append(columns, streamsColumn)
	}
	column, err := findColumnOrAttribute(columns, v.text())
	if err != nil {
		v.fail("This matrix has no column %s.%s", v.describe(), hclsafe.Suggest(v.word(), slices.Concat(axes, columnNames(identityColumns))))
		return ""
	}
	first := column.Text(&Row{Identity: x.matrix.Cells[0].ID})
	if !slices.ContainsFunc(x.matrix.Cells, func(c Cell) bool { return column.Text(&Row{Identity: c.ID}) != first }) {
		v.fail("%s has only one value in this matrix, so there is nothing to compare. Give it a list.", column.Name)
	} else if x.matrix.Collapsed > 0 && len(group.By(x.matrix.Cells, func(c Cell) string { return c.ID.Key(column.Name) })) == len(x.matrix.Cells) {
		v.fail("No two cells differ in %s alone, as those with HTTP/1 or without keep-alive have one stream. Add 1 to streams.", column.Name)
	}
	return column.Name
}
