package load_test

import (
	"testing"

	"benchmatrix/internal/load"
	"benchmatrix/internal/load/loadtest"
)

// engines has those that this platform has.
var engines = map[string]load.Engine{"portable": load.Portable{}}

func TestEngines(t *testing.T) {
	for name, engine := range engines {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			loadtest.Run(t, engine, "localhost on one address family") // A sender looks names up.
			loadtest.RunSliced(t, engine)
		})
	}
}
