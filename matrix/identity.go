package matrix

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"benchmatrix/internal/human"
)

// Protocol is the HTTP version that a cell speaks.
type Protocol string

// The protocols.
const (
	HTTP10 Protocol = "http/1.0"
	HTTP11 Protocol = "http/1.1"
	H2     Protocol = "h2"
	H3     Protocol = "h3"
)

// AxisValue is a cell's position on one of the user's own dimensions.
type AxisValue struct {
	Name  string
	Value string
}

// Identity is what makes a cell the same cell in another run.
// A zero number means that the attribute is not set.
type Identity struct {
	Matrix      string
	Target      string
	Requests    int64
	Duration    time.Duration
	Concurrency int
	Keepalive   bool
	Protocol    Protocol
	Rate        float64
	Think       time.Duration
	Axes        []AxisValue
	// Streams is the number of users on each connection. 0 means 1.
	Streams int
}

// Users returns the number of requests or pages that the cell can have in flight.
func (id Identity) Users() int { return id.Concurrency * max(id.Streams, 1) }

// Axis returns the cell's value on the named axis, or "" if it has none.
func (id Identity) Axis(name string) string {
	for _, axis := range id.Axes {
		if axis.Name == name {
			return axis.Value
		}
	}
	return ""
}

// Key is equal for two identities exactly when they name the same cell,
// leaving out the given columns. The order of the axes does not matter.
func (id Identity) Key(ignore ...string) string {
	row := Row{Identity: id}
	var key strings.Builder
	for _, column := range identityColumns {
		if !slices.Contains(ignore, column.Name) {
			key.WriteString(strconv.Quote(column.Text(&row)))
		}
	}
	// A cell with one stream is the same as in a result without the column.
	if id.Streams > 1 && !slices.Contains(ignore, streamsColumn.Name) {
		key.WriteString(streamsColumn.Text(&row))
	}
	var axes []string
	for _, axis := range id.Axes {
		if axis.Value != "" && !slices.Contains(ignore, axisPrefix+axis.Name) {
			axes = append(axes, strconv.Quote(axis.Name)+strconv.Quote(axis.Value))
		}
	}
	slices.Sort(axes)
	return key.String() + strings.Join(axes, "")
}

// String names the cell for people, without its matrix and without defaults:
// "large, 5,000 requests, 1,025 connections, no keep-alive".
func (id Identity) String() string {
	parts := []string{id.Target}
	add := func(present bool, text string) {
		if present {
			parts = append(parts, text)
		}
	}
	add(id.Requests > 0, human.Plural(id.Requests, "request"))
	add(id.Duration > 0, human.Duration(id.Duration))
	add(id.Concurrency > 0, human.Plural(id.Concurrency, "connection"))
	add(id.Streams > 1, human.Plural(id.Streams, "stream"))
	add(!id.Keepalive, "no keep-alive")
	add(id.Protocol != HTTP11, string(id.Protocol))
	add(id.Rate > 0, exactText(id.Rate)+"/s")
	add(id.Think > 0, "think "+human.Duration(id.Think))
	for _, axis := range id.Axes {
		add(axis.Value != "", fmt.Sprintf("%s=%s", axis.Name, axis.Value))
	}
	return human.OneLine(strings.Join(parts, ", "))
}
