package status

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/verdict"
	"gpu_node_exporter/internal/monitor"
)

// view words one report.
type view struct{ *monitor.Report }

func renderReport(report *monitor.Report) markup {
	v := view{report}
	return v.verdict() + v.findings() + v.gpus() + markup(trafficSection) + v.ports() + v.faults()
}

func (v view) verdict() markup {
	judged := verdict.Of(v.Report)
	word, gist, _ := strings.Cut(judged.Summary, ": ")
	return element(`section id="verdict"`+attribute("class", string(judged.Status)),
		element("strong", plain(word)), " ", element("span", plain(gist)), " ", element("small", "Read at ", clock(v.Time))) + "\n"
}

func clock(t time.Time) markup { return element("time", plain(t.UTC().Format(time.DateTime)), " UTC") }

func (v view) findings() markup {
	var cards []markup
	for _, f := range v.Health.Findings {
		cards = append(cards, element("article"+attribute("class", string(f.Severity)),
			element("h3", badge(f.Severity, plain(f.Severity)), " ", element("code", plain(f.Check)), " ", v.deviceName(f.Device)),
			element("p", plain(f.Evidence)),
			element(`p class="action"`, element("code", plain(f.Action)), " ", plain(f.Action.Sentence()))))
	}
	if len(cards) == 0 {
		cards = append(cards, note("None."))
	}
	return section("findings", "Findings", join(cards), v.unknown(), v.unwatched())
}

// deviceName adds the name that people know a PCI address by.
func (v view) deviceName(device string) markup {
	if name := v.gpuName(device); name != "" {
		return plainf("%s (%s)", name, device)
	}
	if v.PCI != nil {
		for _, endpoint := range v.PCI.Endpoints {
			if endpoint.Address == device && len(endpoint.RDMANames) > 0 {
				return plainf("%s (%s)", strings.Join(endpoint.RDMANames, ", "), device)
			}
		}
	}
	return plain(cmp.Or(device, "the whole node"))
}

var reasons = map[health.Reason]string{
	health.NoPrivilege:     "the exporter lacks the privilege",
	health.NoLibrary:       "the NVML library was not found",
	health.NoDriver:        "the NVIDIA driver is not loaded",
	health.VersionMismatch: "the NVML library and the driver differ in version",
	health.Released:        "NVML has been released",
	health.Starting:        "the exporter is starting",
	health.NoAnswer:        "a device or the driver does not answer",
	health.Unreadable:      "a value could not be read",
}

func (v view) unknown() (notes markup) {
	checks := map[health.Reason][]string{}
	for _, u := range v.Health.Unknown {
		checks[u.Reason] = append(checks[u.Reason], string(u.Check))
	}
	for _, reason := range slices.Sorted(maps.Keys(checks)) {
		notes += note(badge(health.StatusUnknown, "unknown"), " Not checked, because ", plain(cmp.Or(reasons[reason], string(reason))), ": ",
			element("code", plain(strings.Join(checks[reason], ", "))))
	}
	return notes
}

// unwatched keeps a verdict on part of the node from passing for one on all of it.
func (v view) unwatched() markup {
	var sources []string
	for source, off := range map[string]bool{"NVML": v.GPU == nil, "RDMA ports": v.RDMA == nil, "the kernel log": v.Events == nil} {
		if off {
			sources = append(sources, source)
		}
	}
	if len(sources) == 0 {
		return ""
	}
	slices.Sort(sources)
	return note(badge(health.StatusUnknown, "unknown"), " The verdict leaves out what no collector reads: ", plain(strings.Join(sources, ", ")), ".")
}

// state shows a device's worst finding, or else a word for how it is.
func (v view) state(concerns func(health.Finding) bool, level health.Status, word string) markup {
	if i := slices.IndexFunc(v.Health.Findings, func(f health.Finding) bool { return f.Severity != health.Advice && concerns(f) }); i >= 0 {
		worst := v.Health.Findings[i]
		return badge(worst.Severity, plain(worst.Check))
	}
	return badge(level, plain(word))
}

// onPathTo reports whether a finding is about a card, or about a bridge between it and the CPU.
func (v view) onPathTo(address string, f health.Finding) bool {
	if v.PCI != nil {
		for _, endpoint := range v.PCI.Endpoints {
			if endpoint.Address == address {
				return slices.Contains(endpoint.Path, f.Device)
			}
		}
	}
	return address != "" && f.Device == address
}

// problem tells why a table may lack rows or values.
func problem(what markup, err error) markup {
	if err == nil {
		return ""
	}
	return note(what, ": ", plain(err.Error()))
}
