package pci

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"gpu_node_exporter/internal/model"
)

func configWith(headers map[int]uint32) []byte {
	config := make([]byte, configBytes)
	for offset, header := range headers {
		binary.LittleEndian.PutUint32(config[offset:], header)
	}
	return config
}

var configs = map[string]struct {
	config []byte
	want   capabilityPlace
}{
	"second in the list": {configWith(map[int]uint32{0x100: 0x148<<20 | 1, 0x148: capabilityACS}), capabilityPlace{model.CapabilityPresent, 0x148}},
	"not in the list":    {configWith(map[int]uint32{0x100: 1}), capabilityPlace{support: model.CapabilityAbsent}},
	"a loop":             {configWith(map[int]uint32{0x100: 0x148<<20 | 1, 0x148: 0x100<<20 | 2}), capabilityPlace{support: model.CapabilityAbsent}},
	"conventional PCI":   {make([]byte, 256), capabilityPlace{support: model.CapabilityAbsent}},
	"without privilege":  {make([]byte, 64), capabilityPlace{support: model.CapabilityWithheld}},
	"no extended space":  {slices.Repeat([]byte{0xff}, configBytes), capabilityPlace{support: model.CapabilityAbsent}},
}

func TestFindCapability(t *testing.T) {
	for name, c := range configs {
		if got := findCapability(bytes.NewReader(c.config), capabilityACS); got != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestParsersTakeEachKernelsSpelling(t *testing.T) {
	for content, want := range map[string]float64{"2.5 GT/s PCIe": 2.5e9, "8 GT/s": 8e9, "64.0 GT/s PCIe": 64e9, "Unknown speed": 0, "Inf GT/s": 0, "16": 0} {
		if got, err := parseSpeed(content); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q: %v, %v", content, got, err)
		}
	}
	if got, err := parseAERTotal("Receiver Error 2\nBad TLP 5\nTOTAL_ERR_COR 6"); got != 6 || err != nil {
		t.Error(got, err)
	}
}

func FuzzConfigSpace(f *testing.F) {
	for _, c := range configs {
		f.Add(c.config)
	}
	f.Fuzz(func(t *testing.T, config []byte) {
		if p := findCapability(bytes.NewReader(config), capabilityACS); p.support == model.CapabilityPresent && binary.LittleEndian.Uint16(config[p.offset:]) != capabilityACS {
			t.Errorf("got %+v", p)
		}
	})
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"32.0 GT/s PCIe", "RxErr 1\nTOTAL_ERR_COR 1", "0x1000 0x1fff 0x200\n0x0 0x0 0x0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		_, _ = parseAERTotal(content)
		for _, parse := range []func(string) (float64, error){parseSpeed, parseLargestBAR} {
			if value, err := parse(content); err == nil && !(value > 0 && value < 1e300) {
				t.Errorf("got %v", value)
			}
		}
	})
}
