package main

import (
	"fmt"
	"net/url"
	"os"
	osexec "os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"benchmatrix/exec"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

var (
	plainWord       = regexp.MustCompile(`^[\w@%+=:,./-]+$`)
	notInShellNames = regexp.MustCompile(`\W`)
)

// shellWord quotes text for a POSIX shell.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// secretWord is a shell variable in place of a secret. The shell stops if it is not set.
func secretWord(name string) string {
	return `"${` + strings.ToUpper(notInShellNames.ReplaceAllString(name, "_")) + `:?}"`
}

// programWord is the program's path, unless PATH leads there.
func programWord() string {
	self, err := os.Executable()
	if onPath, _ := osexec.LookPath("benchmatrix"); err != nil || onPath != "" && store.RealPath(onPath) == store.RealPath(self) {
		return "benchmatrix"
	}
	return shellWord(self)
}

// rerunCommand returns the shell command that measures one cell of the unfiltered plan
// again, or for nil all that this run did. Its paths are absolute, so that it works from
// any folder.
func (f *runFlags) rerunCommand(plan *matrix.Plan, cell *matrix.Identity) string {
	words := append(variablesFromEnvironment(plan), programWord(), "run", shellWord(absolute(plan.File)))
	for _, file := range f.file.options.VarFiles {
		words = append(words, "--var-file", shellWord(absolute(file)))
	}
	for _, assignment := range f.file.options.Vars {
		name, value, _ := strings.Cut(assignment, "=")
		words = append(words, "--var", shellWord(name+"=")+variableWord(plan, strings.TrimSpace(name), value))
	}
	if base := f.file.options.BaseURL; base != "" {
		words = append(words, "--base-url", urlWord(plan, "base_url", base))
	}
	for _, old := range f.file.against {
		word := shellWord(old)
		if name, value, isVariable := strings.Cut(old, "="); strings.Contains(name, "://") {
			word = urlWord(plan, "against", old)
		} else if isVariable {
			word = shellWord(name+"=") + variableWord(plan, strings.TrimSpace(name), value)
		}
		words = append(words, "--against", word)
	}
	if f.options.Budget > 0 {
		words = append(words, "--budget", f.options.Budget.String())
	}
	if plan.Against != nil && *f.diff.ThresholdPct != exec.DefaultThresholdPct {
		words = append(words, "--threshold", fmt.Sprint(*f.diff.ThresholdPct))
	}
	if f.options.Lock != "" {
		words = append(words, "--lock", shellWord(absolute(f.options.Lock)))
	}
	words = append(words, fleetWords(&f.options)...)
	only := f.file.only
	if cell != nil {
		only = filtersOf(plan, cell)
	}
	for _, filter := range only {
		words = append(words, "--only", shellWord(filter))
	}
	return strings.Join(words, " ")
}

// urlWord quotes a URL, unless it may hold a secret.
func urlWord(plan *matrix.Plan, name, text string) string {
	if u, err := url.Parse(text); err != nil || u.User != nil || u.RawQuery != "" || plan.RedactInput(text) != text {
		return secretWord(name)
	}
	return shellWord(text)
}

// filtersOf returns the filters that select a cell. There is at least one, so that a rerun
// never counts as a whole run.
func filtersOf(plan *matrix.Plan, cell *matrix.Identity) (only []string) {
	for _, column := range matrix.IdentityColumns(plan.Axes) {
		value := column.Text(&matrix.Row{Identity: *cell})
		differs := func(c matrix.Cell) bool { return column.Text(&matrix.Row{Identity: c.ID}) != value }
		// A comparison needs both of its sides.
		isSide := plan.Against != nil && column.Name == "axis."+matrix.SideAxis
		if !isSide && slices.ContainsFunc(plan.Matrices, func(m matrix.Matrix) bool { return slices.ContainsFunc(m.Cells, differs) }) {
			only = append(only, column.Name+"="+value)
		}
	}
	if len(only) == 0 {
		return []string{"target=" + cell.Target}
	}
	return only
}

// variablesFromEnvironment repeats the variables that cron's environment set.
func variablesFromEnvironment(plan *matrix.Plan) (words []string) {
	for _, pair := range slices.Sorted(slices.Values(os.Environ())) {
		key, value, _ := strings.Cut(pair, "=")
		for name := range plan.Variables {
			if strings.EqualFold(key, matrix.VariablePrefix+name) {
				words = append(words, shellWord(key+"=")+variableWord(plan, name, value))
			}
		}
	}
	if len(words) == 0 {
		return nil
	}
	return append([]string{"env"}, words...)
}

// variableWord is a variable's value for a shell, unless it is or holds a secret.
func variableWord(plan *matrix.Plan, name, value string) string {
	isSecret := slices.ContainsFunc(plan.SecretVariables, func(secret string) bool { return strings.EqualFold(secret, name) })
	if isSecret || plan.RedactInput(value) != value {
		return secretWord(name)
	}
	return shellWord(value)
}

// fleetWords repeats the flags of addFleet for a shell, without the hub's password.
func fleetWords(options *exec.Options) []string {
	if options.Hub == "" {
		return nil
	}
	words := []string{"--hub", shellWord(options.Hub)}
	if strings.Contains(options.Hub, "@") {
		words[1] = secretWord(hubVariable)
	}
	if options.Workers > 0 {
		words = append(words, "--workers", strconv.Itoa(options.Workers))
	}
	for _, path := range options.Credentials {
		words = append(words, "--credentials", shellWord(absolute(path)))
	}
	return words
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}
