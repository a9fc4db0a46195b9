package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpu_node_exporter/internal/test/qualify/probe"
	"gpu_node_exporter/internal/test/qualify/smi"
)

const (
	preflightTimeout = 45 * time.Second
	// idleMemory is more than a driver keeps for itself, and less than a job holds.
	idleMemory = 1 << 30
)

// node is the machine under test.
type node struct {
	options
	// gpu is the one that is loaded, as it was at the start.
	gpu     smi.GPU
	version string
}

// preflight finds the GPU, and refuses one that is in use.
func (n *node) preflight(ctx context.Context) error {
	gpus, _, err := n.query(ctx)
	if err != nil {
		return fmt.Errorf("no GPU to test: %w", err)
	}
	if n.gpuIndex < 0 || n.gpuIndex >= len(gpus) {
		return fmt.Errorf("no GPU %d to test: nvidia-smi lists %d", n.gpuIndex, len(gpus))
	}
	n.gpu = gpus[n.gpuIndex]
	if use := signOfUse(n.gpu); use != "" {
		return fmt.Errorf("refusing GPU %d: %s; choose another with --gpu", n.gpuIndex, use)
	}
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set && !isVisible(n.gpu, visible) {
		return fmt.Errorf("refusing GPU %d: CUDA_VISIBLE_DEVICES is %q; choose another with --gpu", n.gpuIndex, visible)
	}
	version, err := output(ctx, command(ctx, n.exporter, "--version"))
	if err != nil {
		return err
	}
	n.version, _, _ = strings.Cut(string(version), "\n")
	return os.MkdirAll(n.output, 0o755)
}

func signOfUse(g smi.GPU) string {
	for _, process := range g.Find("processes/process_info") {
		if strings.Contains(process.Text("type").Text, "C") {
			return fmt.Sprintf("it is in use by process %s", process.Text("pid").Text)
		}
	}
	busy, memory := g.Number("utilization/gpu_util"), g.Number("fb_memory_usage/used")
	switch {
	case busy.State != smi.Present || memory.State != smi.Present:
		return "it may be in use, since nvidia-smi does not give its utilization and memory"
	case busy.Number > 0 || memory.Number > idleMemory:
		return fmt.Sprintf("it is in use, %s busy with %s taken", busy.Text, memory.Text)
	default:
		return ""
	}
}

func isVisible(g smi.GPU, visible string) bool {
	return slices.ContainsFunc(strings.Split(visible, ","), func(name string) bool {
		return name == strconv.Itoa(g.Index) || strings.HasPrefix(name, "GPU-") && strings.HasPrefix(g.Text("uuid").Text, name)
	})
}

func (n *node) describe() string {
	return fmt.Sprintf("GPU %d (%s) %s, driver %s, CUDA %s\n%s\n%s", n.gpu.Index, n.gpu.Address, n.gpu.Text("product_name").Text,
		n.gpu.Text("driver_version").Text, n.gpu.Text("cuda_version").Text, n.version, time.Now().UTC().Format(time.RFC3339))
}

// kernelLogError is nil unless the kernel log is hidden, as in most containers.
func (n *node) kernelLogError() error {
	file, err := os.Open(n.exporterFlag("--path.kmsg", "/dev/kmsg"))
	if err != nil {
		return err
	}
	return file.Close()
}

// sysfsError is nil unless the GPU's PCI device is hidden.
func (n *node) sysfsError() error {
	_, err := os.ReadFile(filepath.Join(n.exporterFlag("--path.sysfs", "/sys"), "bus/pci/devices", n.gpu.Address, "vendor"))
	return err
}

// requirePCIe is for the parts that expect copies to show as PCIe traffic.
func (n *node) requirePCIe() error {
	if n.gpu.Text("c2c_mode").Text == "Enabled" {
		return skipError("this GPU's copies go over C2C, not PCIe")
	}
	return nil
}

// save keeps raw data, from which a failure can be understood without the GPU.
func (n *node) save(name string, content []byte) {
	if err := os.WriteFile(filepath.Join(n.output, name), content, 0o644); err != nil {
		fmt.Fprintln(os.Stderr, "test-gpu:", err)
	}
}

// probe runs a job on the GPU, and saves its result under the name.
func (n *node) probe(ctx context.Context, name string, job probe.Job) (probe.Result, error) {
	job.LibraryDirectory, job.Index, job.Address = n.libraryDirectory(), n.gpu.Index, n.gpu.Address
	result, err := probe.Run(ctx, job)
	content, marshalErr := json.Marshal(result)
	n.save(name+".json", content)
	return result, errors.Join(err, marshalErr)
}
