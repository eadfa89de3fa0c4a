package http1

import (
	"encoding/binary"
	"math"
	"math/bits"
)

const eachByte = 0x0101010101010101

// indexNear is bytes.IndexByte for a byte that is a few words away, where
// the call into assembly costs more than the search.
func indexNear(b []byte, c byte) int {
	i := 0
	for ; i+8 <= len(b); i += 8 {
		word := binary.LittleEndian.Uint64(b[i:]) ^ eachByte*uint64(c)
		if zeros := (word - eachByte) &^ word & (eachByte * 0x80); zeros != 0 {
			return i + bits.TrailingZeros64(zeros)/8
		}
	}
	for ; i < len(b); i++ {
		if b[i] == c {
			return i
		}
	}
	return -1
}

// equalFold compares b with a word of small letters, hyphens and slashes. Of
// those only letters have bit 0x40, which so marks where to ignore the case bit.
func equalFold(b []byte, lower string) bool {
	if len(b) != len(lower) {
		return false
	}
	for ; len(b) >= 8; b, lower = b[8:], lower[8:] {
		want := binary.LittleEndian.Uint64([]byte(lower[:8]))
		if binary.LittleEndian.Uint64(b)|want&(eachByte*0x40)>>1 != want {
			return false
		}
	}
	for i, c := range b {
		if c|lower[i]&0x40>>1 != lower[i] {
			return false
		}
	}
	return true
}

func nextItem(list []byte) (item, rest []byte) {
	if comma := indexNear(list, ','); comma >= 0 {
		return trim(list[:comma]), list[comma+1:]
	}
	return trim(list), nil
}

func parseNumber(digits []byte) (n int64, ok bool) {
	for _, c := range digits {
		if !isDigit(c) || n >= math.MaxInt64/10 && n > (math.MaxInt64-int64(c-'0'))/10 {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, true
}

func trim(b []byte) []byte {
	for len(b) > 0 && isSpace(b[0]) {
		b = b[1:]
	}
	for len(b) > 0 && isSpace(b[len(b)-1]) {
		b = b[:len(b)-1]
	}
	return b
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' }

func isDigit(c byte) bool { return c-'0' < 10 }
