package exec

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/internal/server"
	"benchmatrix/internal/store"
	"benchmatrix/internal/version"
	"benchmatrix/internal/xslices"
	"benchmatrix/matrix"
)

// describeRun returns what run.json keeps of a run that starts now.
func describeRun(ctx context.Context, plan *matrix.Plan, logs logs, options Options) (matrix.RunInfo, store.Plan) {
	info := matrix.RunInfo{
		ToolVersion: version.String(), Label: options.Label, Started: time.Now().UTC().Truncate(time.Millisecond), Only: plan.Only,
		File: plan.File, FileSHA256: plan.SHA256, GitCommit: gitCommit(ctx, plan), Variables: plan.Variables, Against: plan.Against,
		Machine: host.Machine(), Goals: goalsOf(plan),
	}
	info.Limits, info.KernelSettings = host.ReadLimits(netip.AddrPort{}).Describe()
	var stored store.Plan
	stored, info.ServerFiles = describer{plan.Redact, logs}.plan(plan)
	return info, stored
}

func goalsOf(plan *matrix.Plan) map[string]string {
	var goals map[string]string
	for _, c := range cellsOf(plan.Matrices...) {
		if c.Search == nil || goals[c.ID.Matrix] != "" {
			continue
		}
		if goals == nil {
			goals = map[string]string{}
		}
		goals[c.ID.Matrix] = plan.RedactInput(c.GoalText())
	}
	return goals
}

// describer puts a plan in the words by which a resumed run is checked.
type describer struct {
	// hide is Plan.Redact, since a URL or a file may repeat a header's value.
	hide func(string) string
	logs logs
}

// plan also returns the hashes of the servers' files.
func (d describer) plan(plan *matrix.Plan) (stored store.Plan, serverFiles map[string][]string) {
	stored = store.Plan{Digest: plan.Digest, Axes: plan.Axes, Inputs: d.inputs(plan)}
	targets := map[*matrix.Target]map[string]string{}
	hashes := map[*matrix.Server]map[string]string{}
	indices := map[string]int{}
	for _, c := range cellsOf(plan.Matrices...) {
		if targets[c.Target] == nil {
			targets[c.Target] = d.target(c.Target.At(0))
		}
		settings := describeSettings(c)
		var names []string
		for _, block := range c.Servers() {
			if hashes[block] == nil {
				hashes[block] = server.Hashes(block.At(0), d.hide)
			}
			owner := "the server's "
			if block != c.Server {
				owner = "server " + block.Name + "'s "
			}
			for name, hash := range hashes[block] {
				addValue(&serverFiles, block.Name+" "+name, hash)
				settings["the hash of "+owner+name] = hash[:12]
			}
			names = append(names, block.Name)
		}
		settings["server"] = strings.Join(names, ", ")
		maps.Copy(settings, targets[c.Target])
		maps.DeleteFunc(settings, func(_, value string) bool { return value == "" })
		key := fmt.Sprint(settings)
		if _, known := indices[key]; !known {
			indices[key], stored.Settings = len(stored.Settings), append(stored.Settings, settings)
		}
		stored.Cells = append(stored.Cells, store.PlannedCell{Identity: store.IdentityColumns(c.ID, plan.Axes), Settings: indices[key]})
	}
	return stored, serverFiles
}

// fingerprintIterations is shared among a plan's inputs.
var fingerprintIterations = 200_000

// inputs returns fingerprints that are salted, short and slow to compute, because a
// file or a variable may hold a password.
func (d describer) inputs(plan *matrix.Plan) map[string]string {
	const bytes = 4
	dir, _ := filepath.Abs(filepath.Dir(plan.File))
	fingerprints := map[string]string{}
	for _, input := range plan.Inputs {
		name := "variable " + input.Variable
		if strings.HasPrefix(input.Variable, "--") {
			name = "what " + input.Variable + " names"
		}
		if path, err := filepath.Rel(dir, input.File); err == nil && input.File != "" {
			name = "the file " + d.hide(path)
		}
		// It fails only for a length out of range.
		key, _ := pbkdf2.Key(sha256.New, string(input.SHA256[:]), []byte(plan.Digest), max(1, fingerprintIterations/len(plan.Inputs)), bytes)
		fingerprints[name] = hex.EncodeToString(key)
	}
	return fingerprints
}

// addValue keeps each key's values sorted and distinct.
func addValue(sets *map[string][]string, key, value string) {
	if *sets == nil {
		*sets = map[string][]string{}
	}
	if i, found := slices.BinarySearch((*sets)[key], value); !found {
		(*sets)[key] = slices.Insert((*sets)[key], i, value)
	}
}

func describeSettings(c *matrix.Cell) map[string]string {
	settings := map[string]string{
		"repeats": strconv.Itoa(c.Repeats), "cooldown": c.Cooldown.String(), "timeout": c.Timeout.String(),
		"max_error_pct": fmt.Sprint(c.MaxErrorPct),
	}
	for name, d := range map[string]time.Duration{"warmup": c.Warmup, "deadline": c.Deadline, "interval": c.Interval, "slice": c.Slice, "ramp": c.Ramp} {
		if d > 0 {
			settings[name] = d.String()
		}
	}
	if c.AutoRepeats {
		settings["repeats"] = "auto"
	}
	if c.AutoWarmup {
		settings["warmup"] = "auto"
	}
	if c.Search != nil {
		settings["search"] = fmt.Sprintf("%s from %v to %v", c.Search.Column, c.Search.From, c.Search.To)
	}
	if c.Poisson {
		settings["arrivals"] = "poisson"
	}
	if len(c.Target.URLs) > 1 && !c.Target.InOrder || c.Poisson {
		settings["seed"] = strconv.FormatInt(c.Seed, 10)
	}
	if len(c.Target.Assets) > 0 {
		settings["connections_per_user"] = strconv.Itoa(c.ConnectionsPerUser)
	}
	return settings
}

// target describes what is fetched, without headers' values, the body and keys. A change
// in those shows in the plan's digest or inputs.
func (d describer) target(t *matrix.Target) map[string]string {
	var headers []string
	for _, header := range t.Headers {
		headers = append(headers, header.Name)
	}
	settings := map[string]string{
		"url": d.urls(t.URLs), "assets": d.urls(t.Assets), "method": d.hide(t.Method),
		"headers": d.hide(strings.Join(headers, ", ")), "connect_to": d.hide(t.ConnectTo), "proxy": d.url(t.Proxy),
		"tls version": t.TLS.Version, "tls ciphers": t.TLS.Ciphers, "tls groups": t.TLS.Groups,
		"source_addresses": d.hide(describeSources(t.SourceAddresses)),
	}
	if t.Size.Known {
		settings["size"] = human.Plural(t.Size.Value, "byte")
	}
	if len(t.ExpectStatus) > 0 {
		settings["expect_status"] = fmt.Sprint(t.ExpectStatus)
	}
	for _, r := range t.Requests {
		kind, described := "step", r.Method+" "+d.url(r.URL)
		if !t.InOrder {
			kind, described = "request", fmt.Sprint(described, ", weight ", r.Weight)
		}
		settings[d.hide(kind+" "+r.Name)] = described
	}
	if r := t.Replay; r != nil {
		log := d.logs[keyOf(r)]
		settings["replay"] = fmt.Sprintf("%s (%s) of a log with the checksum %08x, at speed %v", human.Plural(log.Requests, "request"), strings.Join(r.Methods, ", "), log.checksum, r.Speed)
	}
	for name, isSet := range map[string]bool{"cookies": t.Cookies, "follow_redirects": t.FollowRedirects} {
		if isSet {
			settings[name] = "true"
		}
	}
	return settings
}

// describeSources abridges a long list, as a block may stand for a thousand addresses.
func describeSources(sources []netip.Addr) string {
	const maxListed = 4
	list := strings.Join(xslices.Map(sources, netip.Addr.String), ", ")
	if len(sources) <= maxListed {
		return list
	}
	return fmt.Sprintf("%s addresses from %s with the hash %.6x", human.Count(len(sources)), sources[0], sha256.Sum256([]byte(list)))
}

func (d describer) urls(urls []string) string {
	if len(urls) <= 1 {
		return d.url(strings.Join(urls, ""))
	}
	hash := sha256.New()
	for _, u := range urls {
		fmt.Fprintln(hash, d.url(u))
	}
	return fmt.Sprintf("%s with the hash %.6x", human.Plural(len(urls), "URL"), hash.Sum(nil))
}

func (d describer) url(text string) string {
	if u, err := url.Parse(text); err == nil && u.User != nil {
		u.User = nil
		text = u.String()
	}
	return d.hide(text)
}
