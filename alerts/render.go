// Package alerts renders the Prometheus rules from templates/ and a site's settings.
//
// The chart's prometheusrule.yaml does the same with the same templates, so they may use only functions that Helm has too.
package alerts

import (
	"bytes"
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v2"
)

//go:embed templates/*.tmpl
var sources embed.FS

var helmFunctions = template.FuncMap{
	"join": func(separator string, list []string) string { return strings.Join(list, separator) },
	"has":  func(item string, list []string) bool { return slices.Contains(list, item) },
	"reverse": func(list []string) []string {
		list = slices.Clone(list)
		slices.Reverse(list)
		return list
	},
}

type ruleFile struct {
	Groups []group `yaml:"groups"`
}

type group struct {
	Name     string `yaml:"name"`
	Interval string `yaml:"interval"`
	Rules    []rule `yaml:"rules"`
}

type rule struct {
	Alert         string            `yaml:"alert,omitempty"`
	Record        string            `yaml:"record,omitempty"`
	Expr          string            `yaml:"expr"`
	For           string            `yaml:"for,omitempty"`
	KeepFiringFor string            `yaml:"keep_firing_for,omitempty"`
	Labels        map[string]string `yaml:"labels,omitempty"`
	Annotations   map[string]string `yaml:"annotations,omitempty"`
}

// Render returns each rule file by its name.
func Render(s Settings) (map[string][]byte, error) {
	// The braces are left to Prometheus's own templates.
	templates, err := template.New("").Delims("[[", "]]").Option("missingkey=error").Funcs(helmFunctions).ParseFS(sources, "templates/*.tmpl")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	var alerts []string
	for _, t := range templates.Templates() {
		stem, ok := strings.CutSuffix(t.Name(), ".rules.tmpl")
		if !ok {
			continue
		}
		file, err := expand(t, s)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.Name(), err)
		}
		alerts = append(alerts, file.alerts()...)
		content, err := yaml.Marshal(file.tuned(s))
		if err != nil {
			return nil, err
		}
		files[stem+".rules.yml"] = fmt.Appendf(nil, "# gpu_node_exporter rules writes this file. Its source, with comments, is alerts/templates/%s.\n%s", t.Name(), content)
	}
	for _, name := range s.DisabledAlerts {
		if !slices.Contains(alerts, name) {
			return nil, fmt.Errorf("disabled_alerts: %q is no alert", name)
		}
	}
	return files, nil
}

func expand(t *template.Template, s Settings) (file ruleFile, err error) {
	var text bytes.Buffer
	if err := t.Execute(&text, s); err != nil {
		return file, err
	}
	err = yaml.UnmarshalStrict(text.Bytes(), &file)
	return file, err
}

func (f ruleFile) alerts() (names []string) {
	for _, g := range f.Groups {
		for _, r := range g.Rules {
			if r.Alert != "" {
				names = append(names, r.Alert)
			}
		}
	}
	return names
}

// tuned applies the settings that hold for every rule alike, so that no template can forget one.
func (f ruleFile) tuned(s Settings) (tuned ruleFile) {
	for _, g := range f.Groups {
		g.Rules = slices.DeleteFunc(g.Rules, func(r rule) bool { return slices.Contains(s.DisabledAlerts, r.Alert) })
		for i, r := range g.Rules {
			g.Rules[i].Expr = withSelector(r.Expr, s.Selector)
			for name, value := range s.ExtraLabels {
				if r.Alert != "" {
					// Prometheus takes a label's value for a template.
					r.Labels[name] = strings.ReplaceAll(value, "{{", `{{ "{{" }}`)
				}
			}
		}
		if len(g.Rules) > 0 {
			tuned.Groups = append(tuned.Groups, g)
		}
	}
	return tuned
}

// withSelector narrows each of the exporter's own series. Recorded ones follow from those.
func withSelector(expr, selector string) string {
	if selector == "" {
		return expr
	}
	selector = strings.ReplaceAll(selector, "$", "$$")
	expr = regexp.MustCompile(`((?:^|[\s(])gpunode_\w+)\{`).ReplaceAllString(expr, "${1}{"+selector+", ")
	return regexp.MustCompile(`((?:^|[\s(])gpunode_\w+)([^\w{]|$)`).ReplaceAllString(expr, "${1}{"+selector+"}${2}")
}
