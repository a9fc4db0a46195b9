package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/client/nodes"
	"gpu_node_exporter/internal/diag"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/scheduler/slurm"
)

// Each step of a Slurm job takes one of these ports, which are below those that the kernel hands out.
const firstTeamPort, teamPorts = 20_000, 10_000

func (f *diagFlags) addTeamFlags(cmd *kingpin.CmdClause) {
	countFlag(cmd.Flag("nccl.nodes", "Run --tests=all_reduce across this many nodes, each of which starts diag once. Under srun it is taken from Slurm.").PlaceHolder("N"), &f.Team.Size)
	countFlag(cmd.Flag("nccl.node-rank", "This node's number among those, from 0.").PlaceHolder("N"), &f.Team.Rank)
	cmd.Flag("nccl.leader", "The address at which the others reach node 0.").PlaceHolder("HOST:PORT").StringVar(&f.Team.Leader)
}

// findTeam also sets a secret for a team that is given none. Anybody could work that out, so it only keeps runs apart.
func (f *diagFlags) findTeam() error {
	alone := slices.Equal(f.Tests, []string{model.TestAllReduce})
	if f.Team == (diag.Team{}) && alone {
		if err := f.teamFromSlurm(); err != nil {
			return err
		}
	}
	switch team := f.Team; {
	case team == diag.Team{} || team.Size == 1 && team.Rank == 0:
		f.Team = diag.Team{}
	case !alone || f.durationGiven:
		return errors.New("a test across nodes takes --tests=all_reduce alone, and no --duration")
	case team.Leader == "" || team.Rank >= team.Size:
		return errors.New("a test across nodes needs --nccl.nodes, --nccl.leader, and a --nccl.node-rank that is below --nccl.nodes")
	case team.Size > diag.MaxTeamSize:
		return fmt.Errorf("a test may have %d nodes at most", diag.MaxTeamSize)
	default:
		_, port, _ := net.SplitHostPort(team.Leader)
		f.Secret = diag.Secret("all_reduce at port " + port)
	}
	return nil
}

func (f *diagFlags) teamFromSlurm() error {
	number := func(variable string) int {
		n, _ := strconv.ParseUint(os.Getenv(variable), 10, 31)
		return int(n)
	}
	names, err := nodes.Expand(os.Getenv("SLURM_STEP_NODELIST"))
	if err != nil {
		return fmt.Errorf("SLURM_STEP_NODELIST: %w", err)
	} else if len(names) < 2 {
		return nil
	} else if number("SLURM_STEP_NUM_TASKS") != len(names) {
		return errors.New("an all-reduce across nodes needs one task on each; give srun --ntasks-per-node=1")
	}
	leader := names[0]
	if programs, err := slurm.FindPrograms(""); err == nil { // a container may lack them, and the name is usually the address
		address, _ := programs.Address(context.Background(), leader)
		leader = cmp.Or(address, leader)
	}
	port := firstTeamPort + (64*number("SLURM_JOB_ID")+number("SLURM_STEP_ID"))%teamPorts
	f.Team = diag.Team{Size: len(names), Rank: number("SLURM_NODEID"), Leader: net.JoinHostPort(leader, strconv.Itoa(port))}
	f.sharesOutput = f.Team.Rank > 0
	return nil
}
