package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/version"

	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/tool/snapshot"
	"gpu_node_exporter/internal/verdict"
)

func snapshotCommand(app *kingpin.Application, common *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command("snapshot", "Save the node's readings and history to a file. check, history and topo read it with --from, on any machine. Exits 0 whatever the node's health.")
	output := cmd.Flag("output", "The file to write, gzipped if its name ends in .gz. - is standard output.").Short('o').PlaceHolder("FILE").Required().String()
	redact := cmd.Flag("redact", "Replace serials, UUIDs, GUIDs, and the names of the host, jobs and pods, and drop all free text.").Bool()
	timeout := timeoutFlag(cmd)
	addOwnersFlags(cmd, common)
	return cmd, func() error {
		return evaluateOnce(common, *timeout, func(e *monitor.Evaluation) (err error) {
			file := &snapshot.File{Version: snapshot.Version, Exporter: version.Version, Options: &e.Options, Memory: &e.MemoryBefore, Readings: e.Snapshot}
			file.LastMinutes = loadLastMinutes(common.config.StateDir, snapshot.WithLastMinute(e.MemoryBefore.History))
			if *redact {
				if file, err = file.Redact(); err != nil {
					return err
				}
			}
			if err := writeSnapshot(file, *output); err != nil {
				return fmt.Errorf("--output: %w", err)
			}
			fmt.Fprintf(os.Stderr, "Saved the node. Its verdict is %s\n", verdict.Of(&e.Evaluation).Summary)
			return nil
		})
	}
}

func writeSnapshot(file *snapshot.File, name string) error {
	if isStandardStream(name) {
		return file.Write(os.Stdout, false)
	}
	out, err := os.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Write(out, strings.HasSuffix(name, ".gz")), out.Close())
}

type snapshotFlag struct {
	name  string
	given bool
}

func fromFlag(cmd *kingpin.CmdClause) *snapshotFlag {
	f := &snapshotFlag{}
	cmd.Flag("from", "Read a snapshot instead of this node. - is standard input.").PlaceHolder("FILE").IsSetByUser(&f.given).StringVar(&f.name)
	return f
}

// read lets --config.file and --expect.* override what the snapshot was taken with.
func (f *snapshotFlag) read(common *commonFlags) (saved *snapshot.File, err error) {
	for _, filter := range []*regexp.Regexp{common.config.Node.RDMA.Include, common.config.Node.RDMA.Exclude} {
		if filter != nil && filter.String() != "" {
			return nil, usageError{errors.New("--rdma.device-include and --rdma.device-exclude choose what is read: give them to snapshot, not with --from")}
		}
	}
	if err := readInput(f.name, func(name string, r io.Reader) error {
		saved, err = snapshot.Read(name, r)
		return err
	}); err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	if common.configFile.given {
		site, _, err := common.configFile.load()
		if err != nil {
			return nil, err
		}
		saved.Options.Policy, saved.Options.ExpectGPUs = site.Policy, 0
	}
	*saved.Options = common.withExpectations(*saved.Options)
	return saved, nil
}
