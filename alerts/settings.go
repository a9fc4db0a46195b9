package alerts

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v2"
)

// DefaultSettings is the text of settings.yml.
//
//go:embed settings.yml
var DefaultSettings string

const settingsVersion = 1

// Settings tune the rules. The chart takes the same keys, and its schema repeats validate.
type Settings struct {
	Version            int                `yaml:"version"`
	DocsURL            string             `yaml:"docs_url"`
	GrafanaURL         string             `yaml:"grafana_url"`
	Selector           string             `yaml:"selector"`
	DisabledAlerts     []string           `yaml:"disabled_alerts"`
	ExtraLabels        map[string]string  `yaml:"extra_labels"`
	PeerLabels         []string           `yaml:"peer_labels"`
	PodJobLabels       []string           `yaml:"pod_job_labels"`
	PodJobPatterns     []string           `yaml:"pod_job_patterns"`
	ServingJobPatterns []string           `yaml:"serving_job_patterns"`
	Thresholds         map[string]float64 `yaml:"thresholds"`
}

// ParseSettings lays a site's YAML over the defaults. A key with no value keeps its default, as in Helm.
func ParseSettings(content []byte) (Settings, error) {
	var s Settings
	if err := yaml.UnmarshalStrict([]byte(DefaultSettings), &s); err != nil {
		return s, err
	}
	given, err := decode(content)
	if err != nil {
		return s, err
	}
	known := slices.Sorted(maps.Keys(s.Thresholds))
	if err := yaml.Unmarshal(given, &s); err != nil {
		return s, err
	}
	return s, s.validate(known)
}

// decode checks keys and types while line numbers are known, and returns the document without its empty values.
func decode(content []byte) ([]byte, error) {
	var head struct{ Version *int }
	if yaml.Unmarshal(content, &head) == nil && head.Version != nil && *head.Version != settingsVersion {
		return nil, fmt.Errorf("it has version %d, and this release reads version %d", *head.Version, settingsVersion)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	decoder.SetStrict(true)
	if err := decoder.Decode(new(Settings)); err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New(inPlainWords(err))
	}
	var document yaml.MapSlice
	if decoder.Decode(&document) == nil && len(document) > 0 {
		return nil, errors.New("it holds more than one YAML document")
	}
	if err := yaml.Unmarshal(content, &document); err != nil {
		return nil, err
	}
	return yaml.Marshal(withoutNulls(document))
}

func inPlainWords(yamlError error) string {
	return strings.NewReplacer("yaml: unmarshal errors:\n  ", "", "\n  ", "; ", " not found in type alerts.Settings", " is unknown",
		"cannot start any token", "YAML does not allow there, such as a tab or a backquote").Replace(yamlError.Error())
}

func withoutNulls(document yaml.MapSlice) (kept yaml.MapSlice) {
	for _, item := range document {
		if inner, ok := item.Value.(yaml.MapSlice); ok {
			item.Value = withoutNulls(inner)
		}
		if item.Value != nil {
			kept = append(kept, item)
		}
	}
	return kept
}

const (
	labelName   = `[a-zA-Z][a-zA-Z0-9_]*`
	quotedValue = `"([^"\\\n]|\\[\\"])*"`
	matcher     = ` *` + labelName + ` *(=|!=|=~|!~) *` + quotedValue + ` *`
	urlPath     = `[-A-Za-z0-9._~:/@!$&()*+,;=%\[\]]+`
)

// ownLabels are those that the rules set, or that tell one alert or part from another.
var ownLabels = []string{"alertname", "severity", "action", "check", "cause", "instance", "job", "device", "pci_address", "workload"}

func (s Settings) validate(thresholds []string) error {
	var problems []string
	refuse := func(key, value, why string) { problems = append(problems, fmt.Sprintf("%s: %q %s", key, value, why)) }
	match := func(key, pattern, why string, values ...string) {
		for _, value := range values {
			if !regexp.MustCompile("^(" + pattern + ")$").MatchString(value) {
				refuse(key, value, why)
			}
		}
	}
	compile := func(key string, groups int, patterns []string) {
		for _, pattern := range patterns {
			if compiled, err := regexp.Compile(pattern); err != nil {
				refuse(key, pattern, "is not a regular expression: "+err.Error())
			} else if compiled.NumSubexp() < groups {
				refuse(key, pattern, "has no group for the job's name")
			}
		}
	}

	match("docs_url", "docs|https?://"+urlPath, "is not an http or https address without a query", s.DocsURL)
	match("grafana_url", "https?://"+urlPath, "is not an http or https address without a query", s.GrafanaURL)
	match("selector", "("+matcher+"(,"+matcher+")*)?", `is not a list of matchers such as job="gpu", pool!="lab"`, s.Selector)
	for _, quoted := range regexp.MustCompile(`~ *(`+quotedValue+`)`).FindAllStringSubmatch(s.Selector, -1) {
		pattern, _ := strconv.Unquote(quoted[1])
		compile("selector", 0, []string{pattern})
	}
	match("peer_labels", labelName, "is not a label name", s.PeerLabels...)
	match("pod_job_labels", `label_\w+`, "is not a label of kube_pod_labels, such as label_job_name", s.PodJobLabels...)
	compile("pod_job_patterns", 1, s.PodJobPatterns)
	compile("serving_job_patterns", 0, s.ServingJobPatterns)
	for _, name := range slices.Sorted(maps.Keys(s.ExtraLabels)) {
		match("extra_labels", labelName, "is not a label name", name)
		if slices.Contains(ownLabels, name) {
			refuse("extra_labels", name, "is one of the alerts' own labels")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Thresholds)) {
		switch value := s.Thresholds[name]; {
		case !slices.Contains(thresholds, name):
			refuse("thresholds", name, "is unknown")
		case value < 0 || math.IsNaN(value) || math.IsInf(value, 0):
			refuse("thresholds", name, "must be a number of 0 or more")
		case strings.HasSuffix(name, "_ratio") && value > 1:
			refuse("thresholds", name, "must be a ratio from 0 to 1")
		case strings.HasSuffix(name, "_minutes") && (value != math.Trunc(value) || value > 10000):
			refuse("thresholds", name, "must be a whole number up to 10000")
		}
	}
	if len(problems) > 0 {
		return errors.New(strings.Join(problems, "; "))
	}
	return nil
}
