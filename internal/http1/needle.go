package http1

import "bytes"

// Needle finds a text in a stream. It is read-only, so streams may share it:
// each keeps only the number of bytes matched so far, starting at 0.
type Needle struct {
	text []byte
	// fallback[i] is how much still matches when the byte after text[:i+1] does not
	// (Knuth, Morris and Pratt).
	fallback []int
}

// NewNeedle prepares a search for text. An empty text is always found.
func NewNeedle(text []byte) *Needle {
	n := &Needle{text: bytes.Clone(text), fallback: make([]int, len(text))}
	for i := 1; i < len(text); i++ {
		n.fallback[i] = n.step(n.fallback[i-1], text[i:i+1])
	}
	return n
}

// Scan takes the next bytes of a stream and returns the new value of matched.
func (n *Needle) Scan(matched int, b []byte) int {
	edge := len(n.text) - 1
	if n.Found(matched) || len(b) <= 2*edge {
		return n.step(matched, b)
	}
	// Only the edges need the slow walk: the rest is left to vector instructions.
	if matched > 0 && n.Found(n.step(matched, b[:edge])) || bytes.Contains(b, n.text) {
		return len(n.text)
	}
	return n.step(0, b[len(b)-edge:])
}

// Found reports whether the stream has held the text.
func (n *Needle) Found(matched int) bool { return matched == len(n.text) }

func (n *Needle) step(matched int, b []byte) int {
	for _, c := range b {
		if n.Found(matched) {
			break
		}
		for matched > 0 && n.text[matched] != c {
			matched = n.fallback[matched-1]
		}
		if n.text[matched] == c {
			matched++
		}
	}
	return matched
}
