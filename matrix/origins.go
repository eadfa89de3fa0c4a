package matrix

import (
	"maps"
	"slices"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/weburl"
)

// originSet holds texts such as "https://example.com:8443".
type originSet map[string]bool

// add leaves out server.port, which is another port for each instance of a server.
func (set originSet) add(url weburl.URL) {
	if url.User = nil; url.IsAbsolute() && !holdsPort(url.Host) {
		set[url.Origin()] = true
	}
}

func (set originSet) addText(url string) {
	if parsed, err := weburl.Parse(url); err == nil {
		set.add(parsed)
	}
}

// setOrigins tells the targets that follow redirects where else these may lead. It runs when all cells are known.
func (d *decoder) setOrigins(*Plan) {
	mayFollow := func(b *block) bool { return b.attributes["follow_redirects"] != nil }
	if !slices.ContainsFunc(d.file.children["target"], mayFollow) {
		return
	}
	own, users := map[*targetBlock]originSet{}, map[string]int{}
	for origin := range d.baseOrigins {
		users[origin]++
	}
	for _, name := range d.file.labels("target") {
		b := d.targets[name]
		own[b] = b.ownOrigins(d)
		for origin := range own[b] {
			users[origin]++
		}
	}
	all := slices.Sorted(maps.Keys(users))
	for _, b := range d.targets {
		if !mayFollow(b.block) {
			continue
		}
		for _, origin := range all {
			if users[origin] > 1 || !own[b][origin] {
				b.origins = append(b.origins, origin)
			}
		}
		for _, t := range b.memo.results {
			if t.FollowRedirects {
				t.Origins = b.origins
			}
		}
	}
}

// ownOrigins returns those of the target in all its cells. If it has none, it takes the URLs that need no cell.
func (b *targetBlock) ownOrigins(d *decoder) originSet {
	set, seen := originSet{}, map[*string]bool{}
	for _, t := range b.memo.results {
		// Many cells may share a long list.
		if !seen[&t.URLs[0]] {
			seen[&t.URLs[0]] = true
			for _, url := range t.URLs {
				set.addText(url)
			}
		}
	}
	for _, e := range b.expressions() {
		if len(seen) > 0 || e.name != "url" && e.name != "urls" || len(newMemo[bool](d, e).columns) > 0 {
			continue
		}
		if result, diags := d.newScope(nil).try(e, hclsafe.Text); !diags.HasErrors() {
			eachText(result, false, func(text string) {
				for entry := range hclsafe.Entries(text) {
					set.addText(entry)
				}
			})
		}
	}
	return set
}
