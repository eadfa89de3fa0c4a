package output_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"benchmatrix/matrix"
)

func TestDocsListEveryColumnInOrder(t *testing.T) {
	page, err := os.ReadFile("../docs/results.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## Columns\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var documented, want []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(section, -1) {
		documented = append(documented, strings.Split(row[1], "`, `")...)
	}
	for _, column := range matrix.Columns([]string{matrix.StreamsAxis, "NAME"}) {
		want = append(want, column.Name)
	}
	if diff := cmp.Diff(want, documented); diff != "" {
		t.Errorf("-columns +docs:\n%s", diff)
	}
}
