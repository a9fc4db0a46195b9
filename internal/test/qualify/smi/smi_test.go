package smi

import (
	"reflect"
	"testing"
)

func TestParseQuery(t *testing.T) {
	gpus, err := ParseQuery([]byte(`<?xml version="1.0" ?><!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v13.dtd">
		<nvidia_smi_log><driver_version>580.82.07</driver_version><gpu><pci><pci_bus_id>00010008:2A:00.0</pci_bus_id></pci>
		<memory>3 MiB</memory><width>16x</width><margin>-8 C</margin><ecc>Enabled</ecc><fan>N/A</fan><lost>Unknown Error</lost>
		</gpu></nvidia_smi_log>`))
	if err != nil || len(gpus) != 1 || gpus[0].Address != "10008:2a:00.0" {
		t.Fatalf("got %v, %v", gpus, err)
	}
	g := gpus[0]
	for _, c := range [][2]Value{
		{g.Text("driver_version"), {Present, "580.82.07", 0}},
		{g.Number("memory"), {Present, "3 MiB", 3 << 20}},
		{g.Number("width"), {Present, "16x", 16}},
		{g.Number("fan", "margin"), {Present, "-8 C", -8}},
		{g.Number("ecc"), {Present, "Enabled", 1}},
		{g.Number("fan", "other"), {NotAvailable, "N/A", 0}},
		{g.Number("pci/other"), {Missing, "", 0}},
		{g.Number("lost"), {Garbled, "Unknown Error", 0}},
		{g.Sum("width", "fan", "margin"), {Present, "8", 8}},
		{g.Sum("other", "fan"), {NotAvailable, "N/A", 0}},
	} {
		if c[0] != c[1] {
			t.Errorf("got %+v, want %+v", c[0], c[1])
		}
	}
	for _, bad := range []string{"No devices were found", "<html/>", "<nvidia_smi_log><gpu/></nvidia_smi_log>"} {
		if _, err := ParseQuery([]byte(bad)); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestParseDmon(t *testing.T) {
	const heading = "# gpu  smutil \n# Idx   GPM:% \n"
	got, err := ParseDmon(heading + "    0       - \n" + heading + "    0      97 \n")
	if want := []Column{{"gpu", "Idx", []float64{0, 0}}, {"smutil", "GPM:%", []float64{97}}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []string{"Not supported on the device(s)", heading, heading + "0", heading + "0 x"} {
		if _, err := ParseDmon(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
