package harness

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Scrape is a parsed exposition.
type Scrape struct {
	Text    string
	Samples model.Vector
}

// ParseScrape uses Prometheus's own parser.
func ParseScrape(text string) (*Scrape, error) {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	s := &Scrape{Text: text}
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		if err != nil {
			return nil, err
		}
		s.Samples = append(s.Samples, samples...)
	}
	return s, nil
}

// Select returns the series of a name, or of any if that is empty, that have the labels, given as names and values in turn.
func (s *Scrape) Select(name string, labels ...string) (selected model.Vector) {
	for _, sample := range s.Samples {
		matches := name == "" || string(sample.Metric[model.MetricNameLabel]) == name
		for i := 0; matches && i < len(labels); i += 2 {
			matches = string(sample.Metric[model.LabelName(labels[i])]) == labels[i+1]
		}
		if matches {
			selected = append(selected, sample)
		}
	}
	return selected
}

// Value is that of the one series selected, or else NaN.
func (s *Scrape) Value(name string, labels ...string) float64 {
	if selected := s.Select(name, labels...); len(selected) == 1 {
		return float64(selected[0].Value)
	}
	return math.NaN()
}

// Findings lists each as "CHECK DEVICE", in order.
func (s *Scrape) Findings() (findings []string) {
	for _, sample := range s.Select("gpunode_finding") {
		findings = append(findings, strings.TrimSpace(string(sample.Metric["check"]+" "+sample.Metric["device"])))
	}
	slices.Sort(findings)
	return findings
}

// Condition says what is wrong with a scrape, or nil.
type Condition func(*Scrape) error

// Meets joins the complaints of all the conditions.
func (s *Scrape) Meets(conditions ...Condition) (err error) {
	for _, condition := range conditions {
		err = errors.Join(err, condition(s))
	}
	return err
}

// Expect fails the test unless all the conditions are met.
func (s *Scrape) Expect(t testing.TB, conditions ...Condition) {
	t.Helper()
	if err := s.Meets(conditions...); err != nil {
		t.Error(err)
	}
}

// Has wants one series, of that value.
func Has(value float64, name string, labels ...string) Condition {
	return Between(value, value, name, labels...)
}

// Between wants one series, within bounds.
func Between(low, high float64, name string, labels ...string) Condition {
	return func(s *Scrape) error {
		if value := s.Value(name, labels...); !(value >= low && value <= high) {
			return fmt.Errorf("%s%q: want one series from %g to %g, got [%v]", name, labels, low, high, s.Select(name, labels...))
		}
		return nil
	}
}

// Counts wants that many series.
func Counts(count int, name string, labels ...string) Condition {
	return func(s *Scrape) error {
		if selected := s.Select(name, labels...); len(selected) != count {
			return fmt.Errorf("%s%q: want %d series, got %d: %v", name, labels, count, len(selected), selected[:min(len(selected), 10)])
		}
		return nil
	}
}

// Lacks wants no series.
func Lacks(name string, labels ...string) Condition { return Counts(0, name, labels...) }

// Finds wants exactly these findings, each as "CHECK DEVICE".
func Finds(findings ...string) Condition {
	want := slices.Sorted(slices.Values(findings))
	return func(s *Scrape) error {
		if got := s.Findings(); !slices.Equal(got, want) {
			return fmt.Errorf("want the findings %q, got %q", want, got)
		}
		return nil
	}
}

// Healthy is NoFault, with no advice either.
func Healthy(s *Scrape) error { return s.Meets(NoFault, Finds()) }

// NoFault wants no warning or critical finding, no unknown check and no failed collector.
func NoFault(s *Scrape) error {
	for _, sample := range s.Select("gpunode_scrape_collector_success") {
		if sample.Value != 1 {
			return fmt.Errorf("a collector failed: %v", sample)
		}
	}
	return s.Meets(Lacks("gpunode_finding", "severity", "critical"), Lacks("gpunode_finding", "severity", "warning"), Lacks("gpunode_check_unknown"))
}
