package output

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"benchmatrix/internal/doc"
	"benchmatrix/matrix"
)

// maxSites are named in a title.
const maxSites = 2

// siteOf names the servers that a run measured, or else its matrix file. It is empty for a table on its own.
func siteOf(run *matrix.RunInfo) string {
	if run == nil {
		return ""
	}
	var sites []string
	for _, server := range run.Servers {
		site := server.Origin
		if server.BuiltIn {
			site = "the built-in server"
		} else if server.Block != "" {
			site = "server " + server.Block
		}
		if !slices.Contains(sites, site) {
			sites = append(sites, site)
		}
	}
	if len(sites) == 0 {
		return fileName(run.File)
	}
	return strings.Join(truncate(sites, maxSites), ", ")
}

func fileName(path string) string {
	if path == "" {
		return ""
	}
	return filepath.Base(path)
}

// pageTitle is such as "History of https://shop.example.com", or kind alone if the site is not known.
func pageTitle(kind string, run *matrix.RunInfo) doc.Heading {
	return doc.Heading{Level: 1, Text: joinKnown(" of ", kind, siteOf(run))}
}

// runStamp says when a result was measured, and at which commit. A table on its own has only its name.
func runStamp(result *matrix.Result) string {
	run := result.Run
	if run == nil {
		if name := fileName(result.Path); name != "results.csv" {
			return name
		}
		return filepath.Join(filepath.Base(filepath.Dir(result.Path)), fileName(result.Path))
	}
	var commit string
	if hash, modified := strings.CutSuffix(run.GitCommit, matrix.ModifiedSuffix); hash != "" {
		if commit = "commit " + shortCommit(hash); modified {
			commit += " (modified)"
		}
	}
	return joinKnown(" · ", timeText(run.Started), commit, run.Label)
}

func shortCommit(hash string) string {
	const length = 7
	return hash[:min(len(hash), length)]
}

// byline is the line under a title. It is empty without a text.
func byline(text string) doc.Document {
	if text == "" {
		return nil
	}
	return doc.Document{doc.Paragraph{Text: text, Style: doc.Muted}}
}

// resultHead opens a report with the site, the date and the commit.
func resultHead(result *matrix.Result) doc.Document {
	kind := "Benchmark"
	if result.Run != nil && result.Run.Against != nil {
		kind = "Comparison"
	} else if result.Run != nil && len(result.Run.Tunings) > 0 {
		kind = "Tuning"
	}
	return append(doc.Document{pageTitle(kind, result.Run)}, byline(runStamp(result))...)
}

// headedView is resultView, with a head and a verdict on each page that has none of its own.
func headedView(result *matrix.Result, s settings) content {
	c := resultView(result, s)
	if body := c.document; s.format == FormatHTML && body != nil {
		c.document = func() doc.Document {
			document := body()
			if slices.ContainsFunc(document, func(block doc.Block) bool { heading, _ := block.(doc.Heading); return heading.Level == 1 }) {
				return document
			}
			head := resultHead(result)
			for _, a := range answers(result, s.format) {
				head = append(head, a.headline())
			}
			return slices.Concat(head, verdict(result), document)
		}
	}
	return c
}

// head names the site, and each side by its date and commit. Only a page has one.
func (v diffView) head() doc.Document {
	switch {
	case !v.complete:
		return nil
	case v.By.Name != "":
		title := pageTitle("Comparison", v.New.Run)
		if !v.hasSides() {
			title.Text += " by " + identityHeader(v.By)
		}
		return append(doc.Document{title}, byline(runStamp(v.New))...)
	}
	old := runStamp(v.Old)
	if site := siteOf(v.Old.Run); v.New.Run != nil && site != siteOf(v.New.Run) {
		old = joinKnown(" · ", site, old)
	}
	if v.EarlierRuns > 0 {
		old = joinKnown(" up to ", earlierRuns(v.EarlierRuns), old)
	}
	return slices.Concat(doc.Document{pageTitle("Diff", cmp.Or(v.New.Run, v.Old.Run))},
		byline("New: "+cmp.Or(runStamp(v.New), "a table")), byline("Old: "+cmp.Or(old, "a table")))
}

func (v historyView) head() doc.Document {
	if !v.complete {
		return nil
	}
	newest := v.Runs[len(v.Runs)-1]
	title := pageTitle("History", newest.Run)
	if siteOf(newest.Run) == "" {
		title.Text += " of " + filepath.Base(filepath.Dir(newest.Path))
	}
	return append(doc.Document{title}, byline("Newest run: "+runStamp(newest))...)
}
