package config

import (
	"fmt"
	"path"
	"strconv"

	"go.yaml.in/yaml/v3"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/sys/text"
)

type expect struct {
	GPUs            count       `yaml:"gpus"`
	DriverVersion   string      `yaml:"driver_version"`
	VBIOSVersion    string      `yaml:"vbios_version"`
	NVLinks         count       `yaml:"nvlinks"`
	PowerLimitWatts quantity    `yaml:"power_limit_watts"`
	ECC             *bool       `yaml:"ecc"`
	RDMA            []portGroup `yaml:"rdma"`
	Mounts          []mount     `yaml:"mounts"`
	IMEX            bool        `yaml:"imex"`
}

type mount health.ExpectedMount

func (m *mount) UnmarshalYAML(node *yaml.Node) error {
	err := mapping(node, func(key, value *yaml.Node) (err error) {
		switch key.Value {
		case "path":
			if m.Path = path.Clean(value.Value); !path.IsAbs(m.Path) || text.Printable(m.Path) != m.Path {
				return invalid(value, "an absolute path")
			}
		case "min_free_ratio":
			if m.MinFreeRatio, err = strconv.ParseFloat(value.Value, 64); err != nil || !(m.MinFreeRatio >= 0 && m.MinFreeRatio < 1) {
				return invalid(value, "a ratio from 0 up to 1, such as 0.05")
			}
		default:
			return at(key, fmt.Sprintf("unknown key %.60q", key.Value))
		}
		return nil
	})
	if err == nil && m.Path == "" {
		return at(node, "this mount has no path")
	}
	return err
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
		IMEX: e.IMEX,
	}
	for _, m := range e.Mounts {
		all.Mounts = append(all.Mounts, health.ExpectedMount(m))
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

// kindsOf takes those whose keys have been checked. It decodes each over the common expectations, so that it keeps those which it leaves out.
func kindsOf(nodes []yaml.Node, common expect) (kinds []health.NodeKind, err error) {
	for _, node := range nodes {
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
