package importer

import (
	"cmp"
	"errors"
	"flag"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"benchmatrix/matrix"
)

// command is a command line that was saved with the output.
type command struct {
	tool tool
	// id has the path as its target.
	id     matrix.Identity
	origin string
	ab     ABCommand
	// traits are the settings that are no part of the identity.
	traits []trait
	// filter is the grep that the output went through, in lower case.
	filter string
	// inLoop makes it hold for all the runs up to the next command.
	inLoop bool
	// unusable is a command whose values are not known, such as one with -c $n.
	unusable bool
	// mixed is the last of a list of commands that differ in their traits.
	mixed bool
}

var (
	commandStart = regexp.MustCompile(`(?:^|[\s/\\$>#%;(])(ab[s2]?|wrk2?|hey)(?:\.exe)? ((?:-|["']?https?://).*)`)
	loopStart    = regexp.MustCompile(`\b(do|xargs|repeat \d+) `)
	shellWord    = regexp.MustCompile(`(?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|[^\s"'\\|;<>])+|[|;<>]`)
	shellQuoting = regexp.MustCompile(`"((?:[^"\\]|\\.)*)"|'([^']*)'|\\(.)`)
	grepFilter   = regexp.MustCompile(`\| ?[ef]?grep .*`)
	invertedGrep = regexp.MustCompile(` -[a-z]*v`)
	closeHeader  = regexp.MustCompile(`(?i)^connection: *close`)
)

// abSettings groups the flags of ab that change the load.
var abSettings = map[byte]string{
	'm': "method", 'i': "method", 'p': "body", 'u': "body", 's': "timeout",
	'H': "headers", 'T': "headers", 'C': "headers", 'A': "headers", 'P': "headers",
	'X': "options", 'b': "options", 'B': "options", 'Z': "options", 'f': "options", 'E': "options", 'I': "options",
}

// words splits the arguments of one shell command.
func words(text string) (list []string) {
	for _, word := range shellWord.FindAllString(text, -1) {
		if slices.Contains([]string{"|", ";", "<", ">", "&", "&&", "#"}, word) {
			break
		}
		list = append(list, shellQuoting.ReplaceAllString(word, "$1$2$3"))
	}
	return list
}

// parseCommand returns nil for a line that only talks about a tool.
func parseCommand(line string) *command {
	found := commandStart.FindStringSubmatchIndex(line)
	if found == nil {
		return nil
	}
	name, args := line[found[2]:found[3]], words(line[found[4]:])
	if !slices.ContainsFunc(args, func(word string) bool { return strings.ContainsAny(word, "/$") }) {
		return nil
	}
	c := &command{inLoop: loopStart.MatchString(line[:found[2]]), filter: strings.ToLower(grepFilter.FindString(line))}
	set := settings{}
	var url string
	var err error
	switch name {
	case "hey":
		c.tool = hey
		c.id, url, err = parseHey(args, set)
	case "wrk", "wrk2":
		c.tool = wrk
		c.id, url, err = parseWrk(args, set)
	default:
		c.tool = ab
		c.ab, _, err = parseABPrefix(args)
		c.id, url = c.ab.Identity(), c.ab.URL
		for _, flag := range c.ab.Flags {
			set.add(abSettings[flag.Letter], string(flag.Letter), flag.Value)
		}
	}
	if c.origin, c.id.Target = splitURL(url); strings.Contains(url, "$") {
		c.origin, c.id.Target = "", ""
	}
	c.unusable = err != nil || c.id.Concurrency < 1 || c.id.Requests <= 0 && c.id.Duration <= 0 || !(c.id.Rate >= 0 && c.id.Rate < maxValue)
	if c.unusable {
		// Its flags may be only partly read, so its whole text tells it from others.
		set = settings{"command": {strings.Join(args, " ")}}
	}
	c.traits = set.traits()
	return c
}

// agreesWith reports whether the command line can be that of the run.
func (c *command) agreesWith(r *run) bool {
	// ab's output does not always show the scheme.
	_, host, _ := strings.Cut(r.origin, "://")
	return (host == "" || c.origin == "" || strings.HasSuffix(c.origin, "://"+host)) &&
		(r.path == "" || c.id.Target == "" || r.path == c.id.Target) &&
		(r.id.Concurrency == 0 || r.id.Concurrency == c.id.Concurrency) &&
		(c.tool != ab || c.id.Keepalive || !r.id.Keepalive)
}

func (c *command) applyTo(r *run) {
	r.id, r.path, r.origin = c.id, cmp.Or(r.path, c.id.Target), cmp.Or(r.origin, c.origin)
	r.statesConcurrency, r.traits = true, append(r.traits, c.traits...)
	var given []string
	for _, t := range c.traits {
		if t.value != unset {
			given = append(given, t.name)
		}
	}
	if len(given) > 0 {
		r.note("The command line also sets what a cell's identity does not show: %s.", strings.Join(given, ", "))
	}
}

func (p *runOutput) noteStrayCommand(r *run) {
	switch c := p.unusable; {
	case p.command != nil:
		r.note("The command line above the output does not fit it, and was not used.")
	case c != nil && c.mixed:
		r.note("Several command lines stand above the output, and nothing says which is its own.")
		r.traits = append(r.traits, trait{name: "command", value: strconv.Itoa(p.line), secret: true})
	case c != nil:
		r.note("The command line above the output was not used: it has a variable or an unknown flag, or is one of several.")
		r.traits = append(r.traits, c.traits...)
	}
}

func parseHey(args []string, set settings) (id matrix.Identity, url string, err error) {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	id = matrix.Identity{Matrix: string(hey), Protocol: matrix.HTTP11}
	flags.Int64Var(&id.Requests, "n", 200, "")
	flags.IntVar(&id.Concurrency, "c", 50, "")
	flags.DurationVar(&id.Duration, "z", 0, "")
	perWorker, h2, closes := flags.Float64("q", 0, ""), flags.Bool("h2", false, ""), flags.Bool("disable-keepalive", false, "")
	for name, setting := range map[string]string{
		"m": "method", "d": "body", "D": "body", "H": "headers", "h": "headers", "A": "headers", "T": "headers", "U": "headers",
		"a": "headers", "host": "headers", "t": "timeout", "x": "options", "cpus": "options", "o": "",
	} {
		flags.Func(name, "", func(value string) error { set.add(setting, name, value); return nil })
	}
	for name, setting := range map[string]string{"disable-compression": "headers", "disable-redirects": "options", "more": ""} {
		flags.BoolFunc(name, "", func(value string) error { set.add(setting, name, value); return nil })
	}
	err = flags.Parse(args)
	if id.Keepalive, id.Rate = !*closes, *perWorker*float64(id.Concurrency); id.Duration != 0 {
		id.Requests = 0
	}
	// hey speaks HTTP/2 only over TLS.
	if *h2 && strings.HasPrefix(flags.Arg(0), "https:") {
		id.Protocol = matrix.H2
	}
	return id, flags.Arg(0), err
}

func parseWrk(args []string, set settings) (id matrix.Identity, url string, err error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	connections, duration := flags.StringP("connections", "c", "10", ""), flags.StringP("duration", "d", "10", "")
	rate, headers := flags.StringP("rate", "R", "0", ""), flags.StringArrayP("header", "H", nil, "")
	for name, letter := range map[string]string{"threads": "t", "script": "s", "timeout": "T"} {
		flags.StringP(name, letter, "", "")
	}
	for name, letter := range map[string]string{"latency": "L", "u_latency": "U", "batch_latency": "B"} {
		flags.BoolP(name, letter, false, "")
	}
	err = flags.Parse(args)
	for name, setting := range map[string]string{"script": "script", "timeout": "timeout", "batch_latency": "options"} {
		if flags.Changed(name) {
			set.add(setting, name, flags.Lookup(name).Value.String())
		}
	}
	for _, header := range *headers {
		if !closeHeader.MatchString(header) {
			set.add("headers", "H", header)
		}
	}
	if dash := flags.ArgsLenAtDash(); dash > 0 {
		set.add("script", "--", strings.Join(flags.Args()[dash:], " "))
	}
	scaled := func(text string, units map[string]int64) int64 {
		digits := strings.TrimRight(strings.ToLower(text), "kmsh")
		n, invalid := strconv.ParseUint(digits, 10, 21)
		unit := units[strings.TrimPrefix(strings.ToLower(text), digits)]
		if invalid != nil || unit == 0 {
			err = errors.New("not a number")
		}
		return int64(n) * unit
	}
	metric := map[string]int64{"": 1, "k": 1e3, "m": 1e6}
	id = matrix.Identity{
		Matrix: string(wrk), Protocol: matrix.HTTP11, Keepalive: !slices.ContainsFunc(*headers, closeHeader.MatchString),
		Concurrency: int(scaled(*connections, metric)), Rate: float64(scaled(*rate, metric)),
		Duration: time.Duration(scaled(*duration, map[string]int64{"": 1, "s": 1, "m": 60, "h": 3600})) * time.Second,
	}
	if id.Rate > 0 {
		id.Matrix = wrk2
	}
	return id, flags.Arg(0), err
}
