package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/client"
	"gpu_node_exporter/internal/client/nodes"
)

const (
	defaultPort       = 10940
	prometheusTimeout = 30 * time.Second
)

// nodesFlags say which exporters to ask, and how.
type nodesFlags struct {
	lists                                          []string
	file, prometheus, httpConfig, prometheusConfig string
	fileGiven, prometheusGiven                     bool
	timeout                                        time.Duration

	// load sets the scheme and the settings.
	defaults nodes.Defaults
	settings client.Settings
}

// addNodeListFlags is for a command that needs only the names.
func addNodeListFlags(cmd *kingpin.CmdClause) *nodesFlags {
	f := &nodesFlags{defaults: nodes.Defaults{Scheme: "http", Port: defaultPort}}
	cmd.Flag("nodes", "The nodes, as a host list such as gpu[01-64], with an optional :PORT on each item.").PlaceHolder("HOSTLIST").StringsVar(&f.lists)
	cmd.Flag("nodes-file", "A file with a node or a host list on each line. - is standard input.").PlaceHolder("FILE").IsSetByUser(&f.fileGiven).StringVar(&f.file)
	cmd.Flag("prometheus", "Take every exporter that this Prometheus server scrapes.").PlaceHolder("URL").IsSetByUser(&f.prometheusGiven).StringVar(&f.prometheus)
	cmd.Flag("prometheus.http.config.file", "TLS and authentication for --prometheus, in the format of Prometheus's http_config.").PlaceHolder("FILE").StringVar(&f.prometheusConfig)
	return f
}

func addNodesFlags(cmd *kingpin.CmdClause) *nodesFlags {
	f := addNodeListFlags(cmd)
	countFlag(cmd.Flag("port", "The exporters' port, for a node that is given without one.").Default(strconv.Itoa(defaultPort)), &f.defaults.Port)
	durationFlag(cmd.Flag("timeout", "How long to wait for each node.").Default("4s"), &f.timeout)
	cmd.Flag("http.config.file", "TLS and authentication for the nodes, in the same format. With a tls_config, they are asked over HTTPS.").
		PlaceHolder("FILE").StringVar(&f.httpConfig)
	return f
}

// load also reads how to ask the nodes.
func (f *nodesFlags) load(ctx context.Context) (_ []nodes.Node, err error) {
	if f.timeout <= 0 {
		return nil, errors.New("--timeout must be more than zero")
	}
	if f.settings, err = client.LoadSettings(f.httpConfig); err != nil {
		return nil, fmt.Errorf("--http.config.file: %w", err)
	}
	if f.settings.UsesTLS {
		f.defaults.Scheme = "https"
	}
	return f.find(ctx)
}

// find returns no node if no flag names any.
func (f *nodesFlags) find(ctx context.Context) (found []nodes.Node, err error) {
	var flag string
	switch listGiven := len(f.lists) > 0; {
	case listGiven && f.fileGiven || f.prometheusGiven && (listGiven || f.fileGiven):
		return nil, errors.New("give only one of --nodes, --nodes-file and --prometheus")
	case listGiven:
		flag = "--nodes"
		found, err = f.defaults.FromList(strings.Join(f.lists, ","))
	case f.fileGiven:
		flag, err = "--nodes-file", readInput(f.file, func(name string, r io.Reader) (err error) {
			if found, err = f.defaults.FromFile(r); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
	case f.prometheusGiven:
		flag = "--prometheus"
		found, err = f.askPrometheus(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return found, nil
}

func (f *nodesFlags) askPrometheus(ctx context.Context) ([]nodes.Node, error) {
	settings, err := client.LoadSettings(f.prometheusConfig)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, prometheusTimeout)
	defer cancel()
	return nodes.FromPrometheus(ctx, settings.Client, f.prometheus)
}

// askAll shows its progress on a terminal, once it has taken a second.
func askAll[T any](targets []nodes.Node, ask func(nodes.Node) T) []T {
	show, ticker := progressLine(), time.NewTicker(time.Second)
	defer ticker.Stop()
	var done atomic.Int64
	results := make(chan []T)
	go func() {
		results <- nodes.AskAll(targets, func(n nodes.Node) T {
			defer done.Add(1)
			return ask(n)
		})
	}()
	for shown := false; ; shown = true {
		select {
		case all := <-results:
			if shown {
				show("")
			}
			return all
		case <-ticker.C:
			show(fmt.Sprintf("Waiting for %d of %d nodes", len(targets)-int(done.Load()), len(targets)))
		}
	}
}
