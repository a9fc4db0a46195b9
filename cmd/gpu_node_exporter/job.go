package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/client/nodes"
	"gpu_node_exporter/internal/health/jobs"
	"gpu_node_exporter/internal/model/cause"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/scheduler/slurm"
	"gpu_node_exporter/internal/sys/usertime"
	"gpu_node_exporter/internal/tool/job"
	"gpu_node_exporter/internal/tool/logs"
)

const jobName = "job"

var jobExitCodes = map[cause.Cause]error{cause.None: nil, cause.Application: exitCode(1), cause.Setup: exitCode(1), cause.Hardware: exitCode(2)}

type jobFlags struct {
	nodes         *nodesFlags
	id, since     string
	files         []string
	exitCode      int
	exitCodeGiven bool
}

func jobCommand(app *kingpin.Application, common *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command(jobName, "Say why a job failed or was slow. It asks the job's nodes: those that a flag names, or else Slurm's, or else this one. "+
		"Exits 2 for the hardware, 1 for the setup or the application, 0 if nothing failed, and 3 if the cause is unknown or on a usage error.")
	f := &jobFlags{}
	cmd.Arg("ID", "A Slurm job's ID, or [NAMESPACE/]NAME of a pod, a JobSet or a PyTorchJob.").Required().StringVar(&f.id)
	cmd.Arg("FILE", "The job's output, its Flight Recorder dumps or a directory of them, as for logs.").StringsVar(&f.files)
	f.nodes = addNodesFlags(cmd)
	cmd.Flag("since", "Leave out the job's runs that ended before this time: a duration such as 2h, or a time such as 2027-03-04T02:11:00Z. Slurm gives the start of the last run.").
		PlaceHolder("TIME").StringVar(&f.since)
	countFlag(cmd.Flag("exit-code", "The exit code of the job, which tells whether it failed.").PlaceHolder("N").IsSetByUser(&f.exitCodeGiven), &f.exitCode)
	format := formatFlag(cmd)
	return cmd, func() error {
		evidence, err := f.gather(context.Background(), common)
		if err != nil {
			return err
		}
		report, err := job.Explain(evidence)
		if err != nil {
			return err
		}
		if err := printDocument(*format, report); err != nil {
			return err
		}
		if code, known := jobExitCodes[report.Conclusion.Cause]; known {
			return code
		}
		return exitUnknown
	}
}

func (f *jobFlags) gather(ctx context.Context, common *commonFlags) (job.Evidence, error) {
	e, q := job.Evidence{ID: strings.TrimSpace(f.id)}, jobs.Query{ID: strings.TrimSpace(f.id)}
	if q.Name() == "" || len(q.ID) > jobs.MaxIDBytes {
		return e, fmt.Errorf("a job's ID must have 1 to %d bytes", jobs.MaxIDBytes)
	}
	if f.since != "" {
		typed, err := usertime.Parse(f.since, time.Now())
		if err != nil {
			return e, fmt.Errorf("--since: %w", err)
		}
		q.Since = typed.Latest(time.Now())
	}
	targets, err := f.nodes.load(ctx)
	if err != nil {
		return e, err
	}
	var slurmErr error
	if targets == nil {
		targets, e.State, slurmErr = f.askSlurm(ctx, &q)
	}
	e.Nodes = askAll(targets, func(n nodes.Node) job.Node {
		answer, err := f.nodes.settings.Exporter(n.URL).Job(ctx, f.nodes.timeout, q)
		return job.NodeOf(n.Target, answer, err)
	})
	if e.OnlyThisNode = targets == nil; e.OnlyThisNode {
		dir, err := existingStateDir(common)
		if err != nil {
			return e, fmt.Errorf("name the job's nodes with --nodes, since Slurm does not (%w) and this node cannot be read: %w", cmp.Or(slurmErr, slurm.ErrNoSuchJob), err)
		}
		answer, err := monitor.StoredJob(dir, q)
		e.Nodes = []job.Node{job.NodeOf(cmp.Or(answer.Host, "localhost"), answer, err)}
	}
	if slurmErr != nil {
		e.Nodes = append(e.Nodes, job.NodeOf("any other node", jobs.Answer{}, fmt.Errorf("asking Slurm for the job's nodes: %w", slurmErr)))
	}
	if len(f.files) > 0 {
		e.Output = readLogs(&logs.Digest{OnlyJobOutput: true}, f.files)
	}
	if f.exitCodeGiven {
		e.ExitCode = &f.exitCode
	}
	return e, nil
}

// askSlurm narrows the query to the job's last run. It returns no node if there is no Slurm, or if that does not know the job.
func (f *jobFlags) askSlurm(ctx context.Context, q *jobs.Query) (targets []nodes.Node, state string, err error) {
	programs, err := slurm.FindPrograms("")
	if err != nil {
		return nil, "", nil //nolint:nilerr // this is not a Slurm cluster
	}
	run, err := programs.Job(ctx, q.ID)
	if errors.Is(err, slurm.ErrNoSuchJob) {
		return nil, "", nil
	} else if err != nil {
		return nil, "", err
	}
	// Slurm's times are whole seconds.
	q.ID, q.Since, q.Until = run.ID, cmp.Or(q.Since, run.Start), run.End.Add(time.Second)
	names, err := nodes.Expand(run.Nodes)
	if err != nil {
		return nil, "", err
	}
	addresses, _ := programs.Addresses(ctx) // most names are addresses too
	for _, name := range names {
		node, err := f.nodes.defaults.At(name, cmp.Or(addresses[name], name))
		if err != nil {
			return nil, "", err
		}
		targets = append(targets, node)
	}
	return targets, run.State, nil
}
