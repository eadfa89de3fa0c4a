package starter

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/url"
	"path/filepath"
	"strings"
)

const formBoundary = "benchmatrix-form-boundary"

// fileText reads a file when the matrix file is loaded, so its content stays out of that.
func (c *curlCommand) fileText(f curlFlag, path, format string) text {
	if path == "-" || path == "." || path == "" {
		c.err = fmt.Errorf("curl's %s reads standard input. Put that in a file, and name the file", f.typed)
	}
	c.needFile(f.typed, path)
	return expression(fmt.Sprintf(format, "file("+quote(path)+")"))
}

// data joins the values of -d and its relatives.
func (c *curlCommand) data(flags curlFlags) text {
	var parts []text
	for i, f := range flags {
		if i > 0 && f.name != "json" {
			parts = append(parts, literal("&"))
		}
		switch path, isFile := strings.CutPrefix(f.value, "@"); {
		case f.name == "url-query" && strings.HasPrefix(f.value, "+"):
			parts = append(parts, literal(f.value[1:]))
		case f.name == "data-urlencode" || f.name == "url-query":
			parts = append(parts, c.encoded(f))
		case !isFile || f.name == "data-raw":
			parts = append(parts, literal(f.value))
		case f.name == "data" || f.name == "data-ascii":
			parts = append(parts, c.fileText(f, path, `replace(replace(%s, "\r", ""), "\n", "")`))
		default:
			parts = append(parts, c.fileText(f, path, asIs))
		}
	}
	return join(parts...)
}

// encoded reads CONTENT, [NAME]=CONTENT or [NAME]@FILE.
func (c *curlCommand) encoded(f curlFlag) text {
	name, content, hasName := strings.Cut(f.value, "=")
	value := literal(url.QueryEscape(content))
	if !hasName {
		if name, content, hasName = strings.Cut(f.value, "@"); !hasName {
			return literal(url.QueryEscape(f.value))
		}
		value = c.fileText(f, content, asForm)
	}
	if name == "" {
		return value
	}
	return join(literal(name+"="), value)
}

var escapeFormName = strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A").Replace

// form writes the multipart body of -F: NAME=VALUE, NAME=@FILE or NAME=<FILE, then any ;type= and ;filename=.
func (c *curlCommand) form(flags curlFlags) text {
	var parts []text
	for _, f := range flags {
		name, value, hasName := strings.Cut(f.value, "=")
		if !hasName {
			c.err = fmt.Errorf("curl's %s needs NAME=VALUE", f.typed)
		}
		content, options := literal(value), map[string]string{}
		if f.name == "form" {
			words := strings.Split(value, ";")
			for _, option := range words[1:] {
				key, setting, _ := strings.Cut(strings.TrimSpace(option), "=")
				if options[key] = strings.Trim(setting, `"`); key != "type" && key != "filename" {
					c.err = errors.New("after a ; in curl's -F, only type= and filename= can be carried over. For text with a ;, use --form-string")
				}
			}
			if content = literal(strings.Trim(words[0], `"`)); strings.IndexAny(value, "@<") == 0 {
				path := strings.Trim(words[0][1:], `"`)
				if content = c.fileText(f, path, asIs); value[0] == '@' {
					byExtension, _, _ := strings.Cut(mime.TypeByExtension(filepath.Ext(path)), ";")
					options["filename"], options["type"] = cmp.Or(options["filename"], filepath.Base(path)), cmp.Or(options["type"], byExtension, "application/octet-stream")
				}
			}
		}
		head := "--" + formBoundary + "\r\nContent-Disposition: form-data; name=\"" + escapeFormName(name) + `"`
		if options["filename"] != "" {
			head += `; filename="` + escapeFormName(options["filename"]) + `"`
		}
		if options["type"] != "" {
			head += "\r\nContent-Type: " + options["type"]
		}
		parts = append(parts, literal(head+"\r\n\r\n"), content, literal("\r\n"))
	}
	return join(append(parts, literal("--"+formBoundary+"--\r\n"))...)
}
