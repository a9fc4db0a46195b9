package jobline

import (
	"regexp"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
)

// Weight says how much a line tells of why a job failed. The heaviest line decides.
type Weight uint8

const (
	// Unspecific is a line that only shows that something may have gone wrong.
	Unspecific Weight = iota + 1
	// Exit is the end of a process, which says nothing of why.
	Exit
	// Victim is what a process prints when another has failed.
	Victim
	// Cancellation is the scheduler's end of a job, for no fault of the job.
	Cancellation
	// Pointer tells where to look, but not what failed there.
	Pointer
	TimeLimit
	// AnyException is below the application's failures that are known by name, which can raise further exceptions.
	AnyException
	Application
	Setup
	Hardware
)

// Kind is a kind of line. The causes and the advice are model-labelled.
type Kind struct {
	// Name is shown in JSON, and so never changes.
	Name    string
	Weight  Weight
	Cause   cause.Cause
	Summary string
	Action  action.Action
	// Advice says what to do, or for an unknown cause what would tell it.
	Advice string
	// Final is set if the process does not go on. A job may survive the others, as when it catches an exception.
	Final bool
	// StopsJob is set if the scheduler ends every process, so that the line names no host and later errors follow from it.
	StopsJob bool

	// A line must have one of the words, each of nine bytes or more, and match also if that is set.
	words []string
	also  *regexp.Regexp
}

const (
	askTheNodes = "Run `gpu_node_exporter job ID FILE` to ask the job's nodes, or add their kernel logs. " +
		"Flight Recorder dumps (TORCH_NCCL_TRACE_BUFFER_SIZE=2000 and TORCH_NCCL_DUMP_ON_TIMEOUT=1) show which rank stopped first."
	readEarlier = "The output of the process that failed first would tell, so give that of every rank, with standard error. " + askTheNodes
)

// These kinds have a meaning outside the table.
var (
	// Harmless is what healthy runs print too.
	Harmless = &Kind{words: []string{
		"Failed to open libibverbs", "Only EFA provider is supported", "NET/Plugin", "TUNER/Plugin", "PROFILER/Plugin", "client reregistration",
		"process group has NOT been destroyed", "Abort COMPLETE", "couldn't chdir", "Unable to register cu", "aws-ofi-nccl initialization failed",
		"NET/OFI Unable to find a protocol", "NET/OFI Failed to initialize", "NET/IB : No device found", "GID table change", "pip's dependency resolver",
		"Unable to create TMPDIR", "Setting TMPDIR to", "cannot be preloaded", "Address family not supported", "communication established",
		"not compatible with the current PyTorch", "error_file: ", "To enable traceback see", "Could not load dynamic library", "LustreError",
	}}
	Vague     = &Kind{Name: "error_message", Weight: Unspecific, Summary: "an error message of an unknown kind", Advice: "Read the lines around it. " + askTheNodes}
	Traceback = &Kind{Name: "traceback", Weight: Unspecific, Summary: "a traceback whose exception is not in the output", Advice: readEarlier}
	// UnknownWarning is one of NCCL's that no other kind explains.
	UnknownWarning = &Kind{Name: "nccl_warning", Weight: Unspecific, Summary: "a warning of NCCL of an unknown kind", Advice: askTheNodes, words: []string{"NCCL WARN"}}

	Exited = &Kind{Name: "exit", Weight: Exit, Final: true, Summary: "a process exited with an error", Advice: readEarlier}
	// LauncherError is the exception with which a launcher ends, whatever has happened to its processes.
	LauncherError = &Kind{
		Name: "launcher_error", Weight: Exit, Final: true, Summary: "the launcher reports that a process failed", Advice: readEarlier,
		words: []string{
			"ChildFailedError", "ProcessRaisedException", "ProcessExitedException", "CalledProcessError", "Primary job  terminated",
			"RayTaskError", "TrainingFailedError", "WorkerGroupError", "Worker failed with error", "Engine process failed",
		},
	}
	Aborted = &Kind{
		Name: "abort", Weight: Exit, Final: true, Summary: "a process was aborted", Advice: readEarlier,
		words: []string{"terminate called ", "Aborted (core dumped)", "Fatal Python error: Aborted", "MPI_ABORT was invoked", "Test NCCL failure", "Test CUDA failure", "Unable to create step"},
	}
	Teardown = &Kind{
		Name: "teardown", Weight: Exit, Final: true, Summary: "a process was told to stop",
		Advice: "A signal came from outside, as from the scheduler or a closed terminal, or another process failed. The scheduler's record of the job (`sacct -j ID`) would tell.",
		words:  []string{"closing signal SIG", "death signal", "SignalException", "Job step aborted", "srun: Terminating ", "Force Terminated", "Killing subprocess", "KeyboardInterrupt", "*** STEP "},
	}
	Killed = &Kind{
		Name: "killed", Weight: Pointer, Final: true, Summary: "a process was killed from outside (SIGKILL)",
		Advice: "Most often the host ran out of memory. Its kernel log would prove that: look for \"Out of memory\" in `dmesg`.",
	}
	Crashed = &Kind{
		Name: "crash", Weight: AnyException, Cause: cause.Application, Final: true, Summary: "a process crashed", Action: action.RestartApp,
		Advice: "Debug the job and its native libraries. PYTHONFAULTHANDLER=1 shows where it crashes. If it happens on one host only, check that host's memory.",
		words:  []string{"Segmentation fault", "Illegal instruction (core", "Floating point exception", "double free or corruption", "corrupted size vs"},
	}
	Exception = &Kind{
		Name: "exception", Weight: AnyException, Cause: cause.Application, Summary: "the job's code raised an exception", Action: action.RestartApp,
		Advice: "Read the traceback, and fix the job's code or its input before you restart it.",
	}
	HostOutOfMemory = &Kind{
		Name: "host_out_of_memory", Weight: Application, Cause: cause.Application, Final: true, Summary: "the job ran out of host memory", Action: action.RestartApp,
		Advice: "Ask for more memory, or use less, such as with fewer data loader workers.",
		words: []string{
			"oom_kill event", "oom-kill event", "OOMKilled", "ut of memory: Kill", "Exceeded job memory limit", "exceeded memory limit", "running low on memory",
			"due to memory pressure", "TERM_MEMLIMIT", "DefaultCPUAllocator: ", "std::bad_alloc", "killed by signal: Killed",
		},
	}
	NodeFailure = &Kind{
		Name: "node_failure", Weight: Hardware, Cause: cause.Hardware, Final: true, StopsJob: true, Summary: "a node of the job died", Action: action.Investigate,
		Advice: "Restart the job on other nodes. `sacct -j ID -o FailedNode` and slurmctld's log name the node; its BMC and the kernel log of its last boot tell why.",
		words:  []string{"Node failure on ", "DUE TO NODE FAILURE"},
	}
	NodeUnreachable = &Kind{
		Name: "node_unreachable", Weight: Pointer, Final: true, Summary: "the launcher lost a node", Advice: "See whether that node is up. " + askTheNodes,
		words: []string{"lost communication with a remote daemon", "Remote daemon: ", "its node has died", "has been marked dead"},
	}
	ContainedError = &Kind{
		Name: "cuda_contained_error", Weight: Hardware, Cause: cause.Hardware, Final: true, Summary: "a GPU had an error of its memory or of an NVLink", Action: action.ResetGPU,
		Advice: "Restart the job without that host, and read its Xids with `gpu_node_exporter check`.",
		words:  []string{"Invalid access of peer GPU memory", "cudaErrorContained"},
	}
	Timeout = &Kind{
		Name: "timeout", Weight: Victim, Final: true, Summary: "a collective timed out", Advice: askTheNodes,
		words: []string{"Watchdog caught collective", "watchdog got stuck", "ms for recv operation", "ms for send operation", "failed to pass monitoredBarrier"},
	}
	// RetriesExceeded and EFAError become PathNeverWorked at a job's start.
	RetriesExceeded = &Kind{
		Name: "rdma_retries_exceeded", Weight: Pointer, Summary: "a peer did not answer over RDMA",
		Advice: "The peer's process, its host or a link between the two has failed, and not necessarily the host that reports it. " + askTheNodes,
		words:  []string{"Transport retry count exceeded", "RETRY EXCEEDED ERROR", "]: SEND s", "]: SEND -", "]: RDMA_WRITE", "]: RDMA_READ"},
	}
	EFAError = &Kind{
		Name: "efa_error", Weight: Pointer, Summary: "a transfer over EFA failed", Advice: "The peer's process or its host may have failed. " + askTheNodes,
		words: []string{"completed with error. RC"},
	}
	PathNeverWorked = &Kind{
		Name: "rdma_path_never_worked", Weight: Setup, Cause: cause.Setup, Summary: "the first RDMA transfers got no answer, so the path between the hosts never worked", Action: action.FixConfig,
		Advice: "Check NCCL_IB_GID_INDEX, NCCL_IB_HCA and the routes between the NICs, and try `ib_write_bw` between two hosts. On EFA, the security group must allow all traffic to and from itself.",
	}
	ProtectionError = &Kind{
		Name: "rdma_protection_error", Weight: Setup, Cause: cause.Setup, Summary: "a NIC cannot reach the GPU's memory", Action: action.FixConfig,
		Advice: "Turn PCIe ACS off, or boot with iommu=pt, and check that nvidia-peermem is loaded. No cable is at fault.",
		words:  []string{"Local protection error on ", "Local protection on "},
	}
	PortError = &Kind{
		Name: "rdma_port_error", Weight: Hardware, Cause: cause.Hardware, Summary: "a NIC or its port failed", Action: action.CheckCable,
		Advice: "Restart the job without that host. `gpu_node_exporter history` there shows whether the link or the card failed.",
	}
	FailedTransfer = &Kind{Name: "rdma_transfer_failed", Weight: Victim, Summary: "an RDMA transfer failed after an earlier error, which is not in this output", Advice: readEarlier}
)

// table is tried in order, and the first kind that matches decides.
var table = []*Kind{
	NodeFailure, NodeUnreachable,
	{
		Name: "time_limit", Weight: TimeLimit, Cause: cause.Application, Final: true, StopsJob: true, Summary: "the job reached its time limit", Action: action.RestartApp,
		Advice: "Ask for more time, or restart from a checkpoint. No host is at fault.",
		words:  []string{"DUE TO TIME LIMIT", "job killed: walltime", "TERM_RUNLIMIT", "longer than specified deadline"},
	},
	{
		Name: "preempted", Weight: Cancellation, Final: true, StopsJob: true, Summary: "the scheduler preempted or requeued the job",
		Advice: "Nothing shows a fault. Restart the job if the scheduler has not.",
		words:  []string{"DUE TO PREEMPTION", "DUE TO JOB REQUEUE"},
	},
	{
		Name: "cancelled", Weight: Cancellation, Final: true, StopsJob: true, Summary: "the job was cancelled",
		Advice: "A cancellation is not a cause. `sacct -j ID -o State%30` shows who cancelled it.",
		words:  []string{" CANCELLED AT "}, also: regexp.MustCompile(`JOB \d`),
	},
	HostOutOfMemory,

	{
		Name: "cuda_ecc_error", Weight: Hardware, Cause: cause.Hardware, Final: true, Summary: "a GPU had an uncorrectable memory error", Action: action.ResetGPU,
		Advice: "Restart the job without that host. `gpu_node_exporter check` there names the GPU, which needs a reset.",
		words:  []string{"uncorrectable ECC error", "cudaErrorECCUncorrectable", "CUDA_ERROR_ECC_UNCORRECTABLE"},
	},
	{
		Name: "cuda_nvlink_error", Weight: Hardware, Cause: cause.Hardware, Final: true, Summary: "a GPU had an uncorrectable NVLink error", Action: action.ResetGPU,
		Advice: "Restart the job without that host. Its Xids name the link: run `gpu_node_exporter check` there.",
		words:  []string{"uncorrectable NVLink error", "cudaErrorNvlinkUncorrectable", "CUDA_ERROR_NVLINK_UNCORRECTABLE"},
	},
	ContainedError,
	{
		Name: "gpu_lost", Weight: Hardware, Cause: cause.Hardware, Summary: "a GPU no longer answers", Action: action.PowerCycle,
		Advice: "Restart the job without that host. `gpu_node_exporter check` there names the GPU.",
		words:  []string{"GPU is lost", "NVMLError_GpuIsLost", "determine the device handle", "GPU requires reset"},
	},

	{
		Name: "fabric_not_ready", Weight: Setup, Cause: cause.Setup, Summary: "the NVLink fabric is not set up (CUDA error 802)", Action: action.CheckFabric,
		Advice: "Start nvidia-fabricmanager on that host, in the driver's exact version, and read its log.",
		words:  []string{"system not yet initialized", "cuda runtime error (802)", "cudaErrorSystemNotReady", "CUDA_ERROR_SYSTEM_NOT_READY"},
	},
	{
		Name: "nvlink_multicast_failed", Weight: Setup, Cause: cause.Setup, Summary: "NVLink multicast (NVLS) could not be set up", Action: action.CheckFabric,
		Advice: "Reset that host's GPUs and restart its fabric manager. NCCL_NVLS_ENABLE=0 avoids the error meanwhile.",
		words:  []string{"Failed to bind NVLink SHARP", "transport/nvls.cc"}, also: regexp.MustCompile(`Failed to bind|NCCL WARN Cuda failure (?:[^2']|2\d|'[^o])`),
	},
	{
		Name: "imex_unavailable", Weight: Setup, Cause: cause.Setup, Summary: "NVLink between the nodes is not set up", Action: action.CheckFabric,
		Advice: "Check nvidia-imex on every node, and that the job has an IMEX channel.",
		words:  []string{"MNNVL is available but not"},
	},
	{
		Name: "driver_unusable", Weight: Setup, Cause: cause.Setup, Summary: "CUDA cannot use the NVIDIA driver", Action: action.FixDriver,
		Advice: "Run `nvidia-smi` where the job runs. The driver must be loaded, match its libraries and be new enough, and a container must be given its GPUs.",
		words: []string{
			"driver version is insufficient", "Driver/library version mismatch", "Found no NVIDIA driver", "NVIDIA driver on your system is too old",
			"unsupported display driver / cuda driver", "forward compatibility was attempted", "No CUDA GPUs are available", "no CUDA-capable device is detected",
			"libcuda.so.1: cannot open", "CUDA driver initialization failed", "CUDA unknown error - this may be due", "Failed to initialize NVML", "unsupported toolchain",
			"no kernel image is available",
		},
	},
	{
		Name: "rdma_setup_failed", Weight: Setup, Cause: cause.Setup, Summary: "NCCL could not set up RDMA", Action: action.FixConfig,
		Advice: "Check that `ulimit -l` is unlimited in the job, that nvidia-peermem is loaded, and NCCL_IB_HCA and NCCL_IB_GID_INDEX.",
		words:  []string{"Call to ibv_reg_", "Call to ibv_create_", "Call to ibv_modify_qp", "Unable to register memory"},
	},
	{
		Name: "network_setup_failed", Weight: Setup, Cause: cause.Setup, Summary: "the hosts cannot connect to each other", Action: action.FixConfig,
		Advice: "Check NCCL_SOCKET_IFNAME, GLOO_SOCKET_IFNAME, the master's address and port, and the firewall.",
		words:  []string{"no socket interface found", "Unable to find address for", "Error: network ", "server socket has failed to listen"},
	},
	{
		Name: "shared_memory_too_small", Weight: Setup, Cause: cause.Setup, Summary: "the job ran out of shared memory", Action: action.FixConfig,
		Advice: "Give the container a larger /dev/shm.",
		words:  []string{"creating shared memory segment", "failed to extend /dev/shm", "insufficient shared memory", "out of shared memory", "posix_fallocate failed"},
	},
	ProtectionError,
	{
		Name: "storage_error", Weight: Application, Cause: cause.Setup, Summary: "the job's storage failed or is full", Action: action.Investigate,
		Advice: "Check the file system that the line names: its free space, its quota and its server.",
		words:  []string{"Input/output error", "Stale file handle", "transport endpoint shutdown", "No space left on device", "Disk quota exceeded"},
		also:   regexp.MustCompile(`Errno|Error:|os error`),
	},

	// Garbage in the buffers of an aborted collective gives such sizes.
	{Name: "aborted_collective", Weight: Victim, Summary: "a rank went on with the data of an aborted collective", Advice: askTheNodes, words: []string{"more than 1EB"}},
	{
		Name: "cuda_out_of_memory", Weight: Application, Cause: cause.Application, Summary: "a GPU ran out of memory", Action: action.RestartApp,
		Advice: "Use less GPU memory, such as with a smaller batch. If the line shows that other processes hold the memory, find them with `nvidia-smi`.",
		words: []string{
			"CUDA out of memory", "CUDA error: out of memory", "'out of memory'", "CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation", "STATUS_ALLOC_FAILED",
			"RESOURCE_EXHAUSTED: Out of memory", "OOM when allocating tensor", "Failed to CUDA calloc", "Failed to CUDA malloc",
		},
	},
	{
		Name: "cuda_kernel_fault", Weight: Application, Cause: cause.Application, Final: true, Summary: "a CUDA kernel of the job faulted", Action: action.RestartApp,
		Advice: "Debug it with CUDA_LAUNCH_BLOCKING=1 or compute-sanitizer. If it happens on one GPU only, test that with `gpu_node_exporter diag`.",
		words:  []string{"an illegal memory access", "device-side assert triggered", "misaligned address", "an illegal instruction was", "CUDA_ERROR_ILLEGAL_ADDRESS"},
	},
	{
		Name: "wrong_usage", Weight: Application, Cause: cause.Application, Summary: "the job uses its GPUs or its collectives wrongly", Action: action.RestartApp,
		Advice: "Check that each rank has a GPU of its own, and that all ranks make the same calls with the same shapes.",
		words: []string{
			"Duplicate GPU detected", "invalid device ordinal", "Detected mismatch between collectives", "op.preamble.length <= op.nbytes",
			"ncclInvalidArgument", "Message truncated : received", "DDP expects same model",
		},
	},
	Crashed,

	RetriesExceeded, EFAError,
	{
		Name: "cuda_error", Weight: Pointer, Summary: "CUDA failed, which a GPU or the job's code can cause",
		Advice: "The Xids in that host's kernel log would tell. " + askTheNodes,
		words:  []string{"CUDA error: ", "Cuda failure", "cuda runtime error", "cuDNN error: ", "CUBLAS_STATUS_", "CUDA_ERROR_", "Triton Error [CUDA]"},
	},
	Timeout,
	{
		Name: "peer_failed", Weight: Victim, Summary: "a rank lost its peers, or waited for them in vain", Advice: readEarlier,
		words: []string{
			"ncclRemoteError", "remote process exited", "Connection closed by ", "Connection reset by peer", "communicator was aborted", "DistBackendError",
			"DistStoreError", "DistNetworkError", "RendezvousConnectionError", "RendezvousTimeoutError", "RendezvousClosedError", "Socket Timeout",
			"ncclSystemError", "ncclInternalError", "ncclUnhandledCudaError", "NCCL error", "NCCL Error", "entire process down", "dump signal", "store based barrier",
			"failed to recv", "Failed to recv", "Broken pipe", "Connection refused", "Gloo connectFullMesh failed", "gloo/transport/", "ActorDiedError", "RayActorError",
			"EngineDeadError", "Engine core initialization failed", "Rank 0 is setting up NCCL", "c10d key-value store", "NCCL timeout", "Timeout at NCCL work",
			"client socket has timed out", "exited unexpectedly", "dump the debug info", "to dump debug info", "NCCL operations have failed", "HorovodInternalError",
			"TimeoutError",
		},
	},
	LauncherError, Aborted, Teardown, Harmless, UnknownWarning,
}
