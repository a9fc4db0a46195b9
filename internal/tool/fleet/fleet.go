// Package fleet joins the answers of many nodes: what is broken now, what broke lately, and which nodes differ from the others.
package fleet

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"gpu_node_exporter/internal/client/nodes"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/sys/text"
)

// version is that of each command's JSON.
const version = 1

// Answer is what one node gave, with all its text safe to print, or why it gave nothing.
type Answer[T any] struct {
	Target string
	Value  T
	Err    error
}

// Problem says why a node is missing from a result, wholly or in part.
type Problem struct {
	Target string `json:"target"`
	Error  string `json:"error"`
}

// Names holds by target the names that text shows.
type Names map[string]string

func (n Names) of(target string) string { return cmp.Or(n[target], target) }

func (n Names) all(targets []string) (names []string) {
	for _, target := range targets {
		names = append(names, n.of(target))
	}
	return names
}

func (n Names) list(targets []string) string { return nodes.Abbreviate(n.all(targets)) }

// writeProblems lists the nodes with the same problem together.
func (n Names) writeProblems(out io.Writer, palette color.Palette, problems []Problem) {
	targets := targetsByError(problems)
	for _, problem := range byCount(targets) {
		fmt.Fprintf(out, "\n%s %s: %s\n  nodes:  %s\n", palette.Paint(color.OfStatus(model.StatusUnknown), "UNKNOWN"),
			text.Count(len(targets[problem]), "node"), problem, n.list(targets[problem]))
	}
}

func targetsByError(problems []Problem) map[string][]string {
	targets := map[string][]string{}
	for _, p := range problems {
		targets[p.Error] = append(targets[p.Error], p.Target)
	}
	return targets
}

// byCount returns the keys, with that of the longest list first.
func byCount[T any](lists map[string][]T) []string {
	return slices.SortedFunc(maps.Keys(lists), func(a, b string) int { return cmp.Or(len(lists[b])-len(lists[a]), cmp.Compare(a, b)) })
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04") }
