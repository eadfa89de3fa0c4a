package compare

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"benchmatrix/matrix"
)

// Difference is a fact about the setting that is not the same in two runs.
// Old or New is empty where that run does not have it.
type Difference struct{ What, Old, New string }

// Fields of run.json that say nothing about the setting, or differ in every run.
var incidental = []string{"format_version", "label", "started", "finished", "only", "file", "warnings"}

var factNames = map[string]string{
	"file_sha256": "matrix file's hash", "variables": "variable", "limits": "limit",
	"kernel_settings": "kernel setting", "servers": "server", "tool_version": "tool version", "git_commit": "git commit",
	"server_files": "hash of the server file", "server_limits": "server limit", "workers": "worker",
}

// Differences lists what differs between two runs besides their figures. It goes
// by the JSON of RunInfo, so a field that is added there is compared too. In a
// list, items are matched by their "origin" or "name".
func Differences(before, after *matrix.RunInfo) []Difference {
	if before == nil || after == nil {
		return nil
	}
	old, now := jsonTree(before), jsonTree(after)
	// An import has no matrix file, and knows next to nothing of its setting.
	bothMeasured := before.FileSHA256 != "" == (after.FileSHA256 != "")
	var differences []Difference
	for _, field := range keysOf(old, now) {
		if slices.Contains(incidental, field) || !bothMeasured && (old[field] == nil || now[field] == nil) {
			continue
		}
		name := cmp.Or(factNames[field], strings.ReplaceAll(field, "_", " "))
		oldFacts, newFacts := facts{}, facts{}
		several := length(old[field]) > 1 || length(now[field]) > 1
		oldFacts.add(name, old[field], several)
		newFacts.add(name, now[field], several)
		for _, what := range keysOf(oldFacts, newFacts) {
			if was, is := oldFacts.text(what), newFacts.text(what); was != is {
				differences = append(differences, Difference{what, was, is})
			}
		}
	}
	return differences
}

func jsonTree(info *matrix.RunInfo) (tree map[string]any) {
	text, _ := json.Marshal(info) // It is saved this way in every run.
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&tree)
	return tree
}

func length(node any) int {
	list, _ := node.([]any)
	return len(list)
}

// facts maps the name of each to its values.
type facts map[string][]string

func (f facts) add(name string, node any, nameItems bool) {
	switch node := node.(type) {
	case nil:
	case map[string]any:
		for key, child := range node {
			if key != "built_in" {
				f.add(name+" "+key, child, true)
			}
		}
	case []any:
		for _, item := range node {
			itemName := name
			if fields, ok := item.(map[string]any); ok && nameItems {
				origin, _ := fields["origin"].(string)
				own, _ := fields["name"].(string)
				itemName = strings.TrimSpace(name + " " + cmp.Or(origin, own))
			}
			f.add(itemName, item, true)
		}
	default:
		f[name] = append(f[name], fmt.Sprint(node))
	}
}

func (f facts) text(name string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(f[name]))), ", ")
}

func keysOf[V any](a, b map[string]V) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}
