package starter

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
	"benchmatrix/internal/lazy"
	"benchmatrix/internal/weburl"
)

const maxSteps = 200

// harDropped matches the headers that belong to the browser's connection or its cache.
var harDropped = lazy.Regexp(`(?i)^(:.*|host|content-length|connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect|alt-used|if-(none-match|modified-since|unmodified-since|match|range))$`)

// recording turns a HAR file into steps.
type recording struct {
	draft
	// skipped counts the entries that give no step, by a clause that says why.
	skipped map[string]int
	// jar has the names of the cookies that the replies so far have set.
	jar map[string]bool
	// ownCookies has the first Cookie header with each list of names that are not in the jar.
	ownCookies map[string]string
}

// harRequest is an entry that a server answered well.
type harRequest struct {
	*harEntry
	url weburl.URL
}

func (r harRequest) origin() string { return originOf(r.url) }

// originOf leaves out a login, and the scheme's own port.
func originOf(u weburl.URL) string {
	return u.Scheme + "://" + strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
}

func fromHAR(content string) (file []byte, notices []string, err error) {
	log, err := parseHAR(content)
	if err != nil {
		return nil, nil, err
	} else if len(log.Entries) == 0 {
		return nil, nil, errors.New("the HAR file has no entries. Open the browser's network panel before you load the page")
	}
	h := &recording{skipped: map[string]int{}, jar: map[string]bool{}, ownCookies: map[string]string{}}
	entries, origin := h.choose(log.Entries)
	if len(entries) == 0 {
		return nil, nil, fmt.Errorf("none of its entries can be sent: %s", h.describeSkipped())
	}
	var steps, incomplete []*request
	size := 0
	for _, entry := range entries {
		if size += len(entry.Request.URL) + len(entry.Request.PostData.Text); size > hclsafe.MaxSource {
			return nil, nil, errTooLarge
		}
		step, isWhole := h.step(entry)
		if steps = append(steps, step); !isWhole {
			incomplete = append(incomplete, step)
		}
	}
	if err := h.finish(steps, nameOf); err != nil {
		return nil, nil, err
	}
	h.notice("The file has %s, from the requests to %s.", human.Plural(len(steps), "step"), origin)
	if len(h.skipped) > 0 {
		h.notice("Entries that are not carried over: %s.", h.describeSkipped())
	}
	for _, step := range incomplete {
		h.notice("The step %s is not whole: it has a header that HTTP does not allow, or a body or an upload that the HAR file lacks.", step.name)
	}
	baseURL := h.chooseBaseURL(origin)
	h.warnOfWrites(steps)
	if len(h.variables) > 0 {
		h.notice("If a reply supplies one of the credentials below, take it from there with a capture block.")
	}
	if len(h.jar) > 0 {
		h.set("cookies", "true")
	} else if len(h.ownCookies) == 0 && log.Creator.Name == "WebInspector" {
		h.notice("The HAR file has no cookies. Chrome leaves them and Authorization out, unless you export it with sensitive data.")
	}
	h.addHeaderMap(takeCommonHeaders(steps))
	h.addBlocks("step", steps)
	return h.render(outline{
		source: "a HAR file", baseURL: baseURL, target: "visit", matrix: "main", load: modestLoad(20, "passes through the steps"),
		aboutTarget: "Each user sends the steps in order. Give a login once = true, so that it is not measured.",
	})
}

// choose returns the entries that become steps, and their origin.
func (h *recording) choose(all []*harEntry) (chosen []harRequest, origin string) {
	var answered []harRequest
	for _, e := range all {
		address, err := weburl.Parse(e.Request.URL)
		switch status := e.Response.Status; {
		case err != nil || !address.IsAbsolute() || status == http.StatusSwitchingProtocols || !isMethod(strings.ToUpper(e.Request.Method)):
			h.skipped["with no HTTP request, such as data: URLs and WebSockets"]++
		case status != http.StatusNotModified && (e.FromCache != "" || strings.Contains(e.FetchType, "Cache")):
			h.skipped["from the browser's cache"]++
		case status < 200 || status >= 400 || e.Response.Error != "":
			h.skipped["that failed"]++
		default:
			answered = append(answered, harRequest{e, address})
		}
	}
	origin = mainOrigin(answered)
	for _, r := range answered {
		switch {
		case r.origin() != origin:
			h.skipped["to "+r.origin()]++
		case len(chosen) == maxSteps:
			h.skipped[fmt.Sprintf("past the limit of %d steps", maxSteps)]++
		default:
			chosen = append(chosen, r)
		}
	}
	return chosen, origin
}

// mainOrigin is that of the first page, as the first entry may only redirect to it. With no page, it is the busiest.
func mainOrigin(requests []harRequest) (origin string) {
	counts := map[string]int{}
	for _, r := range requests {
		if r.Response.Status < 300 && strings.HasPrefix(r.Response.Content.MimeType, "text/html") {
			return r.origin()
		}
		if counts[r.origin()]++; counts[r.origin()] > counts[origin] {
			origin = r.origin()
		}
	}
	return origin
}

func (h *recording) describeSkipped() string {
	const maxNamed = 10
	reasons := slices.SortedFunc(maps.Keys(h.skipped), func(a, b string) int { return cmp.Or(h.skipped[b]-h.skipped[a], cmp.Compare(a, b)) })
	var parts []string
	rest := 0
	for i, why := range reasons {
		if i < maxNamed {
			parts = append(parts, human.Count(h.skipped[why])+" "+why)
		} else {
			rest += h.skipped[why]
		}
	}
	if rest > 0 {
		parts = append(parts, human.Count(rest)+" more")
	}
	return strings.Join(parts, "; ")
}

// chooseBaseURL keeps load away from a site that the user has only visited.
func (h *recording) chooseBaseURL(origin string) string {
	_, hostAndPort, _ := strings.Cut(origin, "://")
	host := (&url.URL{Host: hostAndPort}).Hostname()
	if ip, _ := netip.ParseAddr(host); ip.IsLoopback() || host == "localhost" {
		return origin
	}
	h.notice("base_url is %s, so that no load goes to that site. Edit it, or pass --base-url, to name a server that you may put under load.", loopback)
	return loopback
}

func (h *recording) step(e harRequest) (step *request, isWhole bool) {
	var headers headerList
	isWhole = true
	for _, header := range e.Request.Headers {
		if !harDropped().MatchString(header.Name) && !headers.add(header.Name, header.Value) {
			isWhole = false
		}
	}
	headers = h.withoutJarCookies(headers, e.Request.Cookies)
	for _, name := range e.cookiesSet() {
		h.jar[name] = true
	}
	post := e.Request.PostData
	body := post.content(headers.get("Content-Type"))
	if body != "" && post.MimeType != "" && headers.index("Content-Type") < 0 {
		headers.add("Content-Type", post.MimeType)
	}
	if body == "" && e.Request.BodySize > 0 || slices.ContainsFunc(post.Params, func(p harParam) bool { return p.FileName != "" }) || strings.Contains(body, `; filename="`) {
		isWhole = false
	}
	step = h.newRequest(strings.ToUpper(e.Request.Method), literal(e.url.Rest), headers, literal(body))
	// The redirect's target is the next entry. A 304 becomes a 200 without the conditional headers.
	if status := e.Response.Status; status >= 300 && status != http.StatusNotModified {
		step.settings = []string{fmt.Sprintf("expect_status = [%d]", status)}
	}
	return step, isWhole
}

// withoutJarCookies leaves in the Cookie header only those that no earlier reply set.
func (h *recording) withoutJarCookies(headers headerList, cookies []nameValue) headerList {
	if i := headers.index("Cookie"); i >= 0 {
		cookies = splitCookies(headers[i].Value)
		headers = slices.Delete(headers, i, i+1)
	}
	var names, pairs []string
	for _, c := range cookies {
		if !h.jar[c.Name] {
			names, pairs = append(names, c.Name), append(pairs, c.Name+"="+c.Value)
		}
	}
	if len(pairs) > 0 {
		// Scripts change some cookies for each request, which would need a variable for each step.
		slices.Sort(names)
		key := strings.Join(names, ";")
		h.ownCookies[key] = cmp.Or(h.ownCookies[key], strings.Join(pairs, "; "))
		headers.add("Cookie", h.ownCookies[key])
	}
	return headers
}

// takeCommonHeaders removes the headers that all steps have, and returns them.
func takeCommonHeaders(steps []*request) (common []requestHeader) {
	for _, h := range slices.Clone(steps[0].headers) {
		isSame := func(other requestHeader) bool {
			return strings.EqualFold(other.name, h.name) && slices.Equal(other.value, h.value)
		}
		if !slices.ContainsFunc(steps, func(step *request) bool { return !slices.ContainsFunc(step.headers, isSame) }) {
			common = append(common, h)
			for _, step := range steps {
				step.headers = slices.DeleteFunc(step.headers, isSame)
			}
		}
	}
	return common
}
