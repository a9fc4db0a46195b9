package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/go-kit/log"
	"github.com/go-kit/log/level"
	"github.com/prometheus/common/version"
	toolkit "github.com/prometheus/exporter-toolkit/web"
	"github.com/prometheus/exporter-toolkit/web/kingpinflag"

	"gpu_node_exporter/collector"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/source/netdev"
	"gpu_node_exporter/internal/sys/logqueue"
	"gpu_node_exporter/internal/web"
)

const serveName = "serve"

// stopTimeout is enough for a scrape under way to end, or for the child to be stopped.
const stopTimeout = gpu.StopGrace + time.Second

type serveFlags struct {
	kubernetes      *kubernetesFlags
	web             *toolkit.FlagConfig
	server          web.Options
	collectors      func() []*collector.Collector
	eachNVLink      bool
	onlyCheckConfig bool

	samplerBudget float64
	sampleIdle    bool
}

func serveCommand(app *kingpin.Application, common *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command(serveName, "Serve metrics and the status page. This is the default command.")
	f := &serveFlags{web: kingpinflag.AddFlags(cmd, ":10940")}
	cmd.Flag("web.telemetry-path", "Path under which to expose metrics.").Default("/metrics").StringVar(&f.server.MetricsPath)
	countFlag(cmd.Flag("web.max-requests", "Maximum number of parallel scrapes. 0 is no limit.").Default("40"), &f.server.MaxScrapes)
	cmd.Flag("web.go-metrics", "Also export the Go runtime's metrics.").BoolVar(&f.server.GoMetrics)
	cmd.Flag("config.check", "Only check the configuration files and the flags, and exit.").BoolVar(&f.onlyCheckConfig)
	f.collectors = addCollectorFlags(cmd)
	cmd.Flag("collector.nvlink.each-link", "Export the speed, traffic and errors of each NVLink.").BoolVar(&f.eachNVLink)
	numberFlag(cmd.Flag("collector.pcie_throughput.budget", "The share of the time that the PCIe sampler may spend inside NVML, over all GPUs together.").
		Default(fmt.Sprint(model.DefaultSamplerBudget)), &f.samplerBudget)
	cmd.Flag("collector.pcie_throughput.sample-idle", "Sample even a GPU that nothing uses every 20 ms, not once a second.").BoolVar(&f.sampleIdle)
	durationFlag(cmd.Flag("collector.netdev.interval", "Minimum time between two readings of an interface's statistics, which hold the kernel's network lock.").
		Default(netdev.DefaultInterval.String()), &common.config.Node.NetdevInterval)
	cmd.Flag("rdma.far-end", "Ask which switch port each InfiniBand cable ends at. Sends two management packets each time that a link comes up.").
		BoolVar(&common.config.Node.AskSwitchPorts)
	addOwnersFlags(cmd, common)
	f.kubernetes = addKubernetesFlags(cmd)
	return cmd, func() error { return serve(common, f) }
}

func addOwnersFlags(cmd *kingpin.CmdClause, common *commonFlags) {
	cmd.Flag("collector.owners.kubelet-socket", "The kubelet's pod-resources socket.").
		Default("/var/lib/kubelet/pod-resources/kubelet.sock").StringVar(&common.config.Node.KubeletSocket)
	regexpFlag(cmd.Flag("collector.owners.admin-pods", "Pods, as NAMESPACE/NAME, whose DRA claims only watch the GPUs and do not use them.").
		Default("/(nvidia-dcgm|nvidia-dra-validator|dcgm-exporter)"), &common.config.Node.AdminPods)
	cmd.Flag("collector.owners.job-map-dir", "dcgm-exporter's job-map directory.").PlaceHolder("DIR").StringVar(&common.config.Node.JobMapDir)
}

// addCollectorFlags returns what gives the enabled collectors once the flags are parsed.
func addCollectorFlags(cmd *kingpin.CmdClause) func() []*collector.Collector {
	noDefaults := cmd.Flag("collector.disable-defaults", "Disable every collector that is not enabled by its own flag.").Bool()
	on, named := make([]bool, len(collector.All)), make([]bool, len(collector.All))
	for i, c := range collector.All {
		cmd.Flag("collector."+c.Name, c.Help+" (default: on)").Default("true").IsSetByUser(&named[i]).BoolVar(&on[i])
	}
	return func() (enabled []*collector.Collector) {
		for i, c := range collector.All {
			if on[i] && (named[i] || !*noDefaults) {
				enabled = append(enabled, c)
			}
		}
		return enabled
	}
}

func serve(common *commonFlags, f *serveFlags) error {
	// Reads that block run in parallel regardless. More threads would only take cores from the node's jobs.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	logQueue := logqueue.New(os.Stderr)
	defer stopWithin(time.Second, logQueue.Flush)
	logger, toolkitLogger := common.log.loggers(logQueue, "info")
	options := f.server
	options.Collectors, options.Logger = f.collectors(), logger
	sources, wants := collector.Needs(options.Collectors)
	wants.EachNVLink = f.eachNVLink
	wants.SamplerBudget, wants.SampleIdleGPUs = f.samplerBudget, f.sampleIdle
	if !(f.samplerBudget > 0 && f.samplerBudget <= 1) {
		return usageError{errors.New("--collector.pcie_throughput.budget takes a number above 0 and up to 1")}
	}
	if common.config.Node.NetdevInterval < 0 {
		return usageError{errors.New("--collector.netdev.interval takes a duration that is not negative")}
	}
	config, err := common.checkingConfig(sources, wants)
	if err != nil {
		return err
	}
	if err := web.CheckMetricsPath(options.MetricsPath); err != nil {
		return usageError{fmt.Errorf("--web.telemetry-path: %w", err)}
	}
	if err := toolkit.Validate(*f.web.WebConfigFile); err != nil {
		return usageError{fmt.Errorf("--web.config.file: %w", err)}
	}
	reporter, err := f.kubernetes.reporter(config.Node.Sources)
	if err != nil {
		return err
	}
	if f.onlyCheckConfig {
		return nil
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	ctx, stopSignals := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stopSignals()
	_ = level.Info(logger).Log("msg", "Starting "+program, "version", version.Info())

	options.Monitor = monitor.Start(ctx, config, logger)
	defer stopWithin(stopTimeout, options.Monitor.Stop)
	go reloadOn(ctx, hangups, common, options.Monitor, logger)
	if reporter != nil {
		reporter.Subscribe, reporter.Logger = options.Monitor.Subscribe, logger
		options.More = append(options.More, reporter.Start(ctx))
	}

	httpServer := &http.Server{Handler: web.New(options), ReadTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	// This is called once a port is open.
	httpServer.BaseContext = func(net.Listener) context.Context {
		go notifyWhenReady(options.Monitor, logger)
		return context.Background()
	}
	failed := make(chan error, 1)
	go func() { failed <- toolkit.ListenAndServe(httpServer, f.web, toolkitLogger) }()
	select {
	case err := <-failed:
		if *f.web.WebSystemdSocket {
			return fmt.Errorf("--web.systemd-socket: %w", err)
		}
		return fmt.Errorf("--web.listen-address: %w", err)
	case <-ctx.Done():
	}
	_ = level.Info(logger).Log("msg", "Stopping")
	stopWithin(stopTimeout, func(ctx context.Context) {
		if errors.Is(httpServer.Shutdown(ctx), context.DeadlineExceeded) {
			_ = httpServer.Close()
		}
	})
	return nil
}

// notifyWhenReady lets systemd start slurmd, whose first job must not come before the first verdict. Outside systemd it does nothing.
func notifyWhenReady(m *monitor.Monitor, logger log.Logger) {
	<-m.Ready()
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
		_ = level.Error(logger).Log("msg", "Cannot tell systemd that the exporter is ready", "err", err)
	}
}

func stopWithin(limit time.Duration, stop func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	stop(ctx)
}
