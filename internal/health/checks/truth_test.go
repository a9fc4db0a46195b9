package checks

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
)

// truth is a fault, by the finding that it deserves. Two faults of one part are never applied together.
type truth struct {
	finding, part string
	apply         func(*node)
}

var truths = []truth{
	{"gpu_off_bus g1.0", "g1", func(n *node) { dead(n); lost(n) }},
	{"gpu_missing g1.0", "g1", unplugged("g1.0")},
	{"gpu_driver_missing g1.0", "g1", boundTo("")},
	{"gpu_unresponsive g1.0", "g1", lost},
	{"gpu_recovery_action g1.0", "g1", recovery(1)},
	{"gpu_ecc_uncorrectable g1.0", "g1", eccError},
	{"gpu_memory_failing g1.0", "g1", sramWorn},
	{"gpu_row_remap_pending g1.0", "g1", remapPending},
	{"fabric_failed g1.0", "g1", fabric(model.FabricFailed)},
	{"fabric_degraded g1.0", "g1", fabricDegraded},
	{"nvlink_down g1.0", "g1", noNVLinkListed},
	{"nvlink_bit_errors g1.0", "g1", bitErrors(1e-9)},
	{"xid g2.0", "g2", logs("xid", "g2.0", 119)},
	{"pcie_link_degraded g3.0", "g3", func(n *node) { n.bus("g3.0").Width = new(8.0) }},
	{"pcie_errors g3.0", "g3", func(n *node) {
		n.bus("g3.0").Errors.Fatal, n.bus("r3").RootErrors.Fatal = new(uint64(1)), new(uint64(1))
	}},
	{"rdma_port_down mlx5_1/1", "n1", down(1)},
	{"rdma_port_no_sm mlx5_1/1", "n1", func(n *node) { n.port(1).State = model.PortInit }},
	{"rdma_port_slow mlx5_1/1", "n1", slowPort},
	{"rdma_verbs_missing n1.0", "n1", verbs(model.VerbsNoDevice)},
	{"rdma_port_down mlx5_2/1", "n2", unplugged("n2.0")},
}

// harmless changes are made to parts that no truth is about.
var harmless = map[string]func(*node){
	"a job":        func(n *node) { n.values(0).Utilization = new(1.0) },
	"an idle link": func(n *node) { n.bus("g2.0").Speed = new(2.5e9) },
	"MIG": func(n *node) {
		n.values(2).MIGMode, n.values(2).NVLink.Links = &model.Mode{Current: true, Pending: true}, nil
	},
	"a pod takes a NIC":    func(n *node) { n.dropRDMA("n4.0"); n.RDMA.ExclusiveNamespaces = true },
	"a link that recovers": func(n *node) { n.port(0).State = model.PortActiveDefer },
}

// failedReads lose what a source would lose.
func failedReads() map[string]func(*node) {
	reads := map[string]func(*node){
		"host":      func(n *node) { n.Host = &model.HostReading{Failure: unreadable()} },
		"bus":       noBus,
		"RDMA list": func(n *node) { n.RDMA = &model.RDMAReading{Failures: model.Failures{Failure: unreadable()}} },
		"log":       noLog,
	}
	for _, state := range []model.NVMLState{model.NVMLStarting, model.NVMLReleased, model.NVMLDenied, model.NVMLNoLibrary, model.NVMLNoDeviceNodes, model.NVMLFailed} {
		reads["NVML "+string(state)] = func(n *node) { n.detach(state); n.GPU.SilentSince = n.Time }
	}
	for i := range nodeSize {
		addGPUReads(reads, i)
		addRDMAReads(reads, i)
	}
	for address := range healthyNode(bootTime).PCI.Devices {
		for name, lose := range map[string]func(*model.PCIDevice){
			"link":   func(d *model.PCIDevice) { d.Speed, d.Width, d.LinkUnreadable = nil, nil, true },
			"errors": func(d *model.PCIDevice) { d.Errors, d.RootErrors, d.ErrorsUnreadable = model.AER{}, model.AER{}, true },
			"all": func(d *model.PCIDevice) {
				*d = model.PCIDevice{Address: d.Address, Kind: d.Kind, Failure: unreadable(), LinkUnreadable: true, ErrorsUnreadable: true}
			},
		} {
			reads["PCI "+address+" "+name] = func(n *node) {
				if d := n.bus(address); d != nil {
					lose(d)
				}
			}
		}
	}
	return reads
}

func addGPUReads(reads map[string]func(*node), i int) {
	reads[fmt.Sprint("GPU ", i, " late")] = func(n *node) {
		if n.gpu(i) != nil {
			n.silence(i, model.GPUStuck, n.Time)
		}
	}
	for topic, lose := range map[model.Topic]func(*model.GPUValues){
		model.TopicECC:       func(v *model.GPUValues) { v.VolatileECC = nil },
		model.TopicRemapping: func(v *model.GPUValues) { v.RowRemapPending = nil },
		model.TopicRecovery:  func(v *model.GPUValues) { v.RecoveryAction = nil },
		model.TopicNVLink:    func(v *model.GPUValues) { v.NVLink = model.NVLinks{} },
		model.TopicFabric:    func(v *model.GPUValues) { v.Fabric = nil },
		model.TopicMIG:       func(v *model.GPUValues) { v.MIGMode = nil },
		model.TopicWear:      func(v *model.GPUValues) { v.Wear.SRAMThresholdExceeded = nil },
		model.TopicBitErrors: func(v *model.GPUValues) { v.Wear.BitErrorRatio = nil },
	} {
		reads[fmt.Sprint("GPU ", i, " ", topic)] = func(n *node) {
			if d := n.gpu(i); d != nil {
				lose(&d.Values)
				failed := map[model.Topic]model.Reason{topic: model.NoPrivilege}
				maps.Copy(failed, d.FailedTopics)
				d.FailedTopics = failed
			}
		}
	}
}

func addRDMAReads(reads map[string]func(*node), i int) {
	for name, lose := range map[string]func(*model.RDMADevice){
		"state":      func(d *model.RDMADevice) { d.Ports[0].State = "" },
		"link layer": func(d *model.RDMADevice) { d.Ports[0].LinkLayer = "" },
		"rate":       func(d *model.RDMADevice) { d.Ports[0].Rate = nil },
		"counters":   func(d *model.RDMADevice) { d.Ports[0].Counters, d.Ports[0].CountersUnreadable = nil, true },
		"GUID":       func(d *model.RDMADevice) { d.NodeGUID = "" },
		"board":      func(d *model.RDMADevice) { d.BoardID = "" },
		"all":        func(d *model.RDMADevice) { *d = model.RDMADevice{Name: d.Name, Failure: unreadable()} },
	} {
		reads[fmt.Sprint("NIC ", i, " ", name)] = func(n *node) {
			for _, d := range n.RDMA.Devices {
				if d.PCIAddress == nicAddress(i) {
					lose(d)
					n.RDMA.Failure = cmp.Or(n.RDMA.Failure, d.Failure)
				}
			}
		}
	}
}

// observer evaluates a node again and again. It has seen the node healthy.
type observer struct {
	now    time.Time
	memory health.Memory
}

func newObserver() *observer {
	o := &observer{now: bootTime}
	o.findings()
	return o
}

func (o *observer) findings(changes ...func(*node)) (found []string) {
	o.now = o.now.Add(time.Minute)
	n := healthyNode(o.now)
	n.addNIC("n4.0", "mlx5_4", 0)
	n.addNIC("n5.0", "mlx5_5", 1)
	for _, change := range changes {
		change(n)
	}
	n.options.Checks = map[string]model.Severity{model.CheckRepeatedFault: health.Ignore, secondIncidentCheck.Name: health.Ignore} // the same parts break again and again
	var result *model.Result
	result, o.memory = health.Evaluate(All, n.Snapshot, o.memory, n.options)
	for _, f := range result.Findings {
		found = append(found, f.Check+" "+f.Device.String())
	}
	return slices.Sorted(slices.Values(found))
}

func TestNoFailedReadClearsOrInventsAFinding(t *testing.T) {
	for name, fail := range failedReads() {
		if got := newObserver().findings(fail); len(got) > 0 {
			t.Errorf("%s invents %v", name, got)
		}
		for _, fault := range truths {
			o := newObserver()
			for i, changes := range [][]func(*node){{fault.apply}, {fault.apply, fail}, {fault.apply}} {
				if got := o.findings(changes...); !slices.Equal(got, []string{fault.finding}) {
					t.Errorf("%s under %s, reading %d: %v", name, fault.finding, i+1, got)
				}
			}
		}
	}
}

// history is the model of the truth that a random sequence is held to.
type timeline struct {
	*observer
	// broken is by part. unproven holds the findings of repairs that no whole reading has seen yet.
	broken          map[string]truth
	unproven, shown []string
}

func (h *timeline) change(random *rand.Rand) string {
	fault := truths[random.IntN(len(truths))]
	earlier, isBroken := h.broken[fault.part]
	switch dice := random.IntN(8); {
	case dice == 0:
		delete(h.broken, "g2") // an Xid ends with its boot
		h.memory, h.shown, h.unproven = health.Restore(h.inventory(), health.BootMemory{}, h.memory.History), nil, nil
		return "reboot"
	case dice == 1:
		h.memory = health.Restore(h.inventory(), h.memory.Boot, h.memory.History)
		return "restart"
	case !isBroken:
		h.broken[fault.part] = fault
		return "break " + fault.finding
	case fault.part == "g2":
		return "wait"
	default:
		delete(h.broken, fault.part)
		h.unproven = append(h.unproven, earlier.finding)
		return "repair " + earlier.finding
	}
}

// inventory is the one that the state file would hold.
func (h *timeline) inventory() inventory.Inventory {
	return *cmp.Or(h.memory.StoredInventory, &h.memory.Inventory)
}

func TestRandomSequencesAgainstTheTruth(t *testing.T) {
	reads := failedReads()
	readNames, harmlessNames := slices.Sorted(maps.Keys(reads)), slices.Sorted(maps.Keys(harmless))
	for seed := range uint64(200) {
		random, h := rand.New(rand.NewPCG(seed, 0)), &timeline{observer: newObserver(), broken: map[string]truth{}}
		var story []string
		for range 25 {
			event, benign := h.change(random), harmlessNames[random.IntN(len(harmlessNames))]
			changes, failing := []func(*node){harmless[benign]}, []string{}
			var want []string
			for _, part := range slices.Sorted(maps.Keys(h.broken)) {
				changes, want = append(changes, h.broken[part].apply), append(want, h.broken[part].finding)
			}
			for range random.IntN(3) {
				name := readNames[random.IntN(len(readNames))]
				changes, failing = append(changes, reads[name]), append(failing, name)
			}
			story = append(story, fmt.Sprintf("%s; %s; failing %q", event, benign, failing))
			if err := h.check(h.findings(changes...), want, len(failing) == 0); err != nil {
				t.Fatalf("seed %d: %v, after\n%s", seed, err, strings.Join(story, "\n"))
			}
		}
	}
}

func (h *timeline) check(got, want []string, wholeReading bool) error {
	if wholeReading {
		h.unproven = nil
	}
	for _, finding := range got {
		if !slices.ContainsFunc(slices.Concat(want, h.unproven), func(fault string) bool { return finding == fault || !wholeReading && isSymptom(finding, fault) }) {
			return fmt.Errorf("%s was invented", finding)
		}
	}
	for _, finding := range want {
		if !slices.Contains(got, finding) && (wholeReading || slices.Contains(h.shown, finding)) {
			return fmt.Errorf("%s is not among %v", finding, got)
		}
	}
	h.shown = got
	return nil
}

// isSymptom allows for a GPU that is truly out of reach, while the read that would say why has failed.
func isSymptom(finding, fault string) bool {
	check, device, _ := strings.Cut(fault, " ")
	return All.Lookup(check).MakesGPUUnusable && finding == model.CheckUnresponsive+" "+device
}
