package snapshot

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/tool/topo"
	"gpu_node_exporter/internal/verdict"
)

const samples = "../../../fixtures/snapshots/"

func sample(t testing.TB) string {
	packed := harness.Must(os.ReadFile(samples + "version-1.json.gz"))(t)
	return string(harness.Must(io.ReadAll(harness.Must(gzip.NewReader(bytes.NewReader(packed)))(t)))(t))
}

func verdictOf(t *testing.T, f *File) string {
	var text strings.Builder
	harness.Check(t, verdict.Of(f.Evaluate()).WriteText(&text))
	return text.String()
}

// A user's report of a wrong verdict becomes a test as NAME.json.gz, beside what check must say in NAME.want.
func TestEachSavedSnapshotGetsItsVerdict(t *testing.T) {
	paths := harness.Must(filepath.Glob(samples + "*.json.gz"))(t)
	for _, path := range paths {
		f := harness.Must(Read(path, bytes.NewReader(harness.Must(os.ReadFile(path))(t))))(t)
		if got, want := verdictOf(t, f), harness.Must(os.ReadFile(strings.TrimSuffix(path, ".json.gz")+".want"))(t); got != string(want) {
			t.Errorf("%s gives\n%s", path, got)
		}
	}
	if len(paths) == 0 {
		t.Error("there are no samples")
	}
}

func TestADamagedOrNewerFileIsRefusedWithItsCause(t *testing.T) {
	whole := sample(t)
	edit := func(change func(*File)) string {
		f := harness.Must(parse([]byte(whole)))(t)
		change(f)
		return string(harness.Must(json.Marshal(f))(t))
	}
	for name, c := range map[string]struct{ content, cause string }{
		"empty":             {"", "damaged"},
		"cut short":         {whole[:len(whole)/2], "damaged"},
		"with more after":   {whole + "{}", "damaged"},
		"null":              {"null", "no version"},
		"only a version":    {`{"version":1}`, "lacks"},
		"newer":             {`{"version":2,"readings":7}`, "newer release"},
		"check's output":    {`{"version":1,"status":"ok"}`, "not a snapshot"},
		"a misspelled key":  {strings.Replace(whole, `"dead"`, `"daed"`, 1), `"daed"`},
		"a wrong state":     {strings.Replace(whole, `"state": "down"`, `"state": "dwon"`, 1), `"dwon"`},
		"too large":         {strings.Repeat(" ", maxMebibytes<<20) + whole, "larger than 16 MiB"},
		"a long list":       {`{"version":1,"memory":{"history":{"incidents":[` + strings.Repeat("{},", 5_000_000) + "{}]}}}", "more than 16384 entries"},
		"without a source":  {edit(func(f *File) { f.Readings.RDMA = nil }), "lack"},
		"an emptied source": {edit(func(f *File) { f.Readings.GPU = &model.GPUReading{} }), "not a state of NVML"},
		"without devices":   {edit(func(f *File) { f.Readings.PCI.Devices = nil }), "incomplete"},
		"without endpoints": {edit(func(f *File) { f.Readings.PCI.Endpoints = nil }), "not among the endpoints"},
		"a null GPU":        {edit(func(f *File) { f.Readings.GPU.Devices[0] = nil }), "GPU entry 0"},
		"an unknown check":  {edit(func(f *File) { f.Memory.Boot.Held[0].Check = "later" }), `"later"`},
	} {
		if _, err := Read("f.json", strings.NewReader(c.content)); err == nil || !strings.HasPrefix(err.Error(), "f.json") || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRedactionHidesEachNameWhereverItStandsAndKeepsTheVerdict(t *testing.T) {
	const uuid, guid = "GPU-5fd4b1c2-77aa-4e0b-9c11-0123456789ab", "506b:4b03:00f3:9c10"
	f := harness.Must(parse([]byte(sample(t))))(t)
	s := f.Readings
	s.Host.Name, s.Host.MachineID = "rack7-node3.example.org", "4C4C4544-0042-3510-8052-B4C04F4B4E33"
	s.GPU.Devices[0].UUID, f.Memory.Inventory.GPUs[0].UUID = uuid, uuid
	s.GPU.Devices[0].Serial, s.GPU.Devices[1].Serial, s.GPU.Devices[2].Serial = "1323021099999", "1323021099999", "1323021088888"
	s.GPU.Devices[0].Values.MIGInstances = []model.MIGInstance{{UUID: "MIG-" + uuid + "/1/0"}}
	s.GPU.Devices[0].Values.VGPUs = []model.VGPU{{VM: "alice-desktop"}}
	s.RDMA.Devices[0].NodeGUID, s.RDMA.Devices[0].Ports[0].Netdev, s.RDMA.Devices[1].NodeGUID = guid, "enx506b4bf39c10", "0000:0000:0000:0000"
	s.Owners.Pods = []model.Pod{{Namespace: "skunkworks", Name: "moonshot-0", Container: "trainer"}}
	s.Owners.Jobs = []model.Job{{ID: "8675309"}, {ID: "1"}}
	s.RDMA.Note("/sys/class/infiniband/ibx506b4b0300f39c10", io.EOF)
	s.Events.Entries[0].Active.Text = "NVRM: Xid (PCI:0000:5d:00): 119, name=a,secret.py, on RACK7-NODE3.example.org at 192.0.2.77"
	s.RDMA.Filter.Exclude = regexp.MustCompile("ibx506b4b0300f39c11")
	f.Options.Accept = []health.Acceptance{
		{Check: "nvlink_down", Device: "1323021088888", Reason: "cable to leaf-07"}, {Check: "rdma_port_slow", Device: "0xb83fd20300aa77cc"},
	}

	redacted := harness.Must(f.Redact())(t)
	var out bytes.Buffer
	harness.Check(t, redacted.Write(&out, false))
	for _, secret := range strings.Fields("5fd4b1c2 506b 4c4c4544 rack7 13230210 alice skunkworks moonshot trainer 8675309 secret 192.0.2 leaf-07 b83fd2") {
		if strings.Contains(strings.ToLower(out.String()), secret) {
			t.Errorf("%s is still there", secret)
		}
	}
	gpus := redacted.Readings.GPU.Devices
	if gpus[0].UUID != redacted.Memory.Inventory.GPUs[0].UUID || gpus[0].UUID == gpus[1].UUID || gpus[0].Serial != gpus[1].Serial || gpus[0].Serial == gpus[2].Serial {
		t.Errorf("equal values differ, or different ones are equal: %+v", gpus)
	}
	if text := redacted.Readings.Events.Entries[0].Active.Text; text != "Xid (PCI:0000:5d:00): 119 (redacted)" {
		t.Errorf("the kernel's line has become %q", text)
	}
	if accepted := redacted.Options.Accept; accepted[0].Device != gpus[2].Address || accepted[1].Device != "device-1" {
		t.Errorf("the accepted faults have become %+v", accepted)
	}
	if redacted.Readings.RDMA.Devices[1].NodeGUID != "0000:0000:0000:0000" || s.Host.Name != "rack7-node3.example.org" {
		t.Error("a GUID that is none, or the original, was changed")
	}
	again := harness.Must(Read("redacted", &out))(t)
	if before, after := verdict.Of(f.Evaluate()), verdict.Of(again.Evaluate()); before.Summary != after.Summary || len(before.Findings) != len(after.Findings) {
		t.Errorf("%+v has become %+v", before, after)
	}
}

// A new field of text must get a redact tag, or be listed here as one that only hardware, the kernel or this program fills.
func TestEveryFieldOfTextIsRedactedOrKnownToBeSafe(t *testing.T) {
	safe := strings.Fields(`Address Addresses PCIAddress Path Listed Unidentified RootBus DMAPath Bridges Serves RootPort NVSwitches Function
		Device Name RDMAName RDMANames Port Ports Number Model Product PartNumber BoardID ID Firmware VBIOS InfoROM Driver DriverVersion CUDAVersion Version Origin
		Minor Slot IOMMU Virtualization State PhysicalState LinkLayer StuckCounters GPUInstance GPUInstances Profile Type Source WaitsIn
		Check Summary Test Unit Command Requests From Exporter Failure Problems ThrottledNow Netdev Statistic Priority Direction Sensor Detail Labels
		Unclean Panics BMCEvents TakenDrives Error LeftOut`)
	seen := map[reflect.Type]bool{}
	var walk func(reflect.Type)
	walk = func(of reflect.Type) {
		for field := range of.Fields() {
			inner := field.Type
			for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}, inner.Kind()) {
				inner = inner.Elem()
			}
			switch {
			case !field.IsExported() || field.Tag.Get("json") == "-" || seen[inner]:
			case inner.Kind() == reflect.Struct:
				seen[inner] = true
				walk(inner)
			case inner == reflect.TypeFor[string]() && field.Tag.Get("redact") == "" && !slices.Contains(safe, field.Name):
				t.Errorf("%s.%s would be kept as it is", of, field.Name)
			}
		}
	}
	walk(reflect.TypeFor[File]())
}

func TestNamesFromTheForgetFileOfAnEarlierReleaseAreStillForgotten(t *testing.T) {
	f := harness.Must(parse([]byte(sample(t))))(t)
	at := slices.IndexFunc(f.Evaluate().Health.Findings, func(found model.Finding) bool { return found.Check == "gpu_missing" })
	address := f.Evaluate().Health.Findings[at].Device
	f = harness.Must(parse([]byte(strings.Replace(sample(t), `"options": {`, `"options": {"forget": ["`+strings.ToUpper(address.String())+`"],`, 1))))(t)
	if verdict := verdictOf(t, f); strings.Contains(verdict, "gpu_missing") {
		t.Error(verdict)
	}
}

// Whatever is accepted must be safe to check, to draw and to redact.
func FuzzSnapshot(f *testing.F) {
	var compact bytes.Buffer
	harness.Check(f, json.Compact(&compact, []byte(sample(f))))
	f.Add(compact.Bytes())
	f.Fuzz(func(t *testing.T, content []byte) {
		file, err := parse(content)
		if err != nil {
			return
		}
		harness.Check(t, topo.MapOf(file.Readings).WriteText(io.Discard))
		if text := verdictOf(t, file); strings.ContainsAny(text, "\x1b\r") {
			t.Errorf("the verdict is %q", text)
		}
	})
}
