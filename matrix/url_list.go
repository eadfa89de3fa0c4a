package matrix

import (
	"cmp"
	"errors"
	"fmt"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
	"benchmatrix/internal/weburl"
)

// urlSize is the bytes that a list takes for each URL, beside its text, while it grows.
const urlSize = 48

// urls takes a list, or text with one URL on each line.
func (v value) urls(base weburl.URL) []string {
	var urls []string
	var list weburl.List
	var firstElement value
	var firstEntry string
	for _, element := range v.list() {
		for entry := range hclsafe.Entries(element.transientText()) {
			text, err := list.Add(entry)
			if errors.Is(err, weburl.ErrTitle) && len(urls) > 0 {
				firstElement.failEntry(firstEntry, 1, err)
				return urls
			}
			if text == "" && err == nil {
				continue
			}
			if len(urls) == 0 {
				firstElement, firstEntry = element, entry
			}
			parsed, parseErr := v.scope.parseURL(v.scope.markWholeURL(text))
			urls = append(urls, base.Join(parsed))
			if err = cmp.Or(err, parseErr); err != nil {
				element.failEntry(entry, len(urls), err)
			}
			if err != nil || !v.scope.keep(urlSize+len(urls[len(urls)-1]), v.at) {
				return urls
			}
		}
	}
	if err := list.Finish(); err != nil {
		firstElement.failEntry(firstEntry, 1, err)
	}
	return urls
}

// failEntry does not quote the entry, which may be a header with a credential.
func (v value) failEntry(entry string, number int, err error) {
	place := fmt.Sprintf("URL number %s of %s", human.Count(number), v.from.name)
	if path, line := v.scope.evaluator.FindEntry(entry); line > 0 {
		place = fmt.Sprintf("The URL on line %d of %s", line, path)
	}
	v.fail("%s is not valid: %v.", place, err)
}
