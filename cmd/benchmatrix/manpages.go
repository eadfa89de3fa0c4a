//go:build manpages

package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"benchmatrix/internal/version"
)

// With this tag the program only writes its man pages into the folder that it
// is given. That keeps the generator's libraries out of the released binary.
func init() {
	root := newRoot(&console{stdout: io.Discard, stderr: io.Discard})
	root.CompletionOptions.DisableDefaultCmd = true
	escapeMarkdown(root)
	header := &doc.GenManHeader{Section: "1", Source: "benchmatrix " + version.String(), Manual: "benchmatrix manual"}
	if err := doc.GenManTree(root, header, os.Args[len(os.Args)-1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

var markdownMarks = regexp.MustCompile(`[<>*_]`)

// escapeMarkdown keeps help as it is written: the generator reads it as
// Markdown, and would drop "<file stem>" as a tag.
func escapeMarkdown(command *cobra.Command) {
	escape := func(text string) string { return markdownMarks.ReplaceAllString(text, `\$0`) }
	command.Long = escape(command.Long)
	command.Example = strings.ReplaceAll(strings.TrimSpace(command.Example), "\n  ", "\n")
	command.Flags().VisitAll(func(flag *pflag.Flag) { flag.Usage = escape(flag.Usage) })
	for _, child := range command.Commands() {
		escapeMarkdown(child)
	}
}
