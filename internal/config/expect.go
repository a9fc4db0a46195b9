package config

import (
	"go.yaml.in/yaml/v3"

	"gpu_node_exporter/internal/health"
)

type expect struct {
	GPUs            count       `yaml:"gpus"`
	DriverVersion   string      `yaml:"driver_version"`
	VBIOSVersion    string      `yaml:"vbios_version"`
	NVLinks         count       `yaml:"nvlinks"`
	PowerLimitWatts quantity    `yaml:"power_limit_watts"`
	ECC             *bool       `yaml:"ecc"`
	RDMA            []portGroup `yaml:"rdma"`
}

type portGroup struct {
	Devices         pattern  `yaml:"devices"`
	Ports           count    `yaml:"ports"`
	Gbps            quantity `yaml:"gbps"`
	FirmwareVersion string   `yaml:"firmware_version"`
}

func (e expect) expectations() health.Expectations {
	all := health.Expectations{
		GPUs: int(e.GPUs), DriverVersion: e.DriverVersion, VBIOS: e.VBIOSVersion, NVLinks: int(e.NVLinks), PowerLimitWatts: float64(e.PowerLimitWatts), ECC: e.ECC,
	}
	for _, g := range e.RDMA {
		all.RDMA = append(all.RDMA, health.PortGroup{Devices: g.Devices.orAll(), Ports: int(g.Ports), Rate: float64(g.Gbps) * 1e9 / 8, Firmware: g.FirmwareVersion})
	}
	return all
}

type kind struct {
	Match  match  `yaml:"match"`
	Expect expect `yaml:"expect"`
}

type match struct {
	GPUModel pattern `yaml:"gpu_model"`
	Machine  pattern `yaml:"machine"`
	Host     pattern `yaml:"host"`
}

// kindsIn takes a file whose keys have been checked. It decodes each kind over the common expectations, so that it keeps those which it leaves out.
func kindsIn(content []byte, common expect) (kinds []health.NodeKind, err error) {
	var f struct{ Kinds []yaml.Node }
	if err := yaml.Unmarshal(content, &f); err != nil {
		return nil, reword(err)
	}
	for _, node := range f.Kinds {
		k := kind{Expect: common}
		if common.ECC != nil { // the library writes through a pointer
			k.Expect.ECC = new(*common.ECC)
		}
		if err := node.Decode(&k); err != nil {
			return nil, reword(err)
		}
		m := k.Match
		if m == (match{}) {
			return nil, at(&node, "this kind has no gpu_model, machine or host to match")
		}
		kinds = append(kinds, health.NodeKind{GPUModel: m.GPUModel.expression, Machine: m.Machine.expression, Host: m.Host.expression, Expect: k.Expect.expectations()})
	}
	return kinds, nil
}
