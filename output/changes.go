package output

import (
	"io"

	"benchmatrix/internal/changeview"
	"benchmatrix/internal/present"
	"benchmatrix/matrix"
)

// WriteDiff writes a diff. It has one view only, so View and Metric have no effect.
func WriteDiff(w io.Writer, diff *matrix.Diff, options Options) error {
	options, err := options.resolve()
	if err != nil {
		return err
	}
	return changeview.WriteDiff(w, diff, present.Format(options.Format), options.Width, options.Color)
}

// WriteHistory writes a history. It has one view only, so View and Metric have no effect.
func WriteHistory(w io.Writer, history *matrix.History, options Options) error {
	options, err := options.resolve()
	if err != nil {
		return err
	}
	return changeview.WriteHistory(w, history, present.Format(options.Format), options.Width, options.Color)
}

// Mail is the short text of a quiet run that was not well.
type Mail = changeview.Mail

// ParseFormat reads a format's name as a user types it. No name means FormatTable.
func ParseFormat(name string) (Format, error) {
	format, err := present.ParseFormat(name)
	return Format(format), err
}
