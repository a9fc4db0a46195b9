package runfile

import "gpu_node_exporter/internal/tool/recording"

// dcgmFields has the short names of dcgmi dmon --list, and those of other releases and of users' scripts.
var dcgmFields = map[string]field{
	"DVNAM": {role: model},
	"UUID#": {role: uuid},
	"PCBID": {role: address},

	"POWER": levelOf(recording.Power, "W", 1), "PWRUSG": levelOf(recording.Power, "W", 1), "POWINST": standInFor(recording.Power, "W", 1),
	"PMLMT": standInFor(recording.PowerLimit, "W", 1), "EPLMT": levelOf(recording.PowerLimit, "W", 1),
	"TMPTR": levelOf(recording.Temperature, celsius, 1), "GPUTMP": levelOf(recording.Temperature, celsius, 1),
	"GPUTL": levelOf(recording.Utilization, "%", 0.01), "GRUTIL": levelOf(recording.Utilization, "%", 0.01),
	"MMTMP": levelOf(recording.MemoryTemperature, celsius, 1),
	"SMCLK": levelOf(recording.SMClock, "MHz", 1e6),
	"MMCLK": levelOf(recording.MemoryClock, "MHz", 1e6),
	"MCUTL": levelOf(recording.MemoryUtilization, "%", 0.01),
	"FBUSD": levelOf(recording.MemoryUsed, "MiB", mebibyte),
	"GRACT": levelOf(recording.GraphicsActive, ratio, 1),
	"SMACT": levelOf(recording.SMActive, ratio, 1),
	"SMOCC": levelOf(recording.SMOccupancy, ratio, 1),
	"TENSO": levelOf(recording.TensorActive, ratio, 1),
	"DRAMA": levelOf(recording.DRAMActive, ratio, 1),
	"FP64A": levelOf(recording.FP64Active, ratio, 1),
	"FP32A": levelOf(recording.FP32Active, ratio, 1),
	"FP16A": levelOf(recording.FP16Active, ratio, 1),
	"PCIRX": levelOf(recording.PCIeRx, "", 1), "RXTPT": levelOf(recording.PCIeRx, "KB/s", 1024),
	"PCITX": levelOf(recording.PCIeTx, "", 1), "TXTPT": levelOf(recording.PCIeTx, "KB/s", 1024),
	"NVLRX": levelOf(recording.NVLinkRx, "", 1),
	"NVLTX": levelOf(recording.NVLinkTx, "", 1),

	"TOTEC": totalOf(recording.Energy, "mJ", 1e-3),
	"PVIOL": totalOf(recording.ThrottledPowerCap, "ns", 1e-9), "PWRVIO": totalOf(recording.ThrottledPowerCap, "ns", 1e-9),
	"TVIOL": totalOf(recording.ThrottledThermal, "ns", 1e-9), "THERMVIO": totalOf(recording.ThrottledThermal, "ns", 1e-9),
	"DVCCTR": {role: mask},
	"XIDER":  {role: lastXid, measure: recording.FaultCode},
}

// smiDmonFields has the columns of nvidia-smi dmon, in upper case.
var smiDmonFields = map[string]field{
	"PWR":   levelOf(recording.Power, "W", 1),
	"GTEMP": levelOf(recording.Temperature, celsius, 1), "TEMP": levelOf(recording.Temperature, celsius, 1),
	"MTEMP": levelOf(recording.MemoryTemperature, celsius, 1),
	"SM":    levelOf(recording.Utilization, "%", 0.01),
	"MEM":   levelOf(recording.MemoryUtilization, "%", 0.01),
	"MCLK":  levelOf(recording.MemoryClock, "MHz", 1e6),
	"PCLK":  levelOf(recording.SMClock, "MHz", 1e6),
	"FB":    levelOf(recording.MemoryUsed, "MB", mebibyte),
	"RXPCI": standInFor(recording.PCIeRx, "MB/s", 1e6),
	"TXPCI": standInFor(recording.PCIeTx, "MB/s", 1e6),
	"PVIOL": {role: share, measure: recording.ThrottledPowerCap, unit: "%", scale: 0.01},
	"TVIOL": {role: share, measure: recording.ThrottledThermal, unit: "bool", scale: 1},

	// These come with --gpm-metrics.
	"GRACT":  levelOf(recording.GraphicsActive, "%", 0.01),
	"SMUTIL": levelOf(recording.SMActive, "%", 0.01),
	"SMOCC":  levelOf(recording.SMOccupancy, "%", 0.01),
	"MMAACT": levelOf(recording.TensorActive, "%", 0.01),
	"DRAM":   levelOf(recording.DRAMActive, "%", 0.01),
	"FP64":   levelOf(recording.FP64Active, "%", 0.01),
	"FP32":   levelOf(recording.FP32Active, "%", 0.01),
	"FP16":   levelOf(recording.FP16Active, "%", 0.01),
	"PCIRX":  levelOf(recording.PCIeRx, "MiB/s", mebibyte),
	"PCITX":  levelOf(recording.PCIeTx, "MiB/s", mebibyte),
	"NVLRX":  levelOf(recording.NVLinkRx, "MiB/s", mebibyte),
	"NVLTX":  levelOf(recording.NVLinkTx, "MiB/s", mebibyte),
}
