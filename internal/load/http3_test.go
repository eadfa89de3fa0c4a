package load

import (
	"bytes"
	"slices"
	"testing"
)

func goAways(stream []byte) (ids []uint64) {
	readControlStream(bytes.NewReader(stream), func(id uint64) { ids = append(ids, id) })
	return ids
}

// twoGoAways has settings, a reserved frame that holds the bytes of a GOAWAY, and two real ones.
var twoGoAways = []byte{0, 4, 2, 1, 0, 0x21, 3, 7, 1, 0, 7, 2, 0x41, 0, 7, 1, 8}

func TestControlStream(t *testing.T) {
	for length, want := range map[int][]uint64{0: nil, 10: nil, 13: nil, 14: {256}, 16: {256}, 17: {256, 8}} {
		if got := goAways(twoGoAways[:length]); !slices.Equal(got, want) {
			t.Errorf("the first %d bytes give %v, want %v", length, got, want)
		}
	}
}

// A stream that is cut short must give no GOAWAY that the whole of it lacks.
func FuzzControlStream(f *testing.F) {
	f.Add(twoGoAways, uint8(13))
	f.Fuzz(func(t *testing.T, stream []byte, cut uint8) {
		whole, part := goAways(stream), goAways(stream[:min(int(cut), len(stream))])
		if len(part) > len(whole) || !slices.Equal(part, whole[:len(part)]) {
			t.Errorf("a part gives %v, and the whole %v", part, whole)
		}
	})
}
