package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/client"
	"gpu_node_exporter/internal/client/nodes"
	"gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/health/profile"
	"gpu_node_exporter/internal/sys/rewrite"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/sys/usertime"
	"gpu_node_exporter/internal/tool/fleet"
	"gpu_node_exporter/internal/tool/snapshot"
	"gpu_node_exporter/internal/verdict"
)

const fleetName = "fleet"

func fleetGroup(app *kingpin.Application) *kingpin.CmdClause {
	return commandGroup(app, fleetName, "Ask many nodes at once.")
}

// askFleet also returns the names that text shows.
func askFleet[T any](f *nodesFlags, ask func(*client.Exporter) (T, error)) ([]fleet.Answer[T], fleet.Names, error) {
	targets, err := f.load(context.Background())
	if err != nil {
		return nil, nil, err
	} else if targets == nil {
		return nil, nil, errors.New("name the nodes with --nodes, --nodes-file or --prometheus")
	}
	return askAll(targets, func(n nodes.Node) fleet.Answer[T] {
		value, err := ask(f.settings.Exporter(n.URL))
		return fleet.Answer[T]{Target: n.Target, Value: value, Err: err}
	}), nodes.ShortNames(targets), nil
}

func fleetStatusCommand(app *kingpin.Application, _ *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := fleetGroup(app).Command("status", "Show what is broken on many nodes, grouped by fault. It exits as check does for the worst of them.")
	f := addNodesFlags(cmd)
	checks := cmd.Flag("check", "Keep only the findings of these checks.").PlaceHolder("NAME,...").Strings()
	actions := cmd.Flag("action", "Keep only the findings with these actions, such as reset_gpu.").PlaceHolder("NAME,...").Strings()
	severities := cmd.Flag("severity", "Keep only the findings that are critical, warning or advice, or the nodes that are unknown or ok.").PlaceHolder("NAME,...").Strings()
	format := choiceFlag(cmd.Flag("format", "Output format: text, json, or hostlist for just the names of the nodes that are not ok or that the filters choose.").Default("text"),
		new(string), "text", "json", "hostlist")
	return cmd, func() error {
		answers, names, err := askFleet(f, func(e *client.Exporter) (verdict.Verdict, error) { return e.Status(context.Background(), f.timeout) })
		if err != nil {
			return err
		}
		status, err := fleet.StatusOf(answers, names, fleet.Filter{Checks: filterWords(*checks), Actions: filterWords(*actions), Severities: filterWords(*severities)})
		switch {
		case err != nil:
		case *format == "hostlist":
			err = printHostList(status)
		default:
			err = printDocument(*format, status)
		}
		return cmp.Or(err, checkExitCodes[status.Status])
	}
}

// filterWords keeps an empty word, so that a variable which is not set does not lift the filter.
func filterWords(values []string) []string {
	if len(values) == 0 {
		return nil
	}
	return splitAtCommas(values)
}

func printHostList(status *fleet.Status) (err error) {
	chosen, unknown := status.HostList()
	if unknown != "" {
		warn(errors.New("these nodes are unknown, and may belong in the list too: " + unknown))
	}
	if chosen != "" {
		_, err = fmt.Println(chosen)
	}
	return err
}

func fleetHistoryCommand(app *kingpin.Application, _ *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := fleetGroup(app).Command("history", "Review the incidents of many nodes, the GPU-hours lost, and the parts to return. It exits as check does, by the incidents that are still open.")
	f := addNodesFlags(cmd)
	typed := cmd.Flag("since", "The start of the review: a duration, a date, or a time such as 2027-03-01T14:00:00Z.").Default("7d").String()
	format := choiceFlag(cmd.Flag("format", "Output format: text, json, csv with a row for each incident, or html with plots.").Default("text"), new(string), "text", "json", "csv", "html")
	return cmd, func() error {
		parsed, err := usertime.Parse(*typed, time.Now())
		if err != nil {
			return fmt.Errorf("--since: %w", err)
		}
		since := parsed.Latest(time.Now())
		if !since.Before(time.Now()) {
			return errors.New("--since is in the future")
		}
		answers, names, err := askFleet(f, func(e *client.Exporter) (history.Excerpt, error) {
			return e.History(context.Background(), f.timeout, since)
		})
		if err != nil {
			return err
		}
		review := fleet.HistoryOf(answers, names, since, time.Now())
		switch *format {
		case "csv":
			for _, p := range review.Problems() {
				warn(fmt.Errorf("%s: %s", p.Target, p.Error))
			}
			err = review.WriteCSV(os.Stdout)
		case "html":
			err = review.WriteHTML(os.Stdout)
		default:
			err = printDocument(*format, review)
		}
		return cmp.Or(err, checkExitCodes[review.Status])
	}
}

func fleetDiffCommand(app *kingpin.Application, _ *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := fleetGroup(app).Command("diff", "Name the nodes whose firmware, settings, links, speeds or cables differ from those of their kind. "+
		"Exits 1 if any differ, and otherwise 3 if any could not be compared.")
	f := addNodesFlags(cmd)
	var baselineGiven bool
	name := cmd.Flag("baseline", "Compare every node with this one, or with the node in this snapshot file.").PlaceHolder("NODE|FILE").IsSetByUser(&baselineGiven).String()
	format := formatFlag(cmd)
	return cmd, func() error {
		answers, names, err := askFleet(f, func(e *client.Exporter) (profile.Profile, error) { return e.Profile(context.Background(), f.timeout) })
		if err != nil {
			return err
		}
		var baseline *fleet.Answer[profile.Profile]
		if baselineGiven {
			baseline = &fleet.Answer[profile.Profile]{Target: text.Printable(*name)}
			if baseline.Value, err = loadBaseline(*name, f, answers, names); err != nil {
				return fmt.Errorf("--baseline: %w", err)
			}
		}
		diff := fleet.DiffOf(answers, baseline, names)
		return cmp.Or(printDocument(*format, diff), checkExitCodes[diff.Status])
	}
}

// loadBaseline tries the nodes that have been asked, then a file, and then another node.
func loadBaseline(name string, f *nodesFlags, answers []fleet.Answer[profile.Profile], names fleet.Names) (p profile.Profile, err error) {
	if at := slices.IndexFunc(answers, func(a fleet.Answer[profile.Profile]) bool { return a.Target == name || names[a.Target] == name }); at >= 0 {
		return answers[at].Value, answers[at].Err
	}
	node, notANode := f.defaults.At(name, name)
	if _, missing := os.Stat(name); missing == nil || notANode != nil || strings.HasSuffix(strings.TrimSuffix(name, ".gz"), ".json") {
		err = readInput(name, func(name string, r io.Reader) error {
			saved, err := snapshot.Read(name, r)
			if err == nil {
				p = profile.Of(saved.Evaluate())
				rewrite.Strings(&p, func(_, s string) string { return text.Printable(s) })
			}
			return err
		})
		return p, err
	}
	if p, err = f.settings.Exporter(node.URL).Profile(context.Background(), f.timeout); err != nil {
		err = fmt.Errorf("there is no file %s, and as a node: %w", name, err)
	}
	return p, err
}
