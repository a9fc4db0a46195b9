package health

import "slices"

// gpuOut are the ways in which a GPU is out of reach. The first that holds hides all else about it.
var gpuOut = []Check{GPUOffBus, GPUMissing, GPUBARUnassigned, GPUFirmwareMissing, GPUInitFailed, GPUDriverMissing, GPUUnresponsive}

// hiddenBy makes one fault one finding: it names the findings of the same device that tell more.
var hiddenBy = map[Check][]Check{
	GPURecoveryAction:   {Xid},
	GPURowRemapFailed:   {Xid, GPURecoveryAction},
	GPUECCUncorrectable: {Xid, GPURecoveryAction, GPURowRemapFailed},
	GPURowRemapPending:  {Xid, GPURecoveryAction, GPURowRemapFailed, GPUECCUncorrectable},
	NVLinkDown:          {Xid, FabricFailed, FabricNotStarted},
	PCIeLinkDegraded:    {Xid},
	PCIeErrors:          {Xid},
}

func (e *evaluation) hidden(s subject) bool {
	betters := gpuOut
	if i := slices.Index(gpuOut, s.check); i >= 0 {
		betters = gpuOut[:i]
	}
	holds := func(check Check) bool { return e.holds(check, s.device) }
	// A finding about the node hides none: gpu_missing can be one.
	return e.symptoms[s] || s.device != "" && (slices.ContainsFunc(betters, holds) || slices.ContainsFunc(hiddenBy[s.check], holds))
}

func (e *evaluation) isOut(address string) bool {
	return address != "" && slices.ContainsFunc(e.findings, func(f Finding) bool { return f.Device == address && slices.Contains(gpuOut, f.Check) })
}
