package compare_test

import (
	"fmt"
	"testing"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
)

func TestOnlyWhatBothRunsNegotiatedCanDiffer(t *testing.T) {
	run := func(groups ...string) *matrix.Result {
		var r matrix.Result
		for i, group := range groups {
			r.Rows = append(r.Rows, matrix.Row{Identity: matrix.Identity{Concurrency: i + 1}})
			if group != "unrecorded" {
				r.Rows[i].TLS = matrix.Handshake{Version: "v", Cipher: "c", Group: group}
			}
		}
		return &r
	}
	got := fmt.Sprint(compare.HandshakeDifferences(run("a", "a", "a", "unrecorded", "a"), run("b", "b", "", "b", "unrecorded", "b")))
	if want := "[{negotiated TLS in 2 of 3 cells v c a v c b}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
