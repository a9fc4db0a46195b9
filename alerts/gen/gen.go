// Package gen writes the parts of the rule templates and of the inhibitions that follow from the catalogue of checks.
package gen

import (
	"fmt"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
)

// Checks defines each category's selector for findings.rules.tmpl. Helm cannot read the catalogue.
func Checks() string {
	var out strings.Builder
	out.WriteString("[[/* make generate writes this file from the catalogue of checks. */]]\n")
	define := func(name, text string) {
		fmt.Fprintf(&out, "\n[[define %q -]]\n            %s\n[[- end]]\n", name, text)
	}
	for _, category := range health.Categories {
		if category == health.Hardware {
			define("checks outside hardware", selector(func(c *health.Check) bool { return c.Category != category }))
		} else {
			define(string(category)+" checks", selector(func(c *health.Check) bool { return c.Category == category }))
		}
	}
	return out.String()
}

func selector(matches func(*health.Check) bool) string {
	var names []string
	for _, check := range checks.All {
		if matches(check) {
			names = append(names, check.Name)
		}
	}
	return strings.Join(names, "|")
}

// Inhibitions gives Alertmanager two rules for each cause, since a site may make it a warning, which must not inhibit a critical effect.
func Inhibitions() string {
	var out strings.Builder
	for _, cause := range checks.All {
		effects := selector(func(effect *health.Check) bool {
			return slices.ContainsFunc(effect.HiddenBy, func(c health.Cause) bool {
				return c.Scope == health.InAlerts && c.Includes(cause.Name)
			})
		})
		if effects != "" {
			fmt.Fprintf(&out, `  - source_matchers: [check=%[1]q, severity="critical"]
    target_matchers: [check=~%[2]q]
    equal: [cluster, instance]
  - source_matchers: [check=%[1]q]
    target_matchers: [check=~%[2]q, severity!="critical"]
    equal: [cluster, instance]
`, cause.Name, effects)
		}
	}
	return out.String()
}
