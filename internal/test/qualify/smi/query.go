// Package smi parses the output of nvidia-smi.
package smi

import (
	"encoding/xml"
	"fmt"
	"strconv"
	"strings"
)

// Element is one of nvidia-smi -q -x. Drivers add and rename elements, so they are looked up by path.
type Element struct {
	XMLName  xml.Name
	Content  string    `xml:",chardata"`
	Children []Element `xml:",any"`
}

// GPU is a gpu element, which also holds the versions from the top of the document.
type GPU struct {
	Element
	Index int
	// Address is spelled as in sysfs.
	Address string
}

// ParseQuery reads the output of nvidia-smi -q -x.
func ParseQuery(output []byte) ([]GPU, error) {
	var log struct {
		XMLName xml.Name  `xml:"nvidia_smi_log"`
		GPUs    []Element `xml:"gpu"`
		Shared  []Element `xml:",any"`
	}
	if err := xml.Unmarshal(output, &log); err != nil {
		return nil, fmt.Errorf("parsing nvidia-smi's XML: %w", err)
	}
	var gpus []GPU
	for index, element := range log.GPUs {
		element.Children = append(element.Children, log.Shared...)
		var domain, bus, device int
		busID := element.Text("pci/pci_bus_id").Text
		if _, err := fmt.Sscanf(busID, "%x:%x:%x", &domain, &bus, &device); err != nil {
			return nil, fmt.Errorf("nvidia-smi gives GPU %d the bus id %q: %w", index, busID, err)
		}
		gpus = append(gpus, GPU{element, index, fmt.Sprintf("%04x:%02x:%02x.0", domain, bus, device)})
	}
	return gpus, nil
}

// State is what nvidia-smi says of a value. A later one says more than an earlier one.
type State int

// The states.
const (
	// Missing is for an element that this driver does not print.
	Missing State = iota
	NotAvailable
	// Garbled is for an error message or an unknown unit in the place of a number.
	Garbled
	Present
)

// Value is as nvidia-smi printed it, and for a number also in base units.
type Value struct {
	State  State
	Text   string
	Number float64
}

// Find returns the elements at a path of names between slashes.
func (e Element) Find(path string) (found []Element) {
	name, rest, nested := strings.Cut(path, "/")
	for _, child := range e.Children {
		if child.XMLName.Local != name {
			continue
		}
		if nested {
			found = append(found, child.Find(rest)...)
		} else {
			found = append(found, child)
		}
	}
	return found
}

// Text returns the first of the paths that has a value.
func (e Element) Text(paths ...string) (value Value) {
	for _, path := range paths {
		for _, element := range e.Find(path) {
			text := strings.TrimSpace(element.Content)
			if text != "N/A" && text != "Not Supported" && text != "Insufficient Permissions" {
				return Value{State: Present, Text: text}
			}
			value = Value{State: NotAvailable, Text: text}
		}
	}
	return value
}

var (
	units = map[string]float64{"": 1, "C": 1, "W": 1, "%": 0.01, "MiB": 1 << 20, "MHz": 1e6, "us": 1e-6}
	flags = map[string]float64{"Enabled": 1, "Disabled": 0, "Yes": 1, "No": 0}
)

// Number is Text for a number with its unit, a link's width, or a flag.
func (e Element) Number(paths ...string) Value {
	value := e.Text(paths...)
	if value.State != Present {
		return value
	}
	if flag, ok := flags[value.Text]; ok {
		value.Number = flag
		return value
	}
	digits, unit, _ := strings.Cut(strings.TrimSuffix(value.Text, "x"), " ")
	number, err := strconv.ParseFloat(digits, 64)
	scale, known := units[unit]
	if err != nil || !known {
		value.State = Garbled
		return value
	}
	value.Number = number * scale
	return value
}

// Sum adds up those of the paths that have a number.
func (e Element) Sum(paths ...string) (sum Value) {
	for _, path := range paths {
		value := e.Number(path)
		if value.State == Garbled {
			return value
		}
		if value.State > sum.State {
			sum.State, sum.Text = value.State, value.Text
		}
		sum.Number += value.Number
	}
	if sum.State == Present {
		sum.Text = strconv.FormatFloat(sum.Number, 'f', -1, 64)
	}
	return sum
}
