package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/repair"
	"gpu_node_exporter/internal/scheduler/kubernetes"
	"gpu_node_exporter/internal/scheduler/slurm"
)

// schedulerFlags say who gives the node work, and who reboots it.
type schedulerFlags struct {
	name, scontrol, systemctl string
	atOnce                    int
	brake                     slurm.Brake
	node, credentials         string
	uncordon                  bool
}

func addSchedulerFlags(cmd *kingpin.CmdClause) *schedulerFlags {
	f := &schedulerFlags{}
	choiceFlag(cmd.Flag("scheduler", "Who gives the node work: slurm, kubernetes, none, or auto to find out.").Default("auto"), &f.name, "auto", "slurm", "kubernetes", "none")
	countFlag(cmd.Flag("at-once", "How many of the scheduler's nodes may repair themselves at the same time.").Default("1"), &f.atOnce)
	countFlag(cmd.Flag("brake.nodes", "Repair nothing while more nodes than this are out, and more than --brake.percent.").Default(defaultBrakeNodes), &f.brake.Nodes)
	countFlag(cmd.Flag("brake.percent", "The percentage of the cluster that may be out. 100 turns the brake off.").Default(defaultBrakePercent), &f.brake.Percent)
	addScontrolFlag(cmd, &f.scontrol)
	cmd.Flag("systemctl", "The command that runs systemctl, for --pause and for a reboot without Slurm. It is split at spaces.").Default("systemctl").StringVar(&f.systemctl)
	cmd.Flag("kubernetes.node-name", "The name of this node in Kubernetes.").PlaceHolder("NAME").StringVar(&f.node)
	addCredentialsFlag(cmd, &f.credentials)
	cmd.Flag("kubernetes.uncordon", "Uncordon the node once it is proven.").BoolVar(&f.uncordon)
	return f
}

func (f *schedulerFlags) connect(ctx context.Context, o *repair.Options, units []string) error {
	systemd := repair.Systemd{Systemctl: strings.Fields(f.systemctl), Units: units}
	if len(systemd.Systemctl) == 0 || f.atOnce < 1 {
		return errors.New("--systemctl must not be empty, and --at-once must be 1 or more")
	}
	if o.Reboot = systemd.Reboot; len(units) > 0 {
		o.Clients = systemd
	}
	switch {
	case f.name == "none":
		return nil
	case f.name == "kubernetes" || f.name == "auto" && f.node != "":
		return f.connectKubernetes(o)
	}
	programs, err := slurm.FindPrograms(f.scontrol)
	scheduler := &slurm.Repair{Node: slurm.Node{Name: slurmNodeName(), Controller: programs, Brake: f.brake}, AtOnce: f.atOnce}
	isSlurm := f.name == "slurm" || f.scontrol != "" || repair.Runs(o.Procfs, "slurmd")
	if err == nil && !isSlurm {
		_, unknown := programs.Show(ctx, scheduler.Name)
		isSlurm = unknown == nil
	}
	switch {
	case isSlurm && err != nil:
		return err
	case isSlurm:
		o.Scheduler, o.Reboot = scheduler, func(ctx context.Context) error { return programs.Reboot(ctx, scheduler.Name) }
	case repair.Runs(o.Procfs, "kubelet"):
		return errors.New("a kubelet runs here, so use repair-job.yaml; or drain the node yourself, and give --scheduler=none")
	}
	return nil
}

func (f *schedulerFlags) connectKubernetes(o *repair.Options) error {
	client, err := kubernetes.NewClient(f.credentials)
	namespace, namespaceErr := os.ReadFile(filepath.Join(f.credentials, "namespace"))
	if f.node == "" {
		return errors.New("--scheduler=kubernetes needs --kubernetes.node-name")
	} else if err := cmp.Or(err, namespaceErr); err != nil {
		return fmt.Errorf("--kubernetes.node-name: %w", err)
	}
	scheduler := &kubernetes.Repair{API: client, Node: f.node, Namespace: strings.TrimSpace(string(namespace)), AtOnce: f.atOnce, BrakeHolds: f.brake.Holds, Uncordon: f.uncordon}
	if o.Scheduler = scheduler; o.Clients == nil {
		o.Clients = scheduler
	}
	return nil
}
