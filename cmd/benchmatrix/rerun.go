package main

import (
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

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

// secretWord stands for a secret: the shell fills it in, or stops and names what is missing.
func secretWord(name string) string {
	return `"${` + strings.ToUpper(notInShellNames.ReplaceAllString(name, "_")) + `:?}"`
}

// programWord is the program's path, unless PATH leads there.
func programWord() string {
	self, err := os.Executable()
	if onPath, _ := exec.LookPath("benchmatrix"); err != nil || onPath != "" && resolved(onPath) == resolved(self) {
		return "benchmatrix"
	}
	return shellWord(self)
}

// rerunCommand measures one cell of the whole plan again, or for nil all that
// this run did. Its paths are absolute, as the reader of a mail is elsewhere.
func (f *runFlags) rerunCommand(whole *matrix.Plan, cell *matrix.Identity) string {
	words := append(variablesFromEnvironment(whole), programWord(), "run", shellWord(absolute(whole.File)))
	for _, file := range f.file.options.VarFiles {
		words = append(words, "--var-file", shellWord(absolute(file)))
	}
	for _, assignment := range f.file.options.Vars {
		name, value, _ := strings.Cut(assignment, "=")
		words = append(words, "--var", shellWord(name+"=")+variableWord(whole, strings.TrimSpace(name), value))
	}
	if base := f.file.options.BaseURL; base != "" {
		word := shellWord(base)
		if u, err := url.Parse(base); err != nil || u.User != nil || u.RawQuery != "" || whole.Redact(base) != base {
			word = secretWord("base_url")
		}
		words = append(words, "--base-url", word)
	}
	if f.options.Lock != "" {
		words = append(words, "--lock", shellWord(absolute(f.options.Lock)))
	}
	words = append(words, fleetWords(&f.options)...)
	only := f.file.only
	if cell != nil {
		only = filtersOf(whole, cell)
	}
	for _, filter := range only {
		words = append(words, "--only", shellWord(filter))
	}
	return strings.Join(words, " ")
}

// filtersOf has at least one filter, so that a rerun never counts as a whole run.
func filtersOf(whole *matrix.Plan, cell *matrix.Identity) (only []string) {
	rows := plannedCells(whole).Rows
	for _, column := range matrix.IdentityColumns(whole.Axes) {
		value := column.Text(&matrix.Row{Identity: *cell})
		if slices.ContainsFunc(rows, func(row matrix.Row) bool { return column.Text(&row) != value }) {
			only = append(only, column.Name+"="+value)
		}
	}
	if len(only) == 0 {
		return []string{"target=" + cell.Target}
	}
	return only
}

// variablesFromEnvironment repeats those of cron, which a terminal does not have.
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

func variableWord(plan *matrix.Plan, name, value string) string {
	// A secret may be too short for Redact to know, but the plan's own listing hides it.
	for declared, shown := range plan.Variables {
		if strings.EqualFold(declared, name) && strings.Contains(shown, "(sensitive)") {
			return secretWord(name)
		}
	}
	if plan.Redact(value) != value {
		return secretWord(name)
	}
	return shellWord(value)
}
