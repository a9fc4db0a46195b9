package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/source/events"
)

// These defaults let the service, the hooks and a command that is run by hand agree with no flag.
const (
	defaultStateDir    = "/var/lib/gpu_node_exporter"
	defaultReleaseFile = "/run/gpu_node_exporter.release"
)

// commonFlags say where the node is, the same for each command that reads it.
type commonFlags struct {
	config                      monitor.Config
	expectGPUs, expectRDMAPorts int
	expectGigabits              float64
	log                         logFlags
	configFile                  configFlag
}

func addCommonFlags(app *kingpin.Application) *commonFlags {
	f := &commonFlags{}
	n := &f.config.Node
	app.Flag("path.sysfs", "Mount point of sysfs.").Default("/sys").StringVar(&n.Sysfs)
	app.Flag("path.procfs", "Mount point of procfs.").Default("/proc").StringVar(&n.Procfs)
	app.Flag("path.devfs", "Directory of the device nodes.").Default("/dev").StringVar(&n.Devfs)
	app.Flag("path.rootfs", "Root of the host's file system, under which NVML, the pods' log directories, mounts and records of crashes are searched for.").Default("/").StringVar(&n.Rootfs)
	app.Flag("path.kmsg", "Kernel log: the device, or a plain file of its records.").Default(events.DefaultKmsg).StringVar(&n.Kmsg)
	app.Flag("path.state", "State directory, where serve keeps the node's inventory and history across restarts and reboots. An empty value uses none.").
		Default(defaultStateDir).IsSetByUser(&f.config.StateDirNamed).StringVar(&f.config.StateDir)
	f.configFile.add(app)
	app.Flag("nvml.library", "Path of the NVML library. By default it is searched for.").PlaceHolder("FILE").StringVar(&n.Library)
	app.Flag("nvml.release-file", "While this file exists, NVML is released, so that a GPU can be reset or the driver upgraded.").Default(defaultReleaseFile).StringVar(&n.ReleaseFile)
	app.Flag("kernlog.include-userspace", "Also count lines that a process wrote to the kernel log, for testing alerts.").BoolVar(&n.IncludeUserspace)
	regexpFlag(app.Flag("rdma.device-include", "Monitor only the RDMA devices whose names match.").PlaceHolder("REGEXP"), &n.RDMA.Include)
	regexpFlag(app.Flag("rdma.device-exclude", "Ignore the RDMA devices whose names match, and never open their files.").PlaceHolder("REGEXP"), &n.RDMA.Exclude)
	app.Flag("rdma.host-vfs", "Also monitor SR-IOV virtual functions on their host.").BoolVar(&n.RDMA.HostVFs)
	app.Flag("rdma.nvswitch-management", "Also monitor the functions that manage NVSwitches. Reading them fills the kernel log.").BoolVar(&n.RDMA.NVSwitchManagement)
	countFlag(app.Flag("expect.gpus", "Expected number of GPUs. Overrides the learned count.").PlaceHolder("N"), &f.expectGPUs)
	countFlag(app.Flag("expect.rdma-ports", "Expected number of active InfiniBand ports or, on a node with none, of RDMA ports.").PlaceHolder("N"), &f.expectRDMAPorts)
	numberFlag(app.Flag("expect.rdma-rate", "Minimum rate of those ports in Gb/s, such as 400.").PlaceHolder("GBPS"), &f.expectGigabits)
	f.log.add(app)
	return f
}

// monitorConfig refuses flags that would make a broken node look empty, and so healthy.
func (f *commonFlags) monitorConfig(sources model.Sources, wants model.Wants) (monitor.Config, error) {
	c := f.config
	for flag, dir := range map[string]string{"--path.sysfs": c.Node.Sysfs, "--path.procfs": c.Node.Procfs} {
		if info, err := os.Stat(dir); err != nil {
			return c, usageError{fmt.Errorf("%s: %w", flag, err)}
		} else if !info.IsDir() {
			return c, usageError{fmt.Errorf("%s: %s is not a directory", flag, dir)}
		}
	}
	// A template may leave an empty value, which means no filter.
	if exclude := c.Node.RDMA.Exclude; exclude != nil && exclude.String() == "" {
		c.Node.RDMA.Exclude = nil
	}
	c.Node.Sources, c.Node.Wants = sources.Union(model.Sources{model.SourceHost, model.SourcePCI}), wants
	return c, nil
}

// checkingConfig is monitorConfig for a command that runs the checks.
func (f *commonFlags) checkingConfig(sources model.Sources, wants model.Wants) (monitor.Config, error) {
	c, err := f.monitorConfig(sources, wants)
	if err == nil {
		c.Health, c.Configured, err = f.siteOptions()
	}
	return c, err
}

// siteOptions reads the configuration file, if there is one, and lets the flags win over it. After an error it returns the flags alone.
func (f *commonFlags) siteOptions() (options health.Options, fromFile bool, err error) {
	if options, fromFile, err = f.configFile.load(); err != nil {
		options = health.Options{}
	}
	options.UnresponsiveAfter = health.DefaultUnresponsiveAfter
	return f.withExpectations(options), fromFile, err
}

// withExpectations applies the --expect flags that were given.
func (f *commonFlags) withExpectations(options health.Options) health.Options {
	options.ExpectGPUs = cmp.Or(f.expectGPUs, options.ExpectGPUs)
	options.ExpectRDMAPorts = cmp.Or(f.expectRDMAPorts, options.ExpectRDMAPorts)
	options.ExpectRDMARate = cmp.Or(f.expectGigabits*1e9/8, options.ExpectRDMARate)
	return options
}
