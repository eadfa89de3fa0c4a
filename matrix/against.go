package matrix

// The axis that a plan gains when it is run against something, and its two values.
const (
	SideAxis = "side"
	SideOld  = "old"
	SideNew  = "new"
)

// Against describes the old side of a plan or a run, and how the new side differs. It holds no secret.
type Against struct {
	// Name says what the old side is, such as "HEAD" or "gzip=6".
	Name string `json:"name"`
	// Commit is the full name of the old side's git revision, if it is one.
	Commit string `json:"commit,omitempty"`
	// Differences is empty if the sides are the same, as far as can be seen.
	Differences []TextDiff `json:"differences,omitempty"`
	// Warnings say what could not be compared, or was not taken from the revision. Each is a full sentence.
	Warnings []string `json:"-"`
}

// TextDiff is one thing that differs between the sides: a server's rendered file
// or its command, a target, or a file of the repository.
type TextDiff struct {
	// Name is such as "nginx.conf of server nginx".
	Name string `json:"name"`
	// Lines is empty for something whose text is not shown.
	Lines []DiffLine `json:"lines,omitempty"`
	// Omitted counts the further lines that differ.
	Omitted int `json:"omitted,omitempty"`
}

// DiffLine is a line that only one side has.
type DiffLine struct {
	// Side is SideOld or SideNew, and Number counts that side's lines from 1.
	Side   string `json:"side"`
	Number int    `json:"number"`
	Text   string `json:"text"`
}
