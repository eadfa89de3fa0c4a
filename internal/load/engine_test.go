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
			except := []string{"localhost on one address family"} // A sender looks names up.
			if name != "portable" {
				except = append(except, "h3") // The others hand it on to that engine.
			}
			loadtest.Run(t, engine, except...)
			loadtest.RunSliced(t, engine, except...)
		})
	}
}
