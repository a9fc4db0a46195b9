package health

import (
	"cmp"
	"regexp"
	"slices"

	"gpu_node_exporter/internal/model"
)

// Expectations says how a site builds its nodes. A zero field expects nothing.
type Expectations struct {
	GPUs          int    `json:"gpus,omitempty"`
	DriverVersion string `json:"driver_version,omitempty"`
	// These four apply to each GPU.
	VBIOS           string          `json:"vbios_version,omitempty"`
	NVLinks         int             `json:"nvlinks,omitempty"`
	PowerLimitWatts float64         `json:"power_limit_watts,omitempty"`
	ECC             *bool           `json:"ecc,omitempty"`
	RDMA            []PortGroup     `json:"rdma,omitempty"`
	Mounts          []ExpectedMount `json:"mounts,omitempty"`
	IMEX            bool            `json:"imex,omitempty"`
}

// ExpectedMount is a path that must be mounted, with some of its bytes and inodes free.
type ExpectedMount struct {
	Path         string  `json:"path" redact:"label"`
	MinFreeRatio float64 `json:"min_free_ratio,omitempty"`
}

// SiteChecks covers every kind of node, since the readings are what tells the kind.
func (p Policy) SiteChecks() model.SiteChecks {
	site := model.SiteChecks{Scripts: p.Scripts}
	for _, kind := range append([]NodeKind{{Expect: p.Expect}}, p.Kinds...) {
		site.IMEX = site.IMEX || kind.Expect.IMEX
		for _, mount := range kind.Expect.Mounts {
			site.Mounts = model.Union(site.Mounts, []string{mount.Path})
		}
	}
	return site
}

// PortGroup is what is expected of the RDMA devices whose names match. A device belongs to the first group that it matches.
type PortGroup struct {
	Devices *regexp.Regexp `json:"devices"`
	// Ports is how many should be up, and Rate the least that each should run at, in bytes per second.
	Ports    int     `json:"ports,omitempty"`
	Rate     float64 `json:"rate,omitempty"`
	Firmware string  `json:"firmware_version,omitempty"`
}

// GroupIndex returns the index of a device's group, or -1.
func (e Expectations) GroupIndex(device string) int {
	return slices.IndexFunc(e.RDMA, func(g PortGroup) bool { return g.Devices != nil && g.Devices.MatchString(device) })
}

// Group returns a zero group for a device that is in none.
func (e Expectations) Group(device string) PortGroup {
	if i := e.GroupIndex(device); i >= 0 {
		return e.RDMA[i]
	}
	return PortGroup{}
}

// NodeKind is what is expected of the nodes that match all of its patterns. A nil pattern matches any.
type NodeKind struct {
	GPUModel *regexp.Regexp `json:"gpu_model,omitempty"`
	Machine  *regexp.Regexp `json:"machine,omitempty"`
	Host     *regexp.Regexp `json:"host,omitempty"`
	Expect   Expectations   `json:"expect,omitzero"`
}

// OptionsFor returns the options that are in force on a node, without the kinds.
func OptionsFor(catalogue Catalogue, s *model.Snapshot, before Memory, options Options) Options {
	return learn(catalogue, s, before, options).Options
}

// forThisNode returns options with only what is expected of the node, and no kinds.
// While the node's kind cannot be told they expect nothing, since another kind's count of GPUs would drain it, and the reason is returned.
func (v *View) forThisNode() (Options, model.Reason) {
	options := v.Options
	var reason model.Reason
	options.Expect, reason = v.expectations()
	options.Kinds, options.ExpectGPUs = nil, cmp.Or(options.ExpectGPUs, options.Expect.GPUs)
	return options, reason
}

func (v *View) expectations() (Expectations, model.Reason) {
	known := v.memory.Inventory
	gpuModel := model.GPUModelOf(known.Parts)
	matches := func(pattern *regexp.Regexp, value string) bool { return pattern == nil || pattern.MatchString(value) }
	for _, kind := range v.Options.Kinds {
		switch {
		case (kind.Host != nil || kind.Machine != nil) && known.Host == "" && v.Host.Failure != nil:
			return Expectations{}, model.Unreadable
		case !matches(kind.Host, known.Host) || !matches(kind.Machine, known.Chassis.Model):
		case kind.GPUModel != nil && gpuModel == "" && (len(v.GPUs) > 0 || v.PCI.Unlistable()):
			return Expectations{}, v.NoDriverDataReason()
		case matches(kind.GPUModel, gpuModel):
			return kind.Expect, ""
		}
	}
	return v.Options.Expect, ""
}

// NoDriverDataReason says why NVML has not told something that it knows whenever it works.
func (v *View) NoDriverDataReason() model.Reason {
	switch {
	case v.GPU == nil:
		return Skipped
	case v.GPU.State == model.NVMLAttached:
		return model.Unreadable
	default:
		return v.GPU.State.Reason()
	}
}
