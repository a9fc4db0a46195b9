package config

import (
	"maps"

	"gpu_node_exporter/internal/model"
)

type diag struct {
	Minimums minimums `yaml:"minimums"`
}

type minimums struct {
	MemoryBandwidth quantity `yaml:"memory_bandwidth_gbytes_per_second"`
	HostCopy        quantity `yaml:"host_copy_gbytes_per_second"`
	PeerCopy        quantity `yaml:"peer_copy_gbytes_per_second"`
	FP32            quantity `yaml:"fp32_tflops"`
	Tensor          quantity `yaml:"tensor_tflops"`
	Burn            quantity `yaml:"burn_tflops"`
	RDMA            quantity `yaml:"rdma_gbps"`
	AllReduce       quantity `yaml:"all_reduce_gbytes_per_second"`
	AllReduceNICs   quantity `yaml:"all_reduce_nics_gbytes_per_second"`
}

// byTest is in base units, and nil if there are none.
func (m minimums) byTest() map[string]float64 {
	all := map[string]float64{
		model.TestMemoryBandwidth: float64(m.MemoryBandwidth) * 1e9, model.TestHostCopy: float64(m.HostCopy) * 1e9, model.TestPeerCopy: float64(m.PeerCopy) * 1e9,
		model.TestFP32: float64(m.FP32) * 1e12, model.TestTensor: float64(m.Tensor) * 1e12, model.TestBurn: float64(m.Burn) * 1e12,
		model.TestRDMA:      float64(m.RDMA) * 1e9 / 8,
		model.TestAllReduce: float64(m.AllReduce) * 1e9, model.TestAllReduce + model.PathNICs: float64(m.AllReduceNICs) * 1e9,
	}
	maps.DeleteFunc(all, func(_ string, least float64) bool { return least == 0 })
	if len(all) == 0 {
		return nil
	}
	return all
}
