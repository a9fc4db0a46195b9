package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

const (
	startTimeout = 25 * time.Second
	pollInterval = 100 * time.Millisecond
)

// client ignores any proxy in the environment.
var client = &http.Client{Transport: &http.Transport{}}

// exporter is the real binary, serving on loopback.
type exporter struct {
	url, gpuAddress string
	pid             int
}

// withExporter serves while use runs, and fails if the exporter does not then stop cleanly.
func (n *node) withExporter(ctx context.Context, use func(context.Context, *exporter) error, flags ...string) error {
	address, err := freeAddress()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var log bytes.Buffer
	cmd := command(ctx, n.exporter, n.exporterArguments("serve", append(flags, "--web.listen-address="+address)...)...)
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // ProcessState tells
		stop(errors.New("the exporter has exited"))
	}()

	e := &exporter{url: "http://" + address + "/metrics", gpuAddress: n.gpu.Address, pid: cmd.Process.Pid}
	if err = e.await(ctx, startTimeout, attached); err == nil {
		err = use(ctx, e)
	}
	stop(nil)
	<-exited
	logErr := n.appendLog(log.Bytes())
	if !cmd.ProcessState.Success() {
		if err != nil {
			fmt.Fprintln(&log, err)
		}
		return withOutput(fmt.Errorf("the exporter did not stop cleanly (%s)", cmd.ProcessState), log.String())
	}
	if err != nil && !errors.As(err, new(skipError)) {
		return withOutput(err, log.String())
	}
	return cmp.Or(logErr, err)
}

func (n *node) appendLog(log []byte) error {
	file, err := os.OpenFile(filepath.Join(n.output, "exporter.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(log)
	return errors.Join(err, file.Close())
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func attached(s gpuScrape) error {
	if up, _ := s.value("gpu_up", nil); up != 1 {
		return fmt.Errorf("gpunode_gpu_up is not 1 for %s", s.address)
	}
	if starting := s.find("check_unknown", labels{"reason": "starting"}); len(starting) > 0 {
		return fmt.Errorf("the exporter is still starting: %s", starting[0].Metric)
	}
	return nil
}

// await waits for a scrape that meets the condition, or else returns what was last wrong.
func (e *exporter) await(ctx context.Context, timeout time.Duration, condition func(gpuScrape) error) error {
	for end := time.Now().Add(timeout); ; {
		s, err := e.scrape(ctx)
		if err == nil {
			err = condition(s)
		}
		if err == nil || time.Now().After(end) {
			return err
		}
		if cause := sleep(ctx, pollInterval); cause != nil {
			return fmt.Errorf("%w: %w", cause, err)
		}
	}
}

func (e *exporter) scrape(ctx context.Context) (gpuScrape, error) {
	start := time.Now()
	text, err := e.get(ctx)
	if err != nil {
		return gpuScrape{}, err
	}
	end := time.Now()
	s, err := parseScrape(text)
	if err != nil {
		return gpuScrape{}, fmt.Errorf("parsing a scrape: %w", err)
	}
	s.end, s.took = end, end.Sub(start)
	return gpuScrape{s, e.gpuAddress}, nil
}

func (e *exporter) get(ctx context.Context) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = withOutput(fmt.Errorf("a scrape gave %s", response.Status), string(text))
	}
	return text, err
}
