// Package profile describes how a node is built and set up, in a form in which nodes can be compared.
package profile

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/pcie"
)

// Version is that of the JSON. A later release may add fields, and facts of other names.
const Version = 1

// Profile leaves out what could not be read.
type Profile struct {
	Version int `json:"version"`
	// Nodes of one kind have the same Machine and GPUType. That is a PCI id, which is known without a driver.
	Machine  string `json:"machine,omitempty"`
	GPUType  string `json:"gpu_type,omitempty"`
	GPUModel string `json:"gpu_model,omitempty"`

	Facts  []Fact  `json:"facts"`
	Speeds []Speed `json:"speeds,omitempty"`
	Cables []Cable `json:"cables,omitempty"`
	// Errors names the parts that did not answer.
	Errors []string `json:"errors,omitempty"`
}

// Place says what a value is of. It is zero for the whole node.
type Place struct {
	// Device is the name that findings use, and Position one that stays when another card drops out.
	Device   string `json:"device,omitempty"`
	Position string `json:"position,omitempty"`
	// Model tells which parts are comparable.
	Model string `json:"model,omitempty"`
}

type Fact struct {
	Place
	Field string `json:"field"`
	Value string `json:"value"`
}

// Speed is a result of the last diag.
type Speed struct {
	Place
	Test  string  `json:"test"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
}

type Cable struct {
	Place
	To model.SwitchPort `json:"to"`
}

// Of takes an evaluation of all that the checks read.
func Of(e *model.Evaluation) Profile {
	p := Profile{Version: Version, Machine: e.Host.Chassis.Model, GPUModel: model.GPUModelOf(e.Health.Parts), Facts: []Fact{}}
	p.note("the host", e.Host.Failure)
	p.note("the PCI bus", e.PCI.Failure)
	p.add(Place{}, "machine", p.Machine)
	if !e.PCI.Unlistable() {
		p.add(Place{}, "gpus", fmt.Sprint(e.Health.PresentGPUs))
	}
	for _, endpoint := range e.PCI.Endpoints {
		if endpoint.Kind == model.KindGPU {
			p.GPUType = cmp.Or(p.GPUType, endpoint.ID)
		}
		p.addPath(e, endpoint)
	}
	p.addGPUs(e)
	p.addNICs(e)
	for _, t := range e.Health.DiagTests() {
		if t.Value != nil && t.Unit != "bytes" && t.Nodes == 0 {
			place := Place{Device: t.Where(), Position: cmp.Or(t.PCIAddress, t.Path)}
			if t.Device.IsPort() {
				place.Position, place.Model = t.PCIAddress+"/"+t.Device.Port, fmt.Sprint(e.PCI.Endpoint(t.PCIAddress).ID, map[bool]string{true: " in loopback"}[t.Loopback])
			}
			p.Speeds = append(p.Speeds, Speed{place, t.Test, *t.Value, t.Unit})
		}
	}
	return p
}

func (p *Profile) add(place Place, field, value string) {
	if value != "" {
		p.Facts = append(p.Facts, Fact{place, field, value})
	}
}

func (p *Profile) note(part string, failure *model.Problem) {
	if failure != nil {
		p.Errors = append(p.Errors, part+" could not be read: "+failure.Text)
	}
}

func onOrOff(on bool) string { return map[bool]string{true: "on", false: "off"}[on] }

// addPath describes the way from a GPU or NIC to its CPU by its narrowest and its slowest link.
func (p *Profile) addPath(e *model.Evaluation, endpoint model.Endpoint) {
	place, own := Place{endpoint.Address, endpoint.Address, endpoint.ID}, model.OrZero(e.PCI.Devices[endpoint.Address])
	p.note(endpoint.Address, own.Failure)
	p.add(place, "iommu", own.IOMMU)
	width, speed := math.Inf(1), math.Inf(1)
	for _, link := range e.DataLinks(endpoint) {
		now := link.Lower.Speed
		if link.Lower.Kind == model.KindGPU { // whose link slows down at idle
			now, _ = link.Best()
		}
		width, speed = min(width, model.OrZero(link.Lower.Width)), min(speed, model.OrZero(now))
	}
	if width > 0 && !math.IsInf(width, 1) {
		p.add(place, "pcie_link_width", fmt.Sprint("x", width))
	}
	if speed > 0 && !math.IsInf(speed, 1) {
		p.add(place, "pcie_link_speed", fmt.Sprint("Gen", pcie.Generation(speed)))
	}
	acs := ""
	for _, address := range endpoint.Path[:max(0, len(endpoint.Path)-1)] {
		switch port := model.OrZero(e.PCI.Devices[address]).ACS; {
		case port.Support == model.CapabilityWithheld:
			return
		case port.Support != model.CapabilityUnread:
			acs = onOrOff(port.Redirects() || acs == "on")
		}
	}
	p.add(place, "acs", acs)
}

func (p *Profile) addGPUs(e *model.Evaluation) {
	reading := model.OrZero(e.GPU)
	if reading.State != model.NVMLAttached {
		if e.HasGPU() {
			p.Errors = append(p.Errors, fmt.Sprintf("its GPUs could not be read (%s)", reading.State.Reason()))
		}
		return
	}
	p.add(Place{}, "driver_version", reading.DriverVersion)
	for _, g := range reading.Devices {
		if g.Status != model.GPUAnswering {
			p.Errors = append(p.Errors, "GPU "+g.Address+" does not answer")
			continue
		}
		place, v := Place{Device: g.Address, Position: g.Address}, g.Values
		p.add(place, "gpu_model", g.Model)
		place.Model = g.Model
		p.add(place, "vbios_version", g.VBIOS)
		if v.PowerLimitWatts != nil {
			p.add(place, "power_limit", fmt.Sprintf("%.0f W", *v.PowerLimitWatts))
		}
		if v.ECCMode != nil {
			p.add(place, "ecc", onOrOff(v.ECCMode.Current))
		}
		if v.MIGMode != nil {
			p.add(place, "mig", onOrOff(v.MIGMode.Current))
		}
		if _, failed := g.FailedTopics[model.TopicNVLink]; !failed {
			p.add(place, "nvlinks", fmt.Sprint(len(slices.DeleteFunc(slices.Clone(v.NVLink.Links), func(l model.NVLink) bool { return !l.Up }))))
		}
		if v.NVLink.SlowestSpeed != nil {
			p.add(place, "nvlink_rate", fmt.Sprintf("%.4g GB/s", *v.NVLink.SlowestSpeed/1e9))
		}
	}
}

func (p *Profile) addNICs(e *model.Evaluation) {
	reading := model.OrZero(e.RDMA)
	p.note("its RDMA devices", reading.Failure)
	active, allRead := 0, e.RDMA != nil && reading.Failure == nil
	for _, d := range reading.Devices {
		if p.note(d.Name, d.Failure); d.Failure != nil || d.HostVF {
			allRead = allRead && d.Failure == nil
			continue
		}
		card := Place{Device: d.Name, Position: cmp.Or(d.PCIAddress, d.Name)}
		p.add(card, "nic_model", cmp.Or(d.BoardID, d.Model))
		card.Model = cmp.Or(d.BoardID, d.Model)
		p.add(card, "nic_firmware_version", d.Firmware)
		p.add(card, "nic_driver_version", d.Driver.Version)
		for _, port := range d.Ports {
			if !port.Active() {
				continue
			}
			active++
			place := Place{model.PortOf(d.Name, port.Number).String(), card.Position + "/" + port.Number, card.Model}
			if port.Rate != nil {
				p.add(place, "rdma_rate", fmt.Sprintf("%g Gb/s", *port.Rate*8/1e9))
			}
			if at := slices.IndexFunc(e.Health.Cables, func(c model.CabledPort) bool { return c.Device == d.Name && c.Port == port.Number }); at >= 0 {
				p.Cables = append(p.Cables, Cable{place, e.Health.Cables[at].SwitchPort})
			}
		}
	}
	if allRead {
		p.add(Place{}, "rdma_ports", fmt.Sprint(active))
	}
}
