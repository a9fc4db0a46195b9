package report

import (
	"fmt"
	"slices"
	"strings"
)

// maxNames is how many a sentence lists: all the GPUs of the largest node.
const maxNames = 16

// listNames gives "GPUs 1 and 2" or "GPU 1, GPU 2 and port mlx5_0/1".
func listNames(all []string) string {
	var names []string
	for _, name := range all {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	plural := ""
	for _, noun := range []string{"GPU", "port"} {
		if !slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, noun+" ") }) {
			plural = noun + "s "
			for i, name := range names {
				names[i] = strings.TrimPrefix(name, noun+" ")
			}
		}
	}
	if len(names) > maxNames {
		names = append(names[:maxNames], fmt.Sprint(len(names)-maxNames, " more"))
	}
	return plural + strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}

func (r *Run) listGPUs(names []string) string {
	if len(names) > 2 && len(names) == len(r.GPUs) {
		return fmt.Sprintf("all %d GPUs", len(names))
	}
	return listNames(names)
}

func inBrackets(s string) string {
	if s == "" {
		return ""
	}
	return " (" + s + ")"
}
