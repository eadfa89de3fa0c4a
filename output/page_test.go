package output_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

// checkPage allows only the page's own elements and attributes, none of which can make a request.
func checkPage(t *testing.T, text string) {
	t.Helper()
	elements := strings.Fields("html head meta link title style body script h1 h2 h3 p pre ul ol li div table thead tbody tr th td button " +
		"details summary figure figcaption span i svg path circle text")
	attributes := strings.Fields("lang charset name content http-equiv rel class open tabindex data-v viewBox d x y cx cy r")
	root, err := html.Parse(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	for node := range root.Descendants() {
		if node.Type == html.ElementNode && !slices.Contains(elements, node.Data) {
			t.Errorf("the page has <%s>", node.Data)
		}
		for _, a := range node.Attr {
			if !slices.Contains(attributes, a.Key) && a.Val != "data:," {
				t.Errorf("<%s> has %s=%q", node.Data, a.Key, a.Val)
			}
		}
	}
	lacks(t, text, "url(", "@import", "NaN", "\x1b")
}

func TestDefaultViewAsHTMLIsTheReport(t *testing.T) {
	text := render(t, report(fullResult(), "html"))
	if text != render(t, view(fullResult(), output.Options{Format: "HTML"})) {
		t.Error("the two differ")
	}
	for _, part := range []string{"Findings", "against concurrency", "<svg", `class="heat"`, "<h2>Cells", "MaxRequestWorkers", "Setting"} {
		var found bool
		if _, text, found = strings.Cut(text, part); !found {
			t.Fatalf("%q is missing or out of order", part)
		}
	}
}

func TestFailedCellsAreNeverGoodPoints(t *testing.T) {
	text := render(t, report(&matrix.Result{Rows: typed("small", 100, 110, -987654, 105)}, "html"))
	plots, rest, _ := strings.Cut(text, "by concurrency")
	heat, _, _ := strings.Cut(rest, "<h2>Cells")
	if dots, strokes := strings.Count(plots, `class="dot `), strings.Count(plots, `class="cross"`); dots != 3 || strokes != 2 {
		t.Errorf("%d dots, and %d strokes of a cross", dots, strokes)
	}
	lacks(t, plots+heat, "987,654", "987654", "800,000")
	contains(t, heat, ">failed<")
}

func TestAQuickTrialIsPlottedButHasNoKnee(t *testing.T) {
	result := &matrix.Result{Rows: []matrix.Row{measured(identity("small", 100, 1), 9000, 1), measured(identity("small", 100, 10), 3000, 1)}}
	text := render(t, report(result, "html"))
	contains(t, text, "<svg", "rests on cells that are too short to trust")
	lacks(t, text, "the knee is", "collapses")
}

func TestLargePagesHaveFewPlots(t *testing.T) {
	result := &matrix.Result{}
	for i := range 200 {
		result.Rows = append(result.Rows, typed(fmt.Sprint("t", i), 100, float64(100-i/199*90))...)
	}
	text := render(t, report(result, "html"))
	contains(t, text, "These are 48 of 200 sweeps", "</i>t199</span>")
	if n := strings.Count(text, "<svg"); n != 8 {
		t.Errorf("%d plots", n)
	}
	if size := len(render(t, report(soakResult(5000), "html"))); size > 150_000 {
		t.Errorf("a long soak's page has %d bytes", size)
	}
}

func TestSortingInABrowser(t *testing.T) {
	chromium := testbed.Need(t, "chromium")
	// The first two look alike once rounded, and as text 900 would follow them.
	result := &matrix.Result{Rows: typed("small", 10000.4, 10000.1, 900, 0, 95.5)}
	result.Rows[3].Outcome = matrix.Outcome{Status: matrix.StatusPending}
	const clicks = `const cells = [...document.querySelectorAll("table")].pop(), orders = [];
for (let i = 0; i < 3; i++) {
  [...cells.querySelectorAll("button")].find((b) => b.textContent === "rps").click();
  orders.push([...cells.tBodies[0].rows].map((row) => row.cells[0].textContent).join(" "));
}
document.body.textContent = orders.join("; ");`
	digest := sha256.Sum256([]byte(clicks))
	page := strings.Replace(render(t, report(result, "html")), "script-src ", "script-src 'sha256-"+base64.StdEncoding.EncodeToString(digest[:])+"' ", 1)
	dir := t.TempDir()
	path := filepath.Join(dir, "report.html")
	if err := os.WriteFile(path, []byte(page+"<script>"+clicks+"</script>"), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, chromium, "--headless", "--no-sandbox", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--user-data-dir="+filepath.Join(dir, "profile"), "--dump-dom", "file://"+path)
	command.Env = append(os.Environ(), "HOME="+dir)
	dom, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	contains(t, string(dom), "160 40 20 10 80; 10 20 40 160 80; 10 20 40 80 160")
}
