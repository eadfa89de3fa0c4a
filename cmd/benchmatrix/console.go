package main

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"benchmatrix/internal/human"
	"benchmatrix/internal/progress"
)

// console is where a command writes: tables to stdout, all else to stderr.
type console struct {
	stdout, stderr                 io.Writer
	stdoutTerminal, stderrTerminal *terminal
}

// terminal is a terminal that takes escape codes. A nil one stands for any other output.
type terminal struct {
	fd int
}

func terminalOf(w io.Writer) *terminal {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		return &terminal{int(file.Fd())}
	}
	return nil
}

// width returns the number of columns, or 0 if it is not known.
func (t *terminal) width() int {
	if t == nil {
		return 0
	}
	width, _, _ := term.GetSize(t.fd)
	return max(width, 0)
}

func (t *terminal) color() bool { return t != nil && os.Getenv("NO_COLOR") == "" }

func (c *console) progress() *progress.Display {
	t := c.stderrTerminal
	return progress.New(c.stderr, progress.Options{Terminal: t != nil, Color: t.color(), Width: t.width})
}

func (c *console) warn(text string) { c.progress().Warn(text) }

// tell prints one line to stderr.
func (c *console) tell(format string, args ...any) {
	fmt.Fprintln(c.stderr, human.OneLine(fmt.Sprintf(format, args...)))
}

// watchedWriter remembers a failed write, also one that a library ignores.
type watchedWriter struct {
	io.Writer
	err error
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	if err != nil && w.err == nil {
		w.err = err
	}
	return n, err
}
