package kernlog

import (
	"time"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
)

// Kind is a kind of Event. That of a fault is a label value, and so never changes.
type Kind string

// The kinds of fault that code refers to. The others are only rows of the table.
const (
	Xid                   Kind = "xid"
	SXid                  Kind = "sxid"
	FallenOffBus          Kind = "fallen_off_bus"
	ProbeFailed           Kind = "probe_failed"
	InitFailed            Kind = "init_failed"
	FirmwareLoadFailed    Kind = "firmware_load_failed"
	APIMismatch           Kind = "api_mismatch"
	BARUnassigned         Kind = "bar_unassigned"
	GSPTimeout            Kind = "gsp_timeout"
	UVMFatal              Kind = "uvm_fatal"
	ResetRequired         Kind = "reset_required"
	NVLinkDiscovery       Kind = "nvlink_discovery_failed"
	FabricManagerStopped  Kind = "fabric_manager_stopped"
	DriverHang            Kind = "driver_hang"
	DriverOops            Kind = "driver_oops"
	GPUUnavailable        Kind = "gpu_unavailable"
	AERCorrectable        Kind = "aer_correctable"
	AERNonFatal           Kind = "aer_nonfatal"
	AERFatal              Kind = "aer_fatal"
	PCIeDPC               Kind = "pcie_dpc"
	DeviceInaccessible    Kind = "device_inaccessible"
	IOMMUFault            Kind = "iommu_fault"
	HostMemoryCorrected   Kind = "host_memory_corrected"
	HostMemoryUncorrected Kind = "host_memory_uncorrected"
	NICHealth             Kind = "nic_health"
	NICCommandTimeout     Kind = "nic_cmd_timeout"
	NICModuleError        Kind = "nic_module_error"
	NICTemperature        Kind = "nic_temperature"
	NICTxTimeout          Kind = "nic_tx_timeout"
	NICCQEError           Kind = "nic_cqe_error"
	NICLinkDown           Kind = "nic_link_down"
	NICProbeFailed        Kind = "nic_probe_failed"
	NICDriverHang         Kind = "nic_driver_hang"
	FabricOutOfSync       Kind = "fabric_out_of_sync"
	NVMeDown              Kind = "nvme_controller_down"
	NVMeDisabled          Kind = "nvme_disabled"
	FileSystemFailed      Kind = "filesystem_failed"
	VolumeFailed          Kind = "volume_failed"
	LastBootCrashed       Kind = "last_boot_crashed"
	NFSNotResponding      Kind = "nfs_not_responding"
	LustreDisconnected    Kind = "lustre_connection_lost"
	NCCLCompletionError   Kind = "nccl_completion_error"
	NCCLPortError         Kind = "nccl_port_error"
	NCCLTimeout           Kind = "nccl_timeout"
)

// These kinds are not faults: they end some, or change what later lines mean.
const (
	Booted       Kind = "booted"
	DriverLoaded Kind = "driver_loaded"
	NICStarted   Kind = "nic_started"
	CableChanged Kind = "cable_changed"
	// gpuReset is what an Xid 154 can report.
	gpuReset           Kind = "gpu_reset"
	nvswitchOpened     Kind = "nvswitch_opened"
	nicLinkUp          Kind = "nic_link_up"
	nvmeReady          Kind = "nvme_ready"
	fileSystemReleased Kind = "filesystem_released"
	volumeReleased     Kind = "volume_released"
	nfsResponding      Kind = "nfs_responding"
	lustreConnected    Kind = "lustre_connected"
	passedThrough      Kind = "passed_through"
	harmless           Kind = "harmless"
)

// Level says how much a fault tells against its host.
type Level uint8

// The levels, from least to most.
const (
	// Notice is what working machines print too.
	Notice Level = iota + 1
	// Consequence is what a fault elsewhere sets off.
	Consequence
	// Error may as well be caused by software, or by a device that no job needs.
	Error
	// Failure leaves a device or the node unfit for work.
	Failure
)

// counting says which lines of one device are one fault.
type counting uint8

const (
	eachLine counting = iota
	// eachIncident joins the lines that come within incidentWindow of each other.
	eachIncident
	// eachReport is eachLine, but for another subsystem's report of the same error.
	eachReport
)

// Remedy is what to do. Advice is empty where the action's own sentence says it.
type Remedy struct {
	Action action.Action
	Advice string
}

// row is all that is known about a kind. A row with no level is not a fault.
type row struct {
	kind   Kind
	name   string
	level  Level
	remedy Remedy
	// cause is set where the remedy implies another.
	cause  cause.Cause
	counts counting
	// stack is set if the patterns only open a stack trace, which must then lead into NVIDIA's driver.
	stack stackRule
	// endedBy and holds end a finding, as a reboot always does.
	endedBy []Kind
	holds   time.Duration
	// follows lists the kinds that can cause this one.
	follows []Kind
	// beforeStart is the remedy for a GPU that fails to start after this fault.
	beforeStart Remedy
	patterns    []pattern
}

var (
	byDriverLoad = []Kind{DriverLoaded}
	byNICStart   = []Kind{NICStarted}

	installFirmware     = Remedy{action.FixDriver, "Install the firmware of the driver's exact version, rebuild the initramfs and reboot."}
	widenAddressRange   = Remedy{action.FixConfig, "Turn on Above 4G Decoding, or boot with pci=realloc."}
	replaceDIMM         = Remedy{action.ContactVendor, "So many corrected errors mean that a DIMM is failing, and they slow the host. Have it replaced."}
	checkStorage        = Remedy{action.Investigate, "Check the file server, and the network between it and this node. Programs that use its files hang meanwhile."}
	nicIsGone           = Remedy{action.PowerCycle, "The driver could not recover the NIC. Drain the node and power it off and on. If the fault returns, check the NIC's cooling."}
	heldByAnotherDriver = Remedy{action.FixDriver, "Another driver holds the GPU. Unless it is meant for a VM, blacklist nouveau, rebuild the initramfs and reboot."}
)

// table is tried in order, and the first pattern that matches decides. Xids, the kernel's SXids, the driver's
// messages of several lines and the firmware's error records need more than a pattern, and have a file each.
var table = []row{
	{kind: harmless, patterns: []pattern{
		{from: nvidiaDevice, text: "Direct firmware load for nvidia/*/gsp_log"},
		{from: anyDevice, text: "*): Link Down/Up ignored"},
	}},
	{kind: Booted, patterns: []pattern{{text: "Linux version "}}},
	{kind: DriverLoaded, patterns: []pattern{{from: nvrm, text: "loading NVIDIA"}}},
	{kind: passedThrough, patterns: []pattern{
		{from: nvrm, text: "GPU {address} is already bound to *vfio"},
		{from: nvrm, text: "GPU {address} is already bound to pci-stub"},
	}},
	{kind: NICStarted, patterns: []pattern{{from: mlx5, text: "firmware version: "}, {from: mlx5, text: "health recovery succeeded"}}},
	// The fabric manager logs no start of its own, but opens each NVSwitch as it starts.
	{kind: nvswitchOpened, patterns: []pattern{{text: "nvidia-nvswitch*: open (major=", keywords: []string{": open (major="}, common: true}}},
	{kind: CableChanged, patterns: []pattern{{from: mlx5, text: "Port module event: "}}},
	{kind: nicLinkUp, patterns: []pattern{{from: mlx5, text: "Link up", keywords: []string{": Link up"}}}},
	{kind: nvmeReady, patterns: []pattern{{text: "nvme {device}: * default/read/poll queues"}}},
	{kind: fileSystemReleased, patterns: []pattern{
		{text: "EXT4-fs ({device}): *mounted filesystem"}, {text: "EXT4-fs ({device}): unmounting filesystem"}, {text: "XFS ({device}): Unmounting Filesystem"},
		{text: "BTRFS info (device {device}*last unmount of filesystem"},
	}},
	{kind: volumeReleased},
	{kind: nfsResponding, patterns: []pattern{{text: "nfs: server {device} OK"}}},
	{kind: lustreConnected, patterns: []pattern{{text: "Lustre: {device}: Connection restored"}}},

	{kind: Xid, level: Error, endedBy: []Kind{DriverLoaded, gpuReset}},
	{
		kind: SXid, level: Error, counts: eachReport, endedBy: byDriverLoad,
		patterns: []pattern{
			{from: program, text: "detected NVSwitch fatal error {code}*pci bus id {address}", severity: Fatal},
			{from: program, text: "detected NVSwitch non-fatal error {code}*pci bus id {address}", severity: NonFatal},
		},
	},
	{
		kind: FallenOffBus, name: "GPU fell off the bus", level: Failure, remedy: Remedy{Action: action.PowerCycle},
		endedBy: byDriverLoad,
	},
	{
		kind: ProbeFailed, name: "the driver could not take the GPU", level: Failure, remedy: Remedy{Action: action.PowerCycle},
		endedBy: byDriverLoad, follows: []Kind{BARUnassigned, FallenOffBus, DeviceInaccessible},
		patterns: []pattern{
			{text: "nvidia: probe of {address} failed", atProbe: true},
			{from: nvidiaDevice, text: "probe with driver nvidia failed", atProbe: true},
			{from: nvrm, text: "GPU {address} is already bound to ", remedy: heldByAnotherDriver, unconfirmed: true},
			{from: nvrm, text: "The NVIDIA probe routine was not called", remedy: heldByAnotherDriver, unconfirmed: true},
		},
	},
	{
		kind: InitFailed, name: "the driver could not start the GPU", level: Failure, remedy: Remedy{Action: action.PowerCycle},
		endedBy: byDriverLoad, follows: []Kind{FirmwareLoadFailed, FallenOffBus, BARUnassigned, IOMMUFault, DeviceInaccessible},
		patterns: []pattern{{from: nvrm, text: "RmInitAdapter failed"}},
	},
	{
		kind: FirmwareLoadFailed, name: "GPU firmware could not be loaded", level: Failure, remedy: installFirmware,
		endedBy: byDriverLoad, beforeStart: installFirmware,
		patterns: []pattern{{from: nvidiaDevice, text: "Direct firmware load for nvidia/*gsp", common: true}},
	},
	{
		kind: APIMismatch, name: "NVIDIA library and kernel module differ in version", level: Failure,
		remedy:   Remedy{action.FixDriver, "Reboot, or unload and load the NVIDIA modules. If the fault stays, remove the packages of the other version."},
		endedBy:  byDriverLoad,
		patterns: []pattern{{from: nvrm, text: "API mismatch: the client"}, {from: nvrm, text: "API mismatch:", common: true}},
	},
	{
		kind: BARUnassigned, name: "the GPU was given no address range (BAR)", level: Failure, remedy: widenAddressRange,
		endedBy: byDriverLoad, beforeStart: widenAddressRange,
		patterns: []pattern{
			{from: nvrm, text: "BAR* is * @ 0x*(PCI:{address}", keywords: []string{"NVRM: BAR"}, atProbe: true, common: true},
			{from: nvrm, text: "This PCI I/O region assigned*BAR* is *(PCI:{address}", atProbe: true, common: true},
		},
	},
	{
		kind: GSPTimeout, name: "the GPU's firmware did not answer in time", level: Error, counts: eachIncident,
		remedy:  Remedy{action.Investigate, "If nvidia-smi hangs or an Xid follows, drain the node and reboot it. Some working GPUs miss heartbeats."},
		endedBy: byDriverLoad,
		patterns: []pattern{
			{from: nvrm, text: "Heartbeat timed out, currentTimeMs"},
			{from: nvrm, text: "GSP RM heartbeat timed out"},
			{from: nvrm, text: "LibOS heartbeat timed out"},
			{from: nvrm, text: "* GSP Timeout "},
		},
	},
	{
		kind: UVMFatal, name: "fatal error of unified memory", level: Failure, cause: cause.Setup, counts: eachReport,
		remedy:  Remedy{action.RebootNode, "Drain the node and reboot it. CUDA starts on none of its GPUs, though nvidia-smi may look normal."},
		endedBy: byDriverLoad, follows: []Kind{Xid, FallenOffBus},
		patterns: []pattern{
			{from: nvrm, text: "uvm encountered global fatal error"},
			{text: "nvidia-uvm: *Encountered a global fatal error"},
		},
	},
	{
		kind: ResetRequired, name: "the driver says that a GPU needs a reset", level: Failure, counts: eachIncident, remedy: Remedy{Action: action.ResetGPU},
		endedBy: []Kind{DriverLoaded, gpuReset}, holds: 10 * time.Minute, follows: []Kind{Xid},
		patterns: []pattern{{from: nvrm, text: "*Reset required [NV_ERR_RESET_REQUIRED]"}},
	},
	{
		kind: NVLinkDiscovery, name: "NVLink discovery failed", level: Failure, counts: eachIncident,
		remedy:  Remedy{action.CheckFabric, "Drain the node. Check the fabric manager or the NVLink switch, then reset the GPUs or reboot."},
		endedBy: byDriverLoad, holds: 10 * time.Minute,
		patterns: []pattern{
			{from: nvrm, text: "Failed to update Rx Detect Link mask"},
			{from: nvrm, text: "Getting peer*postRxDetLinkMask failed"},
		},
	},
	{
		kind: FabricOutOfSync, name: "the driver's view of the NVLink fabric is out of date", level: Error, counts: eachIncident,
		remedy:  Remedy{action.CheckFabric, "Drain the node, reset its GPUs and restart the fabric manager. Until then, jobs that use NVLink multicast fail."},
		endedBy: []Kind{DriverLoaded, gpuReset}, holds: time.Hour,
		patterns: []pattern{{from: nvrm, text: "*[NV_ERR_FABRIC_STATE_OUT_OF_SYNC]"}},
	},
	{
		kind: FabricManagerStopped, name: "the fabric manager stopped, which ended all work on the GPUs", level: Failure,
		remedy:   Remedy{action.CheckFabric, "Start nvidia-fabricmanager, and read in its log why it stopped."},
		endedBy:  []Kind{DriverLoaded, nvswitchOpened},
		patterns: []pattern{{from: nvrm, text: "nvidia-fabricmanager daemon shutdown detected"}},
	},
	{
		kind: DriverHang, name: "a task or CPU hung inside the NVIDIA driver", level: Failure, cause: cause.Setup, stack: anyFrame,
		remedy:  Remedy{action.RebootNode, "Drain the node and reboot it: a task that hangs there cannot be killed."},
		endedBy: byDriverLoad, follows: []Kind{Xid, FallenOffBus},
		patterns: []pattern{
			{text: "INFO: task * for more than "},
			{text: "watchdog: BUG: soft lockup", lockup: true},
			{text: "NMI watchdog: BUG: soft lockup", lockup: true},
			{text: "BUG: soft lockup", lockup: true},
			{text: "watchdog: *Watchdog detected hard LOCKUP", lockup: true},
			{text: "NMI watchdog: Watchdog detected hard LOCKUP", lockup: true},
			{text: "Watchdog detected hard LOCKUP", lockup: true},
		},
	},
	{
		kind: DriverOops, name: "the kernel crashed inside the NVIDIA driver", level: Failure, cause: cause.Setup, stack: topFrame,
		remedy:  Remedy{action.RebootNode, "Drain the node and reboot it. If the fault returns, change the driver's version."},
		endedBy: byDriverLoad, follows: []Kind{Xid, FallenOffBus},
		patterns: []pattern{
			{text: "BUG: kernel NULL pointer dereference"},
			{text: "BUG: unable to handle "},
			{text: "Unable to handle kernel "},
			{text: "general protection fault"},
			{text: "Oops: general protection fault"},
			{text: "kernel BUG at "},
			{text: "divide error: "},
			{text: "Oops: divide error: "},
		},
	},
	{
		// It comes only from NVML's events.
		kind: GPUUnavailable, name: "the driver marked the GPU as unavailable", level: Failure, remedy: Remedy{Action: action.RebootNode},
		endedBy: []Kind{DriverLoaded, gpuReset},
	},
	{
		kind: "peermem_load_failed", name: "the peer memory module could not be loaded", level: Error, counts: eachIncident,
		remedy: Remedy{action.FixDriver, "Unless jobs use DMA-BUF for GPUDirect RDMA, rebuild the NVIDIA driver after installing OFED."},
		patterns: []pattern{
			{text: "nvidia_peermem: Unknown symbol"},
			{text: "nvidia_peermem: disagrees about version"},
			{text: "nv_peer_mem: Unknown symbol"},
			{text: "nv_peer_mem: disagrees about version"},
		},
	},

	{
		kind: AERCorrectable, name: "corrected PCIe error", level: Notice, remedy: Remedy{Action: action.Ignore},
		patterns: []pattern{{from: anyDevice, text: "PCIe Bus Error: severity=Correct"}},
	},
	{
		kind: AERNonFatal, name: "uncorrectable PCIe error", level: Failure, remedy: Remedy{Action: action.Reseat}, holds: time.Hour,
		patterns: []pattern{{from: anyDevice, text: "PCIe Bus Error: severity=Uncorrect*(Non-Fatal)"}},
	},
	{
		kind: AERFatal, name: "fatal PCIe error", level: Failure, remedy: Remedy{Action: action.Reseat},
		patterns: []pattern{{from: anyDevice, text: "PCIe Bus Error: severity=Uncorrect*(Fatal)"}},
	},
	{
		kind: PCIeDPC, name: "a PCIe port cut its link to contain an error", level: Failure, remedy: Remedy{Action: action.Reseat},
		patterns: []pattern{{from: anyDevice, text: "*containment event, status"}},
	},
	{
		kind: "pcie_link_down", name: "PCIe link went down", level: Failure, remedy: Remedy{Action: action.Reseat},
		patterns: []pattern{{from: anyDevice, text: "Slot(*): Link Down"}, {from: anyDevice, text: "slot(*): Link Down"}},
	},
	{
		kind: DeviceInaccessible, name: "the device does not answer on the bus", level: Failure, counts: eachIncident,
		remedy:  Remedy{action.PowerCycle, "If it is a GPU or NIC, drain the node and power it off and on."},
		endedBy: byNICStart, holds: time.Hour,
		patterns: []pattern{
			{from: anyDevice, text: "Unable to change power state from *device inaccessible"},
			{from: anyDevice, text: "can't change power state from *(config space inaccessible)", common: true},
		},
	},
	{
		kind: "pcie_bandwidth_limited", name: "a link offers less than the device could use", level: Notice,
		remedy:   Remedy{action.Ignore, "Often by design, and usual for an idle GPU. Reseat the card if comparable nodes do not log this."},
		patterns: []pattern{{from: anyDevice, text: "* available PCIe bandwidth, limited by "}},
	},
	{
		kind: IOMMUFault, name: "the IOMMU refused a device's access", level: Error, holds: time.Hour,
		remedy:      Remedy{action.FixConfig, "If it is a GPU or NIC, boot with iommu=pt or turn ACS off. A reboot alone does not fix it."},
		beforeStart: Remedy{action.FixConfig, "The IOMMU had refused this GPU's accesses. Boot with iommu=pt, or turn ACS off."},
		patterns: []pattern{
			{from: anyDevice, text: "Event logged [IO_PAGE_FAULT"},
			{text: "AMD-Vi: Event logged [IO_PAGE_FAULT device={address}"},
			{text: "DMAR: *] Request device [{address}] fault "},
			{text: "DMAR:[*] Request device [{address}] fault "},
		},
	},

	{
		kind: HostMemoryCorrected, name: "corrected error of the host's memory", level: Notice, counts: eachReport,
		remedy: Remedy{action.Ignore, "A rare one is normal. Replace the DIMM if they keep coming."},
		holds:  24 * time.Hour,
		patterns: []pattern{
			{text: "EDAC MC*: {count} CE ", keywords: memoryControllers()},
			{text: "CMCI storm detected", remedy: replaceDIMM},
			{text: "mce: *CMCI storm detected", remedy: replaceDIMM},
		},
	},
	{
		kind: HostMemoryUncorrected, name: "uncorrected error of the host's memory", level: Failure, counts: eachReport,
		remedy: Remedy{action.ContactVendor, "Drain the node and have the DIMM replaced. The BMC's event log names it."},
		patterns: []pattern{
			{text: "EDAC MC*: {count} UE ", keywords: memoryControllers(), common: true},
			{text: "mce: Uncorrected hardware memory error"},
		},
	},

	{
		kind: NICHealth, name: "NIC firmware failed", level: Failure, remedy: Remedy{Action: action.RebootNode},
		endedBy: byNICStart,
		patterns: []pattern{
			{from: mlx5, text: "device's health compromised"},
			{from: mlx5, text: "Fatal error ", common: true},
			{from: mlx5, text: "health recovery failed", remedy: nicIsGone},
			{from: mlx5, text: "health recovery flow aborted", remedy: nicIsGone},
		},
	},
	{
		kind: NICProbeFailed, name: "the driver could not take the NIC", level: Failure,
		remedy:  Remedy{action.UpdateFirmware, "Power the node off and on. If the fault stays, update the NIC's firmware and driver, or replace the card."},
		endedBy: byNICStart, follows: []Kind{NICHealth, NICCommandTimeout},
		patterns: []pattern{{text: "mlx5_core: probe of {address} failed"}, {from: mlx5, text: "probe with driver mlx5_core failed"}},
	},
	{
		// It comes from the stack trace of a lockup.
		kind: NICDriverHang, name: "a CPU hung inside the NIC's driver", level: Failure, cause: cause.Setup, holds: 10 * time.Minute,
		remedy: Remedy{action.RebootNode, "Drain the node and reboot it. If the fault returns, update the NIC's driver and firmware."},
	},
	{
		kind: NICCommandTimeout, name: "NIC firmware did not answer a command", level: Failure,
		remedy:  Remedy{action.RebootNode, "Drain the node and reboot it. If the fault returns, update the NIC's firmware or replace the instance."},
		endedBy: byNICStart, follows: []Kind{NICHealth},
		patterns: []pattern{
			{from: mlx5, text: "*timeout. Will cause a leak of a command resource"},
			{from: efa, text: "The device didn't send any completion for admin cmd"},
			{from: efa, text: "Admin queue is closed"},
		},
	},
	{
		kind: NICModuleError, name: "NIC cable or module error", level: Failure, remedy: Remedy{Action: action.CheckCable},
		endedBy: []Kind{CableChanged}, holds: time.Hour,
		patterns: []pattern{{from: mlx5, text: "Port module event[error]"}, {text: "Port module event[error]"}},
	},
	{
		kind: "nic_power", name: "the NIC's slot offers too little power", level: Notice, remedy: Remedy{Action: action.CheckPower},
		patterns: []pattern{{from: mlx5, text: "Detected insufficient power"}},
	},
	{
		kind: NICTemperature, name: "NIC too hot", level: Failure, remedy: Remedy{Action: action.CheckCooling},
		endedBy: byNICStart, holds: time.Hour,
		patterns: []pattern{{from: mlx5, text: "High temperature on sensors"}},
	},
	{
		kind: NICTxTimeout, name: "a NIC's transmit queue stalled", level: Error, counts: eachIncident,
		remedy:  Remedy{action.Investigate, "The driver often recovers, and a stalled CPU causes it too. Drain the node if it repeats."},
		endedBy: byNICStart, holds: time.Hour, follows: []Kind{NICHealth},
		patterns: []pattern{
			{from: mlx5, text: "TX timeout detected", common: true},
			{from: mlx5, text: "NETDEV WATCHDOG: CPU: ", common: true},
			{text: "NETDEV WATCHDOG: * (mlx5_core): transmit queue"},
		},
	},
	{
		kind: NICCQEError, name: "a NIC's queue completed with an error", level: Error, counts: eachIncident,
		remedy:  Remedy{action.Investigate, "Look for a PCIe fault before it. If there is none, update the NIC's driver and firmware."},
		endedBy: byNICStart, holds: time.Hour, follows: []Kind{NICHealth, AERFatal, AERNonFatal, IOMMUFault},
		patterns: []pattern{{from: mlx5, text: "Error cqe on cqn"}, {from: mlx5, text: "ERR CQE on "}},
	},
	{
		kind: NICLinkDown, name: "a NIC's link went down", level: Notice,
		remedy:   Remedy{action.CheckCable, "Setting an interface up prints it too. If it repeats, check the cable, its modules and the switch port."},
		patterns: []pattern{{from: mlx5, text: "Link down"}},
	},
	{
		kind: "efa_cmd_failed", name: "EFA refused a command", level: Error,
		remedy:   Remedy{action.RestartApp, "Restart the job. An application can cause it on healthy hardware: err -12 is lack of memory."},
		patterns: []pattern{{from: efa, text: "Failed to process command ", common: true}},
	},

	{
		kind: NVMeDown, name: "an NVMe drive stopped answering", level: Error, cause: cause.Hardware,
		remedy:  Remedy{action.Investigate, "The kernel resets the drive. If that fails or the fault returns, have the drive replaced."},
		endedBy: []Kind{nvmeReady}, holds: time.Hour,
		patterns: []pattern{{text: "nvme {device}: controller is down"}},
	},
	{
		kind: NVMeDisabled, name: "the kernel gave up an NVMe drive", level: Failure,
		remedy:  Remedy{action.PowerCycle, "Drain the node and power it off and on. If the drive is still missing or fails again, have it replaced."},
		endedBy: []Kind{nvmeReady}, follows: []Kind{NVMeDown},
		patterns: []pattern{{text: "nvme {device}: Disabling device after reset failure"}, {text: "nvme {device}: Removing after probe failure"}},
	},
	{
		kind: FileSystemFailed, name: "a file system has shut down", level: Failure, cause: cause.Hardware, counts: eachIncident,
		remedy:  Remedy{action.Investigate, "Drain the node, check the drive under the file system, then repair and mount it again."},
		endedBy: []Kind{fileSystemReleased}, follows: []Kind{NVMeDown, NVMeDisabled},
		patterns: []pattern{
			{text: "EXT4-fs ({device}): Remounting filesystem read-only"}, {text: "XFS ({device}): *Shutting down filesystem"},
			{text: "XFS ({device}): Filesystem has been shut down"}, {text: "BTRFS info (device {device}*forced readonly"},
		},
	},
	{kind: VolumeFailed, name: "the file system of a network volume or an image has shut down", level: Error, cause: cause.Setup, counts: eachIncident,
		remedy: checkStorage, endedBy: []Kind{volumeReleased}, holds: time.Hour},
	{
		kind: LastBootCrashed, name: "the firmware says that the last boot ended in an error", level: Notice, remedy: Remedy{Action: action.Ignore},
		patterns: []pattern{
			{text: "x86/amd: Previous system reset reason *sync flood"}, {text: "x86/amd: Previous system reset reason *watchdog"},
			{text: "[Hardware Error]: event severity: fatal", common: true},
		},
	},
	{
		kind: NFSNotResponding, name: "an NFS server does not answer", level: Error, cause: cause.Setup, remedy: checkStorage,
		endedBy: []Kind{nfsResponding}, holds: time.Hour,
		patterns: []pattern{{text: "nfs: server {device} not responding", keywords: []string{"nfs: server "}, common: true}},
	},
	{
		kind: LustreDisconnected, name: "the connection to a Lustre server was lost", level: Error, cause: cause.Setup, remedy: checkStorage,
		endedBy: []Kind{lustreConnected}, holds: time.Hour,
		patterns: []pattern{{text: "Lustre: {device}: Connection to * was lost", keywords: []string{") was lost"}, common: true}},
	},

	{
		kind: "fabric_manager_error", name: "Fabric Manager failed", level: Failure,
		remedy: Remedy{action.CheckFabric, "Stop nvidia-fabricmanager, reset the GPUs and start it again. Check that lspci lists every NVSwitch."},
		patterns: []pattern{
			{from: program, text: "failed to find the GPU handle * in the multicast team"},
			{from: program, text: "detected number of NVSwitches don't match"},
		},
	},
	{
		kind: NCCLCompletionError, name: "NCCL's transfer failed", level: Error,
		remedy: Remedy{action.Investigate, "The peer in the line is more likely at fault than this host. If many hosts name one peer, start there."},
		patterns: []pattern{
			{from: program, text: "NET/IB*Got completion *with error {code}"},
			{from: program, text: "NET/IB*Got completion * with status={code}"},
			{from: program, text: "NET/IB*Got completion * with status=*({code})"},
			// An error of one queue may come from the peer's request. That of the whole device has no "on".
			{from: program, text: "NET/IB*: {device}:* async fatal event on "},
		},
	},
	{
		kind: NCCLPortError, name: "NCCL's RDMA device reported an error", level: Error, remedy: Remedy{Action: action.CheckCable},
		patterns: []pattern{
			{from: program, text: "NET/IB*: {device}:* async fatal event"},
			{from: program, text: "NET/IB*: {device}:* Got* async event*port error", common: true},
			{from: program, text: "NET/IB*: {device}:* Got* async event*catastrophic error", common: true},
			{from: program, text: "NET/IB*Got async event*port error", common: true},
			{from: program, text: "NET/IB*Got async event*catastrophic error", common: true},
		},
	},
	{
		kind: NCCLTimeout, name: "a collective timed out", level: Consequence,
		remedy: Remedy{action.Investigate, "Every rank of a stalled job times out. Read the kernel logs of all its hosts, and look for a rank that did not."},
		patterns: []pattern{
			{from: program, text: "Watchdog caught collective operation timeout"},
			{from: program, text: "ProcessGroupNCCL's watchdog got stuck"},
		},
	},
}
