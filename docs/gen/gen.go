// Package gen writes the parts of the manual that follow from the catalogue of checks and from the alert rules.
package gen

import (
	_ "embed"
	"slices"
	"strings"
	"text/template"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
)

//go:embed manual.tmpl
var source string

var templates = template.Must(template.New("").Funcs(template.FuncMap{"code": code, "needing": needing}).Parse(source))

// Render writes "runbook" or "privileges".
func Render(name string) (string, error) {
	var out strings.Builder
	err := templates.ExecuteTemplate(&out, name, checks.All)
	return out.String(), err
}

func code(names []string) string { return "`" + strings.Join(names, "`, `") + "`" }

func needing(need health.Need) (names []string) {
	for _, check := range checks.All {
		if slices.Contains(check.Needs, need) {
			names = append(names, check.Name)
		}
	}
	return names
}
