// Package tail keeps the end of a program's output or log, to quote it in an error.
package tail

import (
	"bytes"
	"io"
	"os"
	"strings"
	"sync"

	"benchmatrix/internal/human"
)

const (
	maxBytes     = 16 << 10
	maxLines     = 15
	maxLineRunes = 400
)

// Buffer keeps the end of what is written to it. The zero value is ready, and safe
// for concurrent use.
type Buffer struct {
	mutex     sync.Mutex
	data      []byte
	truncated bool
}

func (b *Buffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.data = append(b.data, data...); len(b.data) > maxBytes {
		b.data, b.truncated = b.data[len(b.data)-maxBytes:], true
	}
	return len(data), nil
}

// String returns the text that was kept. It drops a first line that was cut, as
// redaction would not recognise half of a secret.
func (b *Buffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	data := b.data
	if b.truncated {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	return string(data)
}

// File returns the end of what a file holds after an offset, or "" if it cannot be read.
func File(path string, offset int64) string {
	size := Size(path)
	if size <= offset {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	// One byte more than the buffer holds tells it that the text was cut.
	start := max(offset, size-maxBytes-1)
	var buffer Buffer
	_, _ = io.Copy(&buffer, io.NewSectionReader(file, start, size-start)) // A part is better than nothing.
	return buffer.String()
}

// Size returns the size of a regular file, and 0 for anything else.
func Size(path string) int64 {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return info.Size()
	}
	return 0
}

// lines returns the last lines that are not blank, safe to print.
func lines(text string) []string {
	var all []string
	for line := range strings.Lines(strings.ToValidUTF8(text, "?")) {
		if line = strings.TrimSpace(human.OneLine(line)); line != "" {
			if runes := []rune(line); len(runes) > maxLineRunes {
				line = string(runes[:maxLineRunes]) + "..."
			}
			all = append(all, line)
		}
	}
	return all[max(0, len(all)-maxLines):]
}

// LastLine returns the last line that is not blank, safe to print.
func LastLine(text string) string {
	if last := lines(text); len(last) > 0 {
		return last[len(last)-1]
	}
	return ""
}

// LastLines is like LastLine, for up to n lines, which it joins into one.
func LastLines(text string, n int) string {
	last := lines(text)
	return strings.Join(last[max(0, len(last)-n):], " | ")
}

// Quote returns the last lines under a title, to append to a message, or "" if there are none.
func Quote(title, text string) string {
	if last := lines(text); len(last) > 0 {
		return "\n" + title + ":\n  " + strings.Join(last, "\n  ")
	}
	return ""
}
