// Package gen writes the alert rules and inhibitions that follow from the catalogue of checks.
package gen

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"gpu_node_exporter/internal/health"
)

//go:embed findings.tmpl
var source string

// The braces are left to Prometheus's own templates.
var templates = template.Must(template.New("").Delims("[[", "]]").Funcs(template.FuncMap{
	"checksOf": checksOf, "checksOutside": checksOutside, "advice": advice, "inhibitions": inhibitions,
	"alerts": func() []alert { return alerts }, "category": func(c health.Category) health.Category { return c },
}).Parse(source))

// Render writes "rules" or "inhibitions".
func Render(name string) (string, error) {
	var out strings.Builder
	err := templates.ExecuteTemplate(&out, name, health.Catalogue)
	return out.String(), err
}

// alert is for a category whose findings are normal while a node boots.
type alert struct {
	Name, Summary string
	Category      health.Category
}

var alerts = []alert{
	{"GPUNodeDriverFault", "A GPU's or NIC's driver is not working.", health.Driver},
	{"GPUNodeFabricFault", "A GPU has lost NVLinks or the NVSwitch fabric.", health.Fabric},
	{"GPUNodePortFault", "An RDMA port is down, unmanaged or slow.", health.Port},
}

func selector(matches func(health.Check) bool) string {
	var names []string
	for _, check := range health.Catalogue {
		if matches(check) {
			names = append(names, check.Name)
		}
	}
	return strings.Join(names, "|")
}

func checksOf(category health.Category) string {
	return selector(func(c health.Check) bool { return c.Category == category })
}

func checksOutside(category health.Category) string {
	return selector(func(c health.Check) bool { return c.Category != category })
}

// advice gives the lines of a Prometheus template that says what health.Advise does.
// Prometheus parses it for each alert, so it holds only the category's checks.
func advice(category health.Category) (lines []string) {
	for _, check := range health.Catalogue {
		if check.Category != category {
			continue
		}
		for _, remedy := range check.Remedies {
			words := strings.ReplaceAll(remedy.Advice, health.AddressPlaceholder, fmt.Sprintf("{{ or $labels.pci_address %s }}", strconv.Quote(health.AddressPlaceholder)))
			lines = append(lines, fmt.Sprintf(`{{- if eq $remedy "%s %s" }} %s{{ end }}`, check.Name, remedy.Action, words))
		}
	}
	return lines
}

// inhibition is one of Alertmanager's rules.
type inhibition struct{ Cause, Effects string }

func inhibitions() (rules []inhibition) {
	for _, cause := range health.Catalogue {
		effects := selector(func(effect health.Check) bool {
			return slices.ContainsFunc(effect.HiddenBy, func(c health.Cause) bool {
				return c.Scope == health.InAlerts && slices.Contains(c.Checks, cause.Name)
			})
		})
		if effects != "" {
			rules = append(rules, inhibition{cause.Name, effects})
		}
	}
	return rules
}
