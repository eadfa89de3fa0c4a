package starter

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"benchmatrix/internal/accesslog"
	"benchmatrix/internal/human"
)

const mixSize = 20

var logMethods = []string{http.MethodGet, http.MethodHead}

// logPath is the well-answered requests with one method and path.
type logPath struct {
	method  string
	count   int64
	targets accesslog.Counter
}

// target returns the most frequent URL, and prefers one that needs no credential.
func (p *logPath) target() string {
	const candidates = 100
	targets := p.targets.Top(candidates)
	return targets[max(0, slices.IndexFunc(targets, func(target string) bool { return len(credentialsIn(target, 0)) == 0 }))]
}

// fromLog writes a weighted mix of the log's busiest paths.
func fromLog(path string) (file []byte, notices []string, err error) {
	log, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer log.Close()
	paths, good, summary, err := busiestPaths(log)
	if err != nil {
		return nil, nil, err
	} else if len(paths) == 0 {
		return nil, nil, errors.New("none of its GET and HEAD requests was answered with a 2xx or 304. A replay block can send them as they are")
	}
	var d draft
	var requests []*request
	var covered int64
	for _, p := range paths {
		r := d.newRequest(p.method, literal(p.target()), nil, nil)
		r.settings = []string{fmt.Sprint("weight = ", p.count)}
		requests, covered = append(requests, r), covered+p.count
	}
	if err := d.finish(requests, func(path string) string { return nameOf(strings.ReplaceAll(path, "/", "-")) }); err != nil {
		return nil, nil, err
	}
	d.notice("The mix has %s, with %s of the log's %s GET and HEAD requests (%s). Each is sent with its most frequent query.",
		human.Plural(len(paths), "path"), human.Count(covered), human.Count(summary.Requests), human.UnsignedPct(100*float64(covered)/float64(summary.Requests)))
	if rare, bad := good-covered, summary.Requests-good; rare+bad > 0 {
		d.notice("Not in the mix: %s for rarer paths, and %s whose status was no 2xx or 304.", human.Plural(rare, "request"), human.Count(bad))
	}
	if leftOut := summary.DescribeLeftOut(); leftOut != "" {
		d.notice("Besides, %s.", leftOut)
	}
	d.notice("A log does not say where its server is, so base_url is %s. Edit it, or pass --base-url.", loopback)
	d.add("# A cache sees only these few URLs. To send the whole log, in its order and at its pace,",
		"# put this in their place, and take requests out of the matrix:",
		"# replay { file = "+quote(fromHere(path))+" }")
	d.addBlocks("request", requests)
	return d.render(outline{
		source: "an access log", baseURL: loopback, target: "mix", matrix: "main", load: modestLoad(2000, "in total"),
		aboutTarget: "Each weight is a count from the log.",
	})
}

// busiestPaths reads the log twice: to find the paths in bounded memory, and to count them exactly.
func busiestPaths(log io.ReadSeeker) (paths []*logPath, good int64, summary accesslog.Summary, err error) {
	var key []byte
	eachGood := func(visit func(accesslog.Entry)) (accesslog.Summary, error) {
		if _, err := log.Seek(0, io.SeekStart); err != nil {
			return accesslog.Summary{}, err
		}
		return accesslog.Each(log, logMethods, func(e accesslog.Entry) {
			// Without its conditional headers, a request that got 304 gets 200.
			if e.Status/100 == 2 || e.Status == http.StatusNotModified {
				path, _, _ := strings.Cut(e.Target, "?")
				key = append(append(key[:0], path...), " "+e.Method...)
				visit(e)
			}
		})
	}
	var counter accesslog.Counter
	if _, err := eachGood(func(accesslog.Entry) { counter.Add(key) }); err != nil {
		return nil, 0, summary, err
	}
	byKey := map[string]*logPath{}
	for _, key := range counter.Top(mixSize) {
		byKey[key] = &logPath{}
		paths = append(paths, byKey[key])
	}
	summary, err = eachGood(func(e accesslog.Entry) {
		good++
		if p := byKey[string(key)]; p != nil {
			p.method, p.count = e.Method, p.count+1
			p.targets.Add([]byte(e.Target))
		}
	})
	// The log may have been rotated between the two readings.
	paths = slices.DeleteFunc(paths, func(p *logPath) bool { return p.count == 0 })
	slices.SortStableFunc(paths, func(a, b *logPath) int { return cmp.Compare(b.count, a.count) })
	return paths, good, summary, err
}
