// Package alerts renders the Prometheus rules from templates/ and a site's settings.
//
// The Helm chart runs the same templates, so they may use only the functions that Helm has too.
package alerts

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/template"

	sprig "github.com/go-task/slim-sprig/v3"
	yamlv2 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v3"
)

//go:embed templates/*.tmpl
var sources embed.FS

// document is YAML as Helm's templates see it.
type document = map[string]any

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
	settings, err := convert[document](s)
	if err != nil {
		return nil, err
	}
	documents, err := expand(settings)
	if err != nil {
		return nil, err
	}
	if err := applySettings(settings, documents); err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for source, d := range documents {
		// The type puts the keys in their usual order.
		file, err := convert[ruleFile](d)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		content, err := yamlv2.Marshal(file)
		if err != nil {
			return nil, err
		}
		name := strings.TrimSuffix(source, ".tmpl") + ".yml"
		files[name] = fmt.Appendf(nil, "# gpu_node_exporter rules writes this file. Its source, with comments, is alerts/templates/%s.\n%s", source, content)
	}
	return files, nil
}

// expand returns the output of each rule template by the template's name.
func expand(settings document) (map[string]document, error) {
	// The braces are left to Prometheus's own templates.
	templates, err := template.New("").Delims("[[", "]]").Option("missingkey=error").Funcs(sprig.TxtFuncMap()).
		ParseFS(sources, "templates/_*.tmpl", "templates/*.rules.tmpl")
	if err != nil {
		return nil, err
	}
	documents := map[string]document{}
	for _, t := range templates.Templates() {
		if !strings.HasSuffix(t.Name(), ".rules.tmpl") {
			continue
		}
		var text bytes.Buffer
		if err := t.Execute(&text, settings); err != nil {
			return nil, err
		}
		var d document
		if err := yaml.Unmarshal(text.Bytes(), &d); err != nil {
			return nil, fmt.Errorf("%s: %w", t.Name(), err)
		}
		documents[t.Name()] = d
	}
	return documents, nil
}

func applySettings(settings document, files map[string]document) error {
	t, err := template.New("apply-settings.tmpl").Funcs(sprig.TxtFuncMap()).ParseFS(sources, "templates/apply-settings.tmpl")
	if err != nil {
		return err
	}
	err = t.Execute(io.Discard, document{"settings": settings, "files": files})
	// The template's own message is for users, and its position is not.
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// convert changes a value's type by way of YAML, and refuses a key that the new type lacks.
func convert[To, From document | Settings | ruleFile](from From) (to To, err error) {
	content, err := yamlv2.Marshal(from)
	if err != nil {
		return to, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	err = decoder.Decode(&to)
	return to, err
}
