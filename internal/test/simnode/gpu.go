package simnode

import (
	"fmt"
	"maps"
	"strings"
)

// GPU is a simulated GPU.
type GPU struct {
	Index         int
	Address, UUID string
}

// model is a kind of GPU. Its settings are the stand-in's keys, in NVML's units; what they lack, it does not support.
type model struct {
	device, class uint32
	link          link
	barBytes      uint64
	nvlinks       int
	settings      string
}

const (
	anyGPU   = `memory_reserved=502267904 persistence=1 clock.1=1980 clock.2=2619 pstate=0 events=16392 virtualization=0 `
	physical = anyGPU + `max_clock.1=1980 max_clock.2=2619 throttle_bits=0 replays=0 temperature.0=61 inforom=0 `
	withECC  = `ecc=1 ecc_pending=1 ecc_volatile.0=0 ecc_volatile.1=0 ecc_lifetime.0=3 ecc_lifetime.1=0 `
	remaps   = `remapped_corrected=0 remapped_uncorrected=0 remap_pending=0 remap_failed=0 exhausted_banks=0 `
	// modern is what drivers from 580 on add.
	modern    = `field.74=1500000000 field.76=0 field.269=0 field.270=0 field.271=0 field.230=0 pcie_counter_bits=32 sram_threshold=0 channel_repair=0 tpc_repair=0 `
	legacy    = `violation.0=1500000000 violation.1=0 violation.2=0 threshold.1=89 threshold.3=87 `
	blackwell = physical + withECC + remaps + modern + `virtualization=1 utilization=0 memory_utilization=0 memory_used=0 throttle_bits=1
		clock.1=120 clock.2=3996 max_clock.2=3996 ecc_lifetime.0=0 mig=0 mig_pending=0 mig_slots=7 fabric_state=3 fabric_status=0 fabric_clique=0 fabric_mask=0 fabric_summary=1
		field.91=18 field.164=53125 field.165=1 field.208=0 field.211=0 field.212=0 field.213=0 field.214=0 field.221=0 field.220=4095 field.222=4095
		gpm.2=0 gpm.3=0 gpm.5=0 gpm.10=0 gpm.11=0 gpm.12=0 gpm.13=0 gpm.60=0 gpm.61=0 `
	// profile is the activity of a GPU, or of a MIG instance, that is training a model.
	profile = `gpm.2=88 gpm.3=31 gpm.5=62 gpm.10=41 gpm.11=0 gpm.12=4 gpm.13=1 gpm.60=65536 gpm.61=65536 `
)

var (
	h100 = model{0x2330, 0x030200, link{5, 16}, 128 << 30, 18, physical + withECC + remaps + modern + profile +
		`name=NVIDIA_H100_80GB_HBM3 vbios=96.00.99.00.01 power=612500 power_limit=700000 utilization=97 memory_utilization=43
		memory_total=85520809984 memory_used=68719476736 margin=26 field.82=68 mig=0 mig_pending=0 mig_slots=7
		field.91=18 field.164=26562 field.165=1 field.161=0 field.162=0 field.163=0 fabric_state=3 fabric_status=0 fabric_clique=0 fabric_mask=0 fabric_summary=1`}
	a100 = model{0x20b0, 0x030200, link{4, 16}, 64 << 30, 0, physical + withECC + legacy +
		`name=NVIDIA_A100-SXM4-40GB vbios=92.00.45.00.03 power=251000 power_limit=400000 field.82=55
		memory_total=42949672960 memory_used=21474836480 mig=1 mig_pending=1 mig_slots=7`}
	rtx3090 = model{0x2204, 0x030000, link{4, 16}, 256 << 20, 0, physical + legacy +
		`name=NVIDIA_GeForce_RTX_3090 vbios=94.02.42.00.A9 power=21500 power_limit=350000 fan=30 utilization=0 memory_utilization=1
		memory_total=25769803776 memory_used=314572800 pstate=8 clock.1=210 clock.2=405 temperature.0=34`}
	l40s = model{0x26b9, 0x030200, link{4, 16}, 64 << 30, 0, physical + withECC + remaps + modern +
		`name=NVIDIA_L40S vbios=95.02.66.00.02 power=288000 power_limit=350000 utilization=91 memory_utilization=37
		memory_total=48305799168 memory_used=34359738368 margin=27`}
	// These two follow real captures of nvidia-smi -q -x (NVIDIA/k8s-test-infra), of idle GPUs in guests. Those show no link's values.
	b200 = model{0x2901, 0x030200, link{5, 16}, 256 << 30, 18, blackwell +
		`name=NVIDIA_B200 vbios=97.00.FA.00.09 persistence=0 c2c=0 power=195680 power_limit=1000000 temperature.0=39 margin=49 field.82=39
		memory_total=192265846784 memory_reserved=763363328 max_clock.1=1965 field.74=770461242000`}
	gb200 = model{0x2941, 0x030200, link{5, 16}, 256 << 30, 18, blackwell +
		`name=NVIDIA_GB200 vbios=97.00.B9.00.69 c2c=1 field.170=5 field.171=1 field.172=44712 field.231=0 field.232=0 field.233=0 field.185.1=467170 fabric_clique=2 fabric_mask=170
		 power=165930 power_limit=1200000
		temperature.0=27 margin=60 field.82=27 memory_total=198674743296 memory_reserved=778043392 max_clock.1=2062
		field.74=2354613000 field.269=5000000000`}
	// gb10 follows users' reports of nvidia-smi (Syllo/nvtop, issue 426): no memory, power limit, fan, ECC, serial or PCIe traffic.
	gb10 = model{0x2e12, 0x030000, link{1, 16}, 64 << 30, 0,
		`name=NVIDIA_GB10 persistence=1 events=8 virtualization=0 c2c=1 pstate=0 utilization=96 memory_utilization=0 power=48000
		temperature.0=58 field.82=0 clock.1=2405 max_clock.1=3003 throttle_bits=0 field.230=0`}
	guestGPU = model{0x26b9, 0x030000, link{}, 16 << 30, 0, anyGPU + withECC +
		`name=NVIDIA_L40S-12Q vbios=00.00.00.00.00 utilization=55 memory_utilization=20 memory_total=12884901888 memory_used=4294967296
		virtualization=2 license_product=NVIDIA_RTX_Virtual_Workstation licensed=1 license_expiry=4102444800`}
)

// hgxModules are the module ids of a baseboard's GPUs, which do not follow their addresses.
var hgxModules = []int{2, 4, 1, 3, 6, 8, 5, 7}

// parseSettings takes KEY=VALUE words, with "_" for a space in a value.
func parseSettings(prefix, words string) settings {
	parsed := settings{}
	for word := range strings.FieldsSeq(words) {
		key, value, _ := strings.Cut(word, "=")
		parsed[prefix+key] = strings.ReplaceAll(value, "_", " ")
	}
	return parsed
}

func (n *Node) loadDriver(version string, cuda int) {
	n.nvml["driver"], n.nvml["cuda"] = version, fmt.Sprint(cuda)
	flavour := "x86_64 Kernel Module"
	if version >= "560" {
		flavour = "Open Kernel Module for x86_64"
	}
	n.Write("sys/module/nvidia/version", version)
	n.Write("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX "+flavour+"  "+version)
	n.Write("dev/nvidiactl", "")
}

func (n *Node) addGPU(parent string, m model, address string, numa int) GPU {
	g := GPU{Index: len(n.GPUs), Address: address}
	g.UUID = fmt.Sprintf("GPU-%08x-0000-4000-8000-%012x", n.Serial, g.Index)
	n.GPUs = append(n.GPUs, g)
	n.addFunction(parent, function{address: address, vendor: 0x10de, device: m.device, class: m.class, best: m.link, driver: "nvidia", numa: numa, barBytes: m.barBytes})
	n.Write(fmt.Sprint("dev/nvidia", g.Index), "")

	words := fmt.Sprintf("%s bus=%s uuid=%s minor=%d", m.settings, address, g.UUID, g.Index)
	if m.class == 0x030200 {
		module := 1
		if m.nvlinks > 0 || strings.Contains(m.settings, "SXM") {
			module = hgxModules[g.Index%len(hgxModules)]
		}
		words += fmt.Sprintf(" serial=1650000%03d%03d part_number=692-%04X-0200-000 inforom_version=G520.0200.00.05 module_id=%d", n.Serial, g.Index, m.device, module)
	}
	if m.link != (link{}) {
		words += fmt.Sprintf(" generation=%d max_generation=%[1]d width=%d max_width=%[2]d", m.link.generation, m.link.lanes)
	}
	for link := range m.nvlinks {
		words += fmt.Sprintf(" nvlink.%d=1", link)
	}
	maps.Copy(n.nvml, parseSettings(g.key(""), words))

	if limit, ok := n.nvml[g.key("power_limit")]; ok {
		n.nvml[g.key("default_power_limit")] = limit
	}
	if milliwatts, ok := n.nvml[g.key("power")]; ok {
		n.nvml.rise(g.key("energy"), Traffic{Steady: evaluate(milliwatts, 0)})
		n.nvml.rise(g.key("pcie.0"), Traffic{Steady: 1e9, Burst: 0.6e9 * float64(int(1)<<m.link.generation), BurstSeconds: 0.06})
		n.nvml.rise(g.key("pcie.1"), Traffic{Steady: 0.5e9})
	}
	if m.nvlinks > 0 {
		for _, field := range []string{"field.138", "field.139"} {
			n.nvml.rise(g.key(field+".4294967295"), Traffic{Steady: 64 << 20})
			n.nvml.rise(g.key(field), Traffic{Steady: float64(64<<20) / float64(m.nvlinks)})
		}
	}
	return g
}

// setTraffic gives a GPU that is being built the same steady PCIe traffic both ways.
func (n *Node) setTraffic(g GPU, bytesPerSecond float64) {
	n.nvml.rise(g.key("pcie.0"), Traffic{Steady: bytesPerSecond})
	n.nvml.rise(g.key("pcie.1"), Traffic{Steady: bytesPerSecond})
}

func (g GPU) key(name string) string { return fmt.Sprintf("%d.%s", g.Index, name) }

// migSettings describes the MIG device at a place of a GPU.
func (g GPU) migSettings(place, gpuInstance int, profile string, gibibytes int, more string) settings {
	return parseSettings(g.key(fmt.Sprintf("mig%d.", place)), fmt.Sprintf(
		"uuid=MIG-%s-%d-%s name=NVIDIA_MIG_%s gpu_instance=%d compute_instance=0 first_slice=%d memory_total=%d memory_used=%d memory_reserved=0 %s",
		g.UUID[len("GPU-"):], gpuInstance, profile, profile, gpuInstance, place, gibibytes<<30, gibibytes<<29, more))
}

// AddMIGInstance turns MIG on and makes an instance, which can be profiled if its GPU can.
func (n *Node) AddMIGInstance(g GPU, place, gpuInstance int, migProfile string, gibibytes int) {
	n.change(func(s settings) {
		s[g.key("mig")], s[g.key("mig_pending")] = "1", "1"
		maps.Copy(s, g.migSettings(place, gpuInstance, migProfile, gibibytes, profile+fmt.Sprint("gpm.2=", 10*gpuInstance)))
	})
}
