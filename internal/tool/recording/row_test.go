package recording

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestColumnsOfVersion1AreKept(t *testing.T) {
	sample, err := os.ReadFile("../../../fixtures/recordings/v1-faulty.csv")
	if err != nil {
		t.Fatal(err)
	}
	header, _, _ := strings.Cut(string(sample), "\n")
	for name := range strings.SplitSeq(header, ",") {
		if !slices.Contains(Header(), name) {
			t.Errorf("the column %s is gone", name)
		}
	}
}

func TestEveryColumnIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/recording.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range Header() {
		if !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("docs/recording.md lacks %s", name)
		}
	}
}

func TestCells(t *testing.T) {
	row := Row{Time: time.Date(2026, 3, 4, 6, 0, 0, 20e6, time.FixedZone("", 3600)), Elapsed: 10, Kind: GPU, Device: PCIDevice("0000:18:00.0")}
	row.Set(Power, 612.5)
	row.Set(Energy, 0)
	row.Set(SMClock, 1.98e9)
	cells := row.Cells()
	want := "1,2026-03-04T05:00:00.020Z,10,gpu,pci-0000:18:00.0,,,,,,612.5,,0,,,1980000000,,"
	if got := strings.Join(cells, ","); !strings.HasPrefix(got, want) || len(cells) != len(Header()) {
		t.Errorf("got %d cells, %s\nwant %d, from %s", len(cells), got, len(Header()), want)
	}
}

func TestTextStaysTextInASpreadsheet(t *testing.T) {
	for model, want := range map[string]string{
		"NVIDIA H100": "NVIDIA H100", "=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", " =1": "' =1",
		"3090": "'3090", "1/2": "'1/2", "\t=1": `'\x09=1`, "a\n=1": `a\x0a=1`, "a;=1": `a\x3b=1`,
	} {
		if got := (&Row{Model: model}).Cells()[slices.Index(Header(), ModelColumn)]; got != want {
			t.Errorf("%q is written as %q, not %q", model, got, want)
		}
	}
	cells := (&Row{Detail: Detail{"=1", "=1", "=1", "=1", "=1"}}).Cells()
	if got := cells[slices.Index(Header(), PCIDeviceColumn):]; !slices.Equal(got, slices.Repeat([]string{"'=1"}, 5)) {
		t.Errorf("a finding is written as %q", got)
	}
	if got := Unguard(guard("'=1")); got != "'=1" {
		t.Errorf("came back as %q", got)
	}
}
