package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/diag"
	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/diag/perftest"
	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/sys/text"
)

type diagFlags struct {
	diag.Options
	level, listen, secretFile string
	levelGiven, durationGiven bool
	// sharesOutput is set for every node of a team but the first, if their launcher merges what they print.
	sharesOutput bool
	forRepair    bool
}

func diagCommand(app *kingpin.Application, common *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command(model.Diag, "Test the hardware under load, such as after a repair. The exit codes are those of check.")
	f := &diagFlags{}
	choiceFlag(cmd.Flag("level", "1: health checks only. 2: also memory, copy, matrix multiplication, RDMA and all-reduce tests, in 2 minutes. 3: also a burn-in at full power, in 15.").
		Default("2").IsSetByUser(&f.levelGiven), &f.level, "1", "2", "3")
	cmd.Flag("tests", "Run only these load tests, comma-separated: "+strings.Join(diag.TestNames(diag.MaxLevel), ", ")+".").
		PlaceHolder("LIST").StringsVar(&f.Tests)
	cmd.Flag("gpus", "GPUs to test: comma-separated indexes, UUIDs or PCI addresses, or all.").Default(load.All).StringsVar(&f.GPUs)
	durationFlag(cmd.Flag("duration", "Duration of the burn test (13m by default), or of the one test that --tests names.").
		PlaceHolder("TIME").IsSetByUser(&f.durationGiven), &f.Duration)
	addLoadFlags(cmd, &f.Timeout, &f.Force, &f.Library)
	f.addToolFlags(cmd)
	f.addTeamFlags(cmd)
	cmd.Flag("peer", "Test RDMA writes from each port to each port of a second node, which runs diag --listen.").PlaceHolder("HOST:PORT").StringVar(&f.Peer)
	cmd.Flag("listen", "Run no tests, and wait at this address for another node's diag --peer.").PlaceHolder("[HOST]:PORT").StringVar(&f.listen)
	cmd.Flag("secret-file", "File with the secret that the nodes of a test share. By default it is taken from "+diag.SecretVariable+", or else --listen creates one and prints it.").
		PlaceHolder("FILE").StringVar(&f.secretFile)
	format := formatFlag(cmd)
	return cmd, func() error {
		if err := f.parse(); err != nil {
			return usageError{err}
		}
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		return runDiag(ctx, common, f, func(result *diag.Result) error {
			if f.sharesOutput {
				fmt.Fprintf(os.Stderr, "%s: %s\n", text.Printable(result.Host), result.Headline())
			} else if err := printDocument(*format, result); err != nil {
				return err
			}
			return checkExitCodes[result.Status]
		})
	}
}

// addToolFlags names the libraries and programs that the tests need beside the driver.
func (f *diagFlags) addToolFlags(cmd *kingpin.CmdClause) {
	cmd.Flag("cublas.library", "Path of libcublas. By default it is searched for.").PlaceHolder("FILE").StringVar(&f.BLAS)
	cmd.Flag("nccl.library", "Path of libnccl, such as that of a PyTorch wheel. By default it is searched for.").PlaceHolder("FILE").StringVar(&f.NCCL)
	cmd.Flag("perftest", "Name or path of perftest's ib_write_bw.").Default(perftest.Name).StringVar(&f.Perftest)
	cmd.Flag("perftest.gid-index", "GID index for RoCE ports. By default perftest chooses.").PlaceHolder("N").StringVar(&f.GIDIndex)
}

func (f *diagFlags) parse() (err error) {
	f.Level, _ = strconv.Atoi(f.level)
	f.GPUs, f.TestsNamed = splitAtCommas(f.GPUs), len(f.Tests) > 0
	if f.listen != "" && (f.levelGiven || f.durationGiven || f.Peer != "" || len(f.Tests) > 0) {
		return errors.New("--listen cannot be used with --level, --tests, --duration or --peer, since the other node chooses the tests")
	}
	if asked := f.Level; len(f.Tests) == 0 {
		f.Tests = diag.TestNames(asked)
	} else if f.Tests, f.Level, err = diag.ChooseTests(splitAtCommas(f.Tests)); err != nil {
		return fmt.Errorf("--tests: %w", err)
	} else if f.levelGiven && f.Level > asked {
		return fmt.Errorf("--tests names a test of level %d, which --level=%d does not include", f.Level, asked)
	}
	for flag, address := range map[string]string{"--peer": f.Peer, "--listen": f.listen, "--nccl.leader": f.Team.Leader} {
		if _, _, err := net.SplitHostPort(address); address != "" && err != nil {
			return fmt.Errorf("%s: %w", flag, err)
		}
	}
	if err := f.findTeam(); err != nil {
		return err
	}
	switch _, gidErr := strconv.ParseUint(f.GIDIndex, 10, 8); {
	case f.durationGiven && f.Duration < time.Second || f.Timeout < time.Second:
		return errors.New("--duration and --timeout must be 1s or more")
	case f.durationGiven && len(f.Tests) != 1 && f.Level < diag.MaxLevel:
		return errors.New("--duration is for --level=3, or for one test that --tests names")
	case f.Peer != "" && !slices.Contains(f.Tests, model.TestRDMA):
		return errors.New("--peer is for the test rdma, which --level or --tests leaves out")
	case f.GIDIndex != "" && gidErr != nil:
		return fmt.Errorf("--perftest.gid-index: %q is not a number from 0 to 255", f.GIDIndex)
	case f.Peer != "" || f.listen != "" || f.Team.Size > 0:
		return f.readSecret()
	case f.secretFile != "":
		return errors.New("--secret-file is for --peer, --listen or an all-reduce across nodes")
	default:
		return nil
	}
}

func (f *diagFlags) readSecret() error {
	secret, err := diag.ReadSecret(f.secretFile)
	if f.Secret = cmp.Or(secret, f.Secret); err == nil && f.Secret == "" && f.Peer != "" {
		return fmt.Errorf("--peer needs the secret of the other node's diag --listen, in --secret-file or %s", diag.SecretVariable)
	}
	return err
}

// runDiag calls use before it stops NVML, which may hang.
func runDiag(ctx context.Context, common *commonFlags, f *diagFlags, use func(*diag.Result) error) error {
	var dirErr error
	if dir := common.config.StateDir; dir == "" {
		dirErr = errors.New("--path.state is empty")
	} else if common.config.StateDirNamed {
		if _, err := existingStateDir(common); err != nil {
			return err
		}
	} else if dirErr = os.MkdirAll(dir, 0o755); dirErr != nil { // serve has never run here, and this user could not run it with a state either
		common.config.StateDir = ""
	}
	dir := common.config.StateDir
	config, err := common.checkingConfig(model.HealthSources, diag.Wants)
	if err != nil {
		return err
	}
	f.Sysfs, f.Progress = config.Node.Sysfs, progressLine()
	defer f.Progress("")

	if f.Team.Size > 0 && f.Team.Rank == 0 {
		fmt.Fprintf(os.Stderr, "Starting %s on %d nodes\n", model.TestAllReduce, f.Team.Size) // which tells fleet bisect a hang from a job that is still queued
	}
	result := diag.NewResult(f.Level)
	result.Whole, result.ForRepair = f.Level > 1 && !f.TestsNamed && slices.Equal(f.GPUs, []string{load.All}), f.forRepair
	if len(f.Tests) > 0 {
		// This reads the node during the tests. Unlike a one-shot command's, it keeps no check waiting for its lock.
		logger, _ := common.log.loggers(os.Stderr, "error")
		n := node.Start(ctx, config.Node, logger, nil)
		defer stopWithin(stopTimeout, n.Stop)
		if err := loadNode(ctx, common, f, n, result); errors.Is(err, load.ErrNoSuchGPU) {
			return usageError{fmt.Errorf("--gpus: %w", err)}
		} else if err != nil || f.listen != "" {
			return err
		}
	}
	f.Progress("Checking the node")
	return evaluateOnce(common, health.DefaultUnresponsiveAfter, func(e *monitor.Evaluation) error {
		f.Progress("")
		if result.Conclude(e, dir != ""); dir != "" {
			result.AddError(keepResult(dir, result.Request()))
		} else if len(f.Tests) > 0 {
			warn(fmt.Errorf("the result is not saved: %w", dirErr))
		}
		return use(result)
	})
}

func loadNode(ctx context.Context, common *commonFlags, f *diagFlags, n *node.Node, result *diag.Result) error {
	f.Progress("Checking the node before the load")
	first := load.AwaitNode(ctx, n, model.HealthSources, f.Timeout)
	if ctx.Err() != nil {
		return load.ErrInterrupted
	}
	var before *monitor.Evaluation
	if err := evaluateOnce(common, health.DefaultUnresponsiveAfter, func(e *monitor.Evaluation) error { before = e; return nil }); err != nil {
		return err
	}
	if f.listen == "" {
		return diag.RunUnderLoad(ctx, n, first, before, f.Options, result)
	}
	f.Progress("")
	madeSecret := f.Secret == ""
	if madeSecret {
		f.Secret = diag.NewSecret()
	}
	return diag.ServePeer(ctx, n, first, before, f.Options, f.listen, func(address net.Addr) {
		if madeSecret {
			fmt.Fprintf(os.Stderr, "Give the other node this secret, in --secret-file or %s: %s\n", diag.SecretVariable, f.Secret)
		}
		fmt.Fprintf(os.Stderr, "Listening on %s for the diag --peer of another node\n", address)
	})
}

// keepResult also removes the waiting results that had no load, which would pile up where serve never runs.
func keepResult(dir string, request model.Request) error {
	waiting, _ := state.ReadRequests(dir)
	if err := state.WriteRequest(dir, request); err != nil {
		return fmt.Errorf("the result could not be saved: %w", err)
	}
	for name, earlier := range waiting {
		if earlier.Diag != nil && earlier.Diag.Level == 1 {
			warn(state.RemoveRequest(dir, name))
		}
	}
	return nil
}
