package exec

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"benchmatrix/internal/testbed"
)

func TestFilesetListsTheRevisionsFiles(t *testing.T) {
	p := newRepository(t)
	p.edit(`files   = { "web.conf"`, `files = { for name in fileset("conf", "**") : name => file("conf/${name}") }`+"\n"+`env = { "web.conf"`)
	p.write("bench/conf/kept", "", "bench/conf/removed", "")
	p.commit()
	testbed.Must(t, os.Remove(filepath.Join(p.dir, "bench/conf/removed")))
	p.write("bench/conf/loose", "", "bench/conf/staged", "", "bench/conf/folder/new", "", "bench/conf/ignored.bin", "")
	p.git("add", "bench/conf/staged")
	cells := p.load("HEAD").Matrices[0].Cells
	p.equal([]string{"ignored.bin", "kept", "removed"}, slices.Sorted(maps.Keys(cells[0].Server.Files)))
	p.equal([]string{"folder/new", "ignored.bin", "kept", "loose", "staged"}, slices.Sorted(maps.Keys(cells[1].Server.Files)))
}
