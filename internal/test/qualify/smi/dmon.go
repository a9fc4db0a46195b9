package smi

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Column is one of nvidia-smi dmon, without the samples that it gave as "-".
type Column struct {
	Name, Unit string
	Samples    []float64
}

// ParseDmon reads the output of nvidia-smi dmon for one GPU.
func ParseDmon(output string) ([]Column, error) {
	var headings, rows [][]string
	for line := range strings.Lines(output) {
		if heading, ok := strings.CutPrefix(line, "#"); ok {
			headings = append(headings, strings.Fields(heading))
		} else if cells := strings.Fields(line); len(cells) > 0 {
			rows = append(rows, cells)
		}
	}
	if len(headings) < 2 || len(headings[0]) != len(headings[1]) || len(rows) == 0 {
		return nil, errors.New("dmon did not print a line of names, a line of units and samples")
	}
	columns := make([]Column, len(headings[0]))
	for i := range columns {
		columns[i] = Column{Name: headings[0][i], Unit: headings[1][i]}
	}
	for _, cells := range rows {
		if len(cells) != len(columns) {
			return nil, fmt.Errorf("dmon printed %q under %d names", cells, len(columns))
		}
		for i, cell := range cells {
			if cell == "-" {
				continue
			}
			sample, err := strconv.ParseFloat(cell, 64)
			if err != nil {
				return nil, fmt.Errorf("dmon's column %s: %w", columns[i].Name, err)
			}
			columns[i].Samples = append(columns[i].Samples, sample)
		}
	}
	return columns, nil
}
