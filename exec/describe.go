package exec

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	osexec "os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/internal/server"
	"benchmatrix/internal/store"
	"benchmatrix/internal/version"
	"benchmatrix/matrix"
)

// describe returns what run.json keeps of this run.
func (r *runner) describe(ctx context.Context) (matrix.RunInfo, store.Plan) {
	info := matrix.RunInfo{
		ToolVersion: version.String(), Label: r.options.Label, Started: time.Now().UTC().Truncate(time.Millisecond), Only: r.plan.Only,
		File: r.plan.File, FileSHA256: r.plan.SHA256, GitCommit: gitCommit(ctx, r.plan.File), Variables: r.plan.Variables,
		Machine: host.Machine(),
	}
	info.Limits, info.KernelSettings = host.ReadLimits(netip.AddrPort{}).Describe()

	plan := store.Plan{Digest: r.plan.Digest, Axes: r.plan.Axes}
	targets := map[*matrix.Target]map[string]string{}
	servers := map[*matrix.Server]map[string]string{}
	indices := map[string]int{}
	for _, c := range r.cells {
		if targets[c.Target] == nil {
			targets[c.Target] = r.describeTarget(c.Target)
		}
		settings := describeSettings(c.Cell)
		maps.Copy(settings, targets[c.Target])
		if c.Server != nil {
			if servers[c.Server] == nil {
				servers[c.Server] = r.describeServer(&info, c.Server)
			}
			maps.Copy(settings, servers[c.Server])
		}
		maps.DeleteFunc(settings, func(_, value string) bool { return value == "" })
		key := fmt.Sprint(settings)
		if _, known := indices[key]; !known {
			indices[key], plan.Settings = len(plan.Settings), append(plan.Settings, settings)
		}
		plan.Cells = append(plan.Cells, store.PlannedCell{Identity: store.IdentityColumns(c.ID, r.plan.Axes), Settings: indices[key]})
	}
	return info, plan
}

// describeServer also adds the hashes of the block's files to info.
func (r *runner) describeServer(info *matrix.RunInfo, block *matrix.Server) map[string]string {
	settings := map[string]string{"server": block.Name}
	for name, hash := range server.Hashes(block, r.plan.Redact) {
		addValue(&info.ServerFiles, block.Name+" "+name, hash)
		settings["the hash of the server's "+name] = hash[:12]
	}
	return settings
}

// noteServerLimits keeps them for the next time that run.json is written.
func (r *runner) noteServerLimits(c *matrix.Cell, limits map[string]string) {
	name := r.origin(c)
	if c.Server != nil {
		name = c.Server.Name
	}
	for limit, value := range limits {
		addValue(&r.folder.ServerLimits, name+" "+limit, value)
	}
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

func (r *runner) origin(c *matrix.Cell) string {
	u, err := url.Parse(c.Target.URLs[0])
	if err != nil || usesBuiltIn(c) {
		return "built-in"
	}
	return r.plan.Redact(u.Scheme + "://" + u.Host)
}

func describeSettings(c *matrix.Cell) map[string]string {
	settings := map[string]string{
		"repeats": strconv.Itoa(c.Repeats), "cooldown": c.Cooldown.String(), "timeout": c.Timeout.String(),
		"max_error_pct": fmt.Sprint(c.MaxErrorPct),
	}
	for name, d := range map[string]time.Duration{"warmup": c.Warmup, "deadline": c.Deadline, "interval": c.Interval} {
		if d > 0 {
			settings[name] = d.String()
		}
	}
	if c.AutoWarmup {
		settings["warmup"] = "auto"
	}
	if c.Search != nil {
		settings["search"] = fmt.Sprintf("%s from %v to %v", c.Search.Column, c.Search.From, c.Search.To)
	}
	if len(c.Target.URLs) > 1 {
		settings["seed"] = strconv.FormatInt(c.Seed, 10)
	}
	if len(c.Target.Assets) > 0 {
		settings["connections_per_user"] = strconv.Itoa(c.ConnectionsPerUser)
	}
	return settings
}

// describeTarget keeps not even a hash of a header's value or of the body: a
// short secret could be guessed from it.
func (r *runner) describeTarget(t *matrix.Target) map[string]string {
	var headers []string
	for _, header := range t.Headers {
		headers = append(headers, header.Name)
	}
	settings := map[string]string{
		"url": r.describeURLs(t.URLs), "assets": r.describeURLs(t.Assets), "method": t.Method,
		"headers": r.plan.Redact(strings.Join(headers, ", ")), "connect_to": r.plan.Redact(t.ConnectTo), "proxy": r.printableURL(t.Proxy),
	}
	if t.Size.Known {
		settings["size"] = human.Plural(t.Size.Value, "byte")
	}
	if len(t.ExpectStatus) > 0 {
		settings["expect_status"] = fmt.Sprint(t.ExpectStatus)
	}
	return settings
}

func (r *runner) describeURLs(urls []string) string {
	if len(urls) <= 1 {
		return r.printableURL(strings.Join(urls, ""))
	}
	hash := sha256.New()
	for _, u := range urls {
		fmt.Fprintln(hash, r.printableURL(u))
	}
	return fmt.Sprintf("%s with the hash %.6x", human.Plural(len(urls), "URL"), hash.Sum(nil))
}

func (r *runner) printableURL(text string) string {
	if u, err := url.Parse(text); err == nil && u.User != nil {
		u.User = nil
		text = u.String()
	}
	return r.plan.Redact(text)
}

// noteServer adds the server that a sample came from to run.json.
func (r *runner) noteServer(c *matrix.Cell, sample *load.Sample) error {
	if sample == nil {
		return nil
	}
	server := matrix.ServerInfo{Origin: r.origin(c), BuiltIn: usesBuiltIn(c), Software: sample.Software}
	if !server.BuiltIn {
		server.Address = sample.Address
	}
	silent := server
	silent.Software = ""
	if slices.ContainsFunc(r.folder.Servers, func(known matrix.ServerInfo) bool {
		return known.Origin == server.Origin && known.Address == server.Address && (server == silent || known == server)
	}) {
		return nil
	}
	r.folder.Servers = append(slices.DeleteFunc(r.folder.Servers, func(known matrix.ServerInfo) bool { return known == silent }), server)
	return r.folder.SaveInfo()
}

// gitCommit returns the commit that the file's repository is at, marked if the
// file differs from it, or "" if git cannot tell.
func gitCommit(ctx context.Context, file string) string {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	git := func(args ...string) (string, error) {
		command := osexec.CommandContext(ctx, "git", append([]string{"--no-optional-locks", "--literal-pathspecs"}, args...)...)
		command.Dir, command.WaitDelay = filepath.Dir(file), time.Second
		out, err := command.Output()
		return strings.TrimSpace(string(out)), err
	}
	commit, err := git("rev-parse", "--verify", "HEAD")
	if err != nil {
		return ""
	}
	if status, err := git("status", "--porcelain", "--", filepath.Base(file)); err != nil || status != "" {
		return commit + "-dirty"
	}
	return commit
}
