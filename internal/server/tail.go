package server

import (
	"bytes"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"benchmatrix/internal/human"
)

const (
	tailBytes = 16 << 10
	tailLines = 15
	lineRunes = 400
)

// tail keeps the end of a command's output, in memory only, as it may hold secrets.
type tail struct {
	mutex sync.Mutex
	data  []byte
	ended chan struct{}
}

func newTail(output io.ReadCloser) *tail {
	t := &tail{ended: make(chan struct{})}
	go func() {
		defer close(t.ended)
		defer output.Close()
		_, _ = io.Copy(t, output)
	}()
	return t
}

func (t *tail) Write(data []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.data = append(t.data, data...); len(t.data) > 2*tailBytes {
		t.data = append(t.data[:0], wholeLines(t.data[len(t.data)-tailBytes:])...)
	}
	return len(data), nil
}

// text waits only briefly for the end: a child of the command may keep the pipe open.
func (t *tail) text() string {
	select {
	case <-t.ended:
	case <-time.After(100 * time.Millisecond):
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return string(t.data)
}

// wholeLines drops a first line that was cut, where half of a secret would go unnoticed.
func wholeLines(data []byte) []byte {
	_, rest, _ := bytes.Cut(data, []byte("\n"))
	return rest
}

// fileTail returns the end of a log from the offset on, or "" if it cannot be read.
func fileTail(path string, from int64) string {
	size := fileSize(path)
	if size <= from {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start := max(from, size-tailBytes)
	data, _ := io.ReadAll(io.NewSectionReader(file, start, size-start))
	if start > from {
		data = wholeLines(data)
	}
	return string(data)
}

func fileSize(path string) int64 {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return info.Size()
	}
	return 0
}

// lastLines returns the last lines that are not blank, safe to print.
func lastLines(text string) []string {
	var lines []string
	for line := range strings.Lines(strings.ToValidUTF8(text, "?")) {
		if line = strings.TrimSpace(human.OneLine(line)); line != "" {
			if runes := []rune(line); len(runes) > lineRunes {
				line = string(runes[:lineRunes]) + "..."
			}
			lines = append(lines, line)
		}
	}
	return lines[max(0, len(lines)-tailLines):]
}

// quoted sets the end of some output under a message.
func quoted(title, output string) string {
	lines := lastLines(output)
	if len(lines) == 0 {
		return ""
	}
	return "\n" + title + ":\n  " + strings.Join(lines, "\n  ")
}
