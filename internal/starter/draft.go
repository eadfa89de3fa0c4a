package starter

import (
	"fmt"
	"os"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// loopback is the base URL where the user has typed none.
const loopback = "http://127.0.0.1:8080"

var errTooLarge = fmt.Errorf("its requests are past the limit of %s for a matrix file", human.Bytes(hclsafe.MaxSource))

// draft is a matrix file with one target, translated from a command line or from recorded traffic.
type draft struct {
	secrets
	// notices say what differs or has to be set. The file has them as comments.
	notices []string
	// target has the lines of the target block.
	target []string
}

// outline is what a file has around its target's lines.
type outline struct {
	source, baseURL, aboutTarget string
	target, matrix               string
	// load has the lines of the matrix block.
	load []string
}

func (d *draft) add(lines ...string) { d.target = append(d.target, lines...) }

func (d *draft) set(name, expression string) { d.add(name + " = " + expression) }

func (d *draft) notice(format string, args ...any) {
	d.notices = append(d.notices, human.OneLine(fmt.Sprintf(format, args...)))
}

func (d *draft) leaveOut(what, why string) { d.notice("%s is not carried over: %s.", what, why) }

func (d *draft) needFile(flag, path string) {
	if _, err := os.Stat(path); err != nil {
		d.notice("%s names %s, which is missing. The path is relative to this matrix file.", flag, path)
	}
}

// modestLoad returns the lines of a matrix block for a first run.
func modestLoad(requests int, unit string) []string {
	return []string{
		fmt.Sprintf(`requests = %d # %s, for one measurement; or duration = "10s"`, requests, unit),
		"concurrency = [1, 10]",
		`repeats = 1 # With 5, "benchmatrix diff" can tell a change from noise.`,
	}
}

func (d *draft) render(o outline) (text []byte, notices []string, err error) {
	var file strings.Builder
	fmt.Fprintf(&file, `# Translated from %s.
#
#   benchmatrix plan bench.hcl   lists the cells, and sends nothing
#   benchmatrix run bench.hcl    measures them, and writes the tables to results/
`, o.source)
	if len(d.variables) > 0 {
		d.notice("Credentials stay out of the file. Before plan or run, set these in the environment, or as variables in a --var-file:")
	}
	for _, v := range d.variables {
		d.notice("  %s%s: %s", matrix.VariablePrefix, v.name, v.description)
	}
	if len(d.notices) > 0 {
		file.WriteString("#\n# " + strings.Join(d.notices, "\n# ") + "\n")
	}
	for _, v := range d.variables {
		fmt.Fprintf(&file, "\nvariable %s {\ndescription = %s\nsensitive = true\n}\n", quote(v.name), quote(v.description))
	}
	fmt.Fprintf(&file, "\nbase_url = %s\n\n# %s\n", quote(o.baseURL), o.aboutTarget)
	fmt.Fprintf(&file, "target %s {\n%s\n}\n\n", quote(o.target), strings.Trim(strings.Join(d.target, "\n"), "\n"))
	fmt.Fprintf(&file, "matrix %s {\n%s\n}\n", quote(o.matrix), strings.Join(o.load, "\n"))
	if file.Len() > hclsafe.MaxSource {
		return nil, nil, errTooLarge
	}
	return hclwrite.Format([]byte(file.String())), d.notices, nil
}
