package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/model"
)

const sample = "../../fixtures/config/version-1.yml"

func TestVersion1OpensWhole(t *testing.T) {
	got, err := Load(sample)
	if err != nil {
		t.Fatal(err)
	}
	groups := fmt.Sprint(got.Expect.RDMA)
	got.Expect.RDMA = nil
	want := health.Options{Policy: health.Policy{
		Checks: map[string]model.Severity{"acs_redirect": health.Ignore, "nvlink_down": model.Critical, "xid": model.Warning, "pcie_errors": model.Advice},
		Accept: []health.Acceptance{
			{Check: "pcie_link_degraded", Device: "0000:2a:00.0", Reason: "wired x8", Until: time.Date(2027, time.March, 1, 0, 0, 0, 0, time.UTC)}, {Check: "nic_temperature"},
		},
		Expect:  health.Expectations{GPUs: 8, DriverVersion: "580.10", VBIOS: "96.00.99.00.01", NVLinks: 18, PowerLimitWatts: 700, ECC: new(true)},
		Repeats: history.Repeats{Count: 4, Within: 14 * 24 * time.Hour},
	}}
	if !reflect.DeepEqual(got, want) || groups != "[{^(?:mlx5_[0-7])$ 8 5e+10 28.39.1002} {.* 0 1.25e+10 }]" {
		t.Errorf("got %+v with %s", got, groups)
	}
}

func TestAFileAsPeopleSaveItMeansTheSame(t *testing.T) {
	content, _ := os.ReadFile(sample)
	want, _ := Parse(content)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(string(content))
	for _, saved := range []string{strings.ReplaceAll(string(content), "\n", "\r\n"), "\ufeff" + string(content), utf16, strings.ReplaceAll(string(content), " ", "\u00a0"), "---\n" + string(content) + "---\n"} {
		if got, err := Parse([]byte(saved)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%.20q: %+v, %v", saved, got, err)
		}
	}
	for _, empty := range []string{"", "# nothing\n", "checks:\naccept:\nexpect:\nrepeats:\n", "{}"} {
		if got, err := Parse([]byte(empty)); err != nil || !reflect.DeepEqual(got, health.Options{}) {
			t.Errorf("%q: %+v, %v", empty, got, err)
		}
	}
}

func TestABadFileNamesItsLineAndTheCause(t *testing.T) {
	for content, want := range map[string]string{
		"version: 2\nnew: 1":                                                   "line 1: version 2 is from a newer release",
		"version: 1\ncheks: {}":                                                `line 2: unknown key "cheks"`,
		"expect:\n  rdma:\n    - {device: a}":                                  `line 3: unknown key "device"`,
		"checks:\n  xid: ignore\n  xids: ignore":                               `line 3: "xids" is not a check`,
		"checks:\n  xid: off":                                                  `line 2: "off" is not one of critical`,
		"checks:\n  xid:":                                                      `line 2: "" is not one of critical`,
		"checks:\n  xid: advice\n  xid: ignore":                                "line 3: mapping key \"xid\" already defined",
		"checks:\n  - xid":                                                     "line 2: the seq is of the wrong type",
		"accept:\n  - {device: a}":                                             "line 2: this entry names no check",
		"accept:\n  - check: xid\n    device:":                                 "line 3: device is empty",
		"accept:\n  - check: xid\n    untill: 1":                               `line 3: unknown key "untill"`,
		"accept:\n  - {check: xid, until: 01/03/27}":                           `line 2: "01/03/27" is not a date`,
		"expect:\n  gpus: 7.5":                                                 `line 2: "7.5" is not a whole number`,
		"expect:\n  gpus: -1":                                                  "line 2",
		"expect:\n  power_limit_watts: 700W":                                   `line 2: "700W" is not a number`,
		"expect:\n  power_limit_watts: .nan":                                   "line 2",
		"expect:\n  ecc: maybe":                                                "line 2: the str `maybe` is of the wrong type",
		"expect:\n  rdma:\n    - devices: 'a)|(b'":                             "line 3: error parsing regexp",
		"expect:\n  rdma:\n    - devices: [a]":                                 "line 3",
		"diag:\n  minimums: {fp32: 1}":                                         `line 2: unknown key "fp32"`,
		"diag:\n  minimums: {fp32_tflops: 1e299}":                              `line 2: "1e299" is not a number`,
		"xids:\n  Xid 63: warning":                                             `line 2: "Xid 63" is not a whole number`,
		"xids:\n  63: warn":                                                    `line 2: "warn" is not one of critical`,
		"xids: [63]":                                                           "line 1: the seq is of the wrong type",
		"kinds:\n  - expect: {gpus: 4}":                                        "line 2: this kind has no gpu_model",
		"kinds:\n  - match: {model: a}":                                        `line 2: unknown key "model"`,
		"kinds:\n  - match: {host: a}\n    expect: {gpu: 4}":                   `line 3: unknown key "gpu"`,
		"scripts:\n  - {name: a, command: [check]}":                            "line 2: a script's command must",
		"scripts:\n  -\n  - {name: a b, command: [/c]}":                        "line 3: a script needs a name",
		"scripts:\n  - {name: a, command: [/c]}\n  - {name: a, command: [/c]}": "line 3: another script",
		"scripts:\n  - {name: a, command: [/c], timeout: 10}":                  `line 2: "10" is not a duration`,
		"scripts:\n  - {name: a, command: /c -q}":                              "line 2",
		"expect:\n  mounts: [{path: scratch}]":                                 `line 2: "scratch" is not an absolute path`,
		"expect:\n  mounts: [{path: /a, min_free_ratio: 5}]":                   `line 2: "5" is not a ratio`,
		"repeats: {count: 0}":                                                  "line 1",
		"repeats:\n  within: 30":                                               `line 2: "30" is not a duration`,
		"checks:\n\txid: ignore":                                               "line 2",
		"version: 1\n---\nchecks: {xid: ignore}":                               "line 2: a second document",
		"```yaml\nversion: 1":                                                  "line 1: found character",
		"just words":                                                           "line 1: the str `just words` is of the wrong type",
	} {
		if _, err := Parse([]byte(content)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "config.") {
			t.Errorf("%q: %v", content, err)
		}
	}
}

func TestXidsTakeCodesWithOrWithoutQuotes(t *testing.T) {
	got, err := Parse([]byte(`xids: {63: warning, "119": Ignore}`))
	if want := map[int]model.Severity{63: model.Warning, 119: health.Ignore}; err != nil || !reflect.DeepEqual(got.Xids, want) {
		t.Errorf("%v, %v", got.Xids, err)
	}
}

func TestAStarAfterAPlainNameMeansAnyEnding(t *testing.T) {
	for pattern, want := range map[string]bool{"mlx5_*": true, "mlx*": true, "*": true, "mlx5_.*": true, "mlx5_[0-9]*": true, "mlx5_2*": false, "mlx5_1": false} {
		got, err := Parse(fmt.Appendf(nil, "expect: {rdma: [{devices: %q}]}", pattern))
		if err != nil || got.Expect.RDMA[0].Devices.MatchString("mlx5_10") != want {
			t.Errorf("%s: %v, %v", pattern, got.Expect.RDMA, err)
		}
	}
}

func TestAKindKeepsTheCommonExpectationsThatItLeavesOut(t *testing.T) {
	got, err := Parse([]byte(`
kinds:
  - {match: {gpu_model: "*L40S*"}, expect: {gpus: 4, nvlinks: 0, ecc: false, rdma: []}}
  - {match: {host: "big.*"}, expect: {gpus: 16}}
expect: {gpus: 8, nvlinks: 18, ecc: true, driver_version: "580", rdma: [{ports: 8}]}`))
	if err != nil {
		t.Fatal(err)
	}
	big := got.Expect
	big.GPUs = 16
	small := health.Expectations{GPUs: 4, DriverVersion: "580", ECC: new(false)}
	if !reflect.DeepEqual(got.Kinds[0].Expect, small) || !reflect.DeepEqual(got.Kinds[1].Expect, big) || !*big.ECC || !got.Kinds[0].GPUModel.MatchString("NVIDIA L40S") {
		t.Errorf("got %+v", got)
	}
}

func TestMinimumsAreInBaseUnits(t *testing.T) {
	got, err := Parse([]byte(`diag: {minimums: {memory_bandwidth_gbytes_per_second: 1, host_copy_gbytes_per_second: 2, peer_copy_gbytes_per_second: 3,
  fp32_tflops: 4, tensor_tflops: 5.5, burn_tflops: 6, rdma_gbps: 400}}`))
	want := map[string]float64{"memory_bandwidth": 1e9, "host_copy": 2e9, "peer_copy": 3e9, "fp32": 4e12, "tensor": 5.5e12, "burn": 6e12, "rdma": 50e9}
	if err != nil || !reflect.DeepEqual(got.DiagMinimums, want) {
		t.Errorf("%v, %v", got.DiagMinimums, err)
	}
}

func TestTheShippedFilesLoad(t *testing.T) {
	paths, _ := filepath.Glob("../../deploy/config/*.yml")
	for _, path := range paths {
		if _, err := Load(path); err != nil {
			t.Error(err)
		}
	}
	if len(paths) != 3 {
		t.Error(paths)
	}
}

func FuzzParse(f *testing.F) {
	content, _ := os.ReadFile(sample)
	f.Add(content)
	f.Fuzz(func(t *testing.T, content []byte) {
		options, _ := Parse(content)
		for name := range options.Checks {
			if !checks.All.Has(name) {
				t.Errorf("%q is no check", name)
			}
		}
	})
}
