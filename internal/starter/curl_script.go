package starter

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"benchmatrix/internal/lazy"
)

const copyAsCurl = `In the browser, choose "Copy as cURL" for bash or POSIX`

var (
	forWindows = lazy.Regexp("(?im)^\\s*curl(\\.exe)?\\s+(--url\\s+)?(\\^\"|[^'\n]*\\s[\\^`] *$)")
	prompt     = lazy.Regexp(`^(\s*)\$ `)
	// A backslash escapes any character outside quotes, and only a few within double quotes.
	bareEscape   = lazy.Regexp(`(?s)\\(.)`)
	quotedEscape = lazy.Regexp("\\\\([$`\"\\\\])")
)

func fromCurlScript(script string) (file []byte, notices []string, err error) {
	words, err := shellWords(script)
	if err != nil {
		return nil, nil, err
	}
	return FromCurl(words[1:])
}

// shellWords returns the words of a script's one command. It runs and expands nothing, and its errors quote nothing.
func shellWords(script string) (words []string, err error) {
	if forWindows().MatchString(script) {
		return nil, errors.New("the command is quoted for Windows' cmd or PowerShell. " + copyAsCurl)
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(prompt().ReplaceAllString(script, "$1")), "")
	if problem, ok := errors.AsType[syntax.ParseError](err); ok {
		return nil, fmt.Errorf("line %d is not valid in bash. A quote may be missing", problem.Pos.Line())
	} else if err != nil || len(file.Stmts) == 0 {
		return nil, errors.New("it holds no command that is valid in bash")
	}
	if len(file.Stmts) > 1 {
		return nil, fmt.Errorf(`a second command starts on line %d. Quote a URL with &, and end a line that goes on with \. For several requests, give init a HAR file`, file.Stmts[1].Pos().Line())
	}
	command := file.Stmts[0].Cmd
	// What reads curl's output, such as jq, does not change the request.
	for pipe, ok := command.(*syntax.BinaryCmd); ok && pipe.Op == syntax.Pipe; pipe, ok = command.(*syntax.BinaryCmd) {
		command = pipe.X.Cmd
	}
	call, ok := command.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return nil, errors.New("it holds more than one plain curl command")
	}
	for _, arg := range call.Args {
		word, ok := unquoteWord(arg.Parts, bareEscape())
		if !ok {
			return nil, fmt.Errorf("line %d has a $ or ` for the shell to expand, and init runs no shell. Write the value there, or put the command after \"init --\"", arg.Pos().Line())
		}
		words = append(words, word)
	}
	return words, nil
}

func unquoteWord(parts []syntax.WordPart, escape *regexp.Regexp) (word string, ok bool) {
	var plain strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			word, ok = escape.ReplaceAllString(part.Value, "$1"), true
		case *syntax.SglQuoted:
			if word, ok = part.Value, true; part.Dollar {
				word, _, _ = expand.Format(&expand.Config{}, part.Value, nil) // With no arguments, it only undoes escapes.
			}
		case *syntax.DblQuoted:
			word, ok = unquoteWord(part.Parts, quotedEscape())
		default:
			ok = false
		}
		if !ok {
			return "", false
		}
		plain.WriteString(word)
	}
	return plain.String(), true
}
