package doc

// LineChart plots series against one pair of axes. Like the other charts it
// appears in HTML only, so it must not be the only place that states a fact.
type LineChart struct {
	Title string
	// Caption explains the marks, under the chart.
	Caption string
	X, Y    Axis
	Lines   []Line
}

// Axis is one dimension of a chart. A linear Y axis includes 0.
type Axis struct {
	Label string
	// Log is ignored if a value is not above 0.
	Log bool
	// Names, if set, label the positions 0, 1, 2 and so on. Some are left out if there are many.
	Names []string
}

// Line is one series. Its points are in the order of X.
type Line struct {
	// Name is its entry in the legend, if any.
	Name   string
	Points []Point
	// Dashed is for a line of reference, such as a level. Its points get no dots.
	Dashed bool
	// Scatter leaves the points unjoined.
	Scatter bool
}

// Point is one value of a line. A Y that is NaN leaves a gap.
type Point struct {
	X, Y float64
	Mark Mark
	// Hint appears when the pointer rests on the point.
	Hint string
}

// Mark says how a point stands out.
type Mark int

// The marks.
const (
	Unmarked Mark = iota
	// Notable points get a ring: a knee, a change point.
	Notable
	// LowerBound points are triangles that point up.
	LowerBound
	// Broken points are red crosses at the foot of the chart. Their Y is not
	// used, and the line does not pass through them.
	Broken
	// Missed points are red crosses in their own place.
	Missed
)

// IntervalChart has one row for each value, against a line at 0.
type IntervalChart struct {
	Title   string
	Caption string
	// Label names the axis of the values, with its unit.
	Label string
	// Band, if above 0, is marked on both sides of 0: a threshold.
	Band   float64
	Values []Interval
}

// Interval is a value with its bounds. A bound that is NaN is not drawn, and an infinite one runs off the chart.
type Interval struct {
	Name             string
	Value, Low, High float64
	Style            Style
}

func (LineChart) isBlock()     {}
func (IntervalChart) isBlock() {}
