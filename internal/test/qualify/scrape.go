package main

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const metricPrefix = "gpunode_"

type labels = model.LabelSet

type scrape struct {
	text    []byte
	samples model.Vector
	end     time.Time
	took    time.Duration
}

func parseScrape(text []byte) (*scrape, error) {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	return &scrape{text: text, samples: samples}, err
}

// find takes a name without the prefix.
func (s *scrape) find(name string, want labels) (found model.Vector) {
	want = want.Merge(labels{model.MetricNameLabel: model.LabelValue(metricPrefix + name)})
	for _, sample := range s.samples {
		if have := labels(sample.Metric); have.Merge(want).Equal(have) {
			found = append(found, sample)
		}
	}
	return found
}

// gpuScrape is a scrape's series of one GPU.
type gpuScrape struct {
	*scrape
	address string
}

func (s gpuScrape) series(name string, want labels) model.Vector {
	return s.find(name, want.Merge(labels{"pci_address": model.LabelValue(s.address)}))
}

func (s gpuScrape) value(name string, want labels) (value float64, ok bool) {
	for _, sample := range s.series(name, want) {
		return float64(sample.Value), true
	}
	return 0, false
}

// label reads an info metric, or the state of a state set. It is empty if there is none.
func (s gpuScrape) label(name string, label model.LabelName) string {
	for _, sample := range s.series(name, nil) {
		if sample.Value == 1 {
			return string(sample.Metric[label])
		}
	}
	return ""
}

// increase is false unless both scrapes have the counter.
func (s gpuScrape) increase(since gpuScrape, name string, want labels) (float64, bool) {
	before, hadIt := since.value(name, want)
	after, hasIt := s.value(name, want)
	return after - before, hadIt && hasIt
}
