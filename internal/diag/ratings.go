package diag

import "gpu_node_exporter/internal/model"

// warnBelowRating is the share of its rated speed under which a GPU warns, by unit. A healthy H100 copies at 90 % of
// its rating and multiplies at 80 %. Products get the wider margin, since a GPU's power limit holds them back.
var warnBelowRating = map[string]float64{unitBandwidth: 0.50, unitFLOPS: 0.40}

// rating is what NVIDIA's data sheet gives, without sparsity. A figure is left out where healthy GPUs
// of the model are known to come near the share that warns, or nothing is known of them.
type rating struct{ memoryGBps, fp32TFLOPS, tensorTFLOPS float64 }

// ratings are keyed by NVML's name and not by the chip, which is also sold cut down, as the H20 is.
var ratings = map[string]rating{
	"NVIDIA A100-SXM4-40GB": {1555, 19.5, 312},
	"NVIDIA A100-PCIE-40GB": {1555, 19.5, 312},
	"NVIDIA A100-SXM4-80GB": {2039, 19.5, 312},
	"NVIDIA A100 80GB PCIe": {1935, 19.5, 312},
	"NVIDIA L40S":           {memoryGBps: 864},
	"NVIDIA H100 PCIe":      {memoryGBps: 2000},
	"NVIDIA H100 80GB HBM3": {3350, 67, 989},
	"NVIDIA H200":           {4800, 67, 989},
	"NVIDIA B200":           {memoryGBps: 7700, tensorTFLOPS: 2250},
	"NVIDIA GB200":          {memoryGBps: 8000, tensorTFLOPS: 2500},
}

// ratedSpeed is zero if there is none. It falls with the power limit, which costs less than its share of speed.
func ratedSpeed(test string, gpu model.GPU) float64 {
	r := ratings[gpu.Model]
	speed := map[string]float64{
		model.TestMemoryBandwidth: r.memoryGBps * 1e9, model.TestFP32: r.fp32TFLOPS * 1e12,
		model.TestTensor: r.tensorTFLOPS * 1e12, model.TestBurn: r.tensorTFLOPS * 1e12,
	}[test]
	if limit, usual := model.OrZero(gpu.Values.PowerLimitWatts), model.OrZero(gpu.Values.DefaultPowerLimitWatts); limit > 0 && limit < usual {
		speed *= limit / usual
	}
	return speed
}
