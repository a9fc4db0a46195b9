package main

import (
	"bufio"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpu_node_exporter/internal/diag/stress"
	"gpu_node_exporter/internal/test/qualify/probe"
	"gpu_node_exporter/internal/test/simnode"
)

//go:embed testdata/gpu.xml
var gpuTemplate string

const scenarioVariable = "QUALIFY_SCENARIO"

// scenario tells the fakes what to do.
type scenario struct {
	Root, Exporter, Output string
	// SMIEdits are pairs of old and new text, and ScrapeEdits pairs of a regular expression and its replacement.
	SMIEdits, ScrapeEdits []string
	// TorchRatio is PyTorch's copy rate over that of stress, and Slowdown what the running exporter costs it.
	TorchRatio, Slowdown float64
	// TorchFault is "hang" or "crash".
	TorchFault string
	// ExitCode is the faulty exporter's.
	ExitCode int
}

// TestMain makes this binary the program whose name it was started by.
func TestMain(m *testing.M) {
	var s scenario
	programs := map[string]func(){"test-gpu": main, "nvidia-smi": s.nvidiaSMI, "python": s.python, "faulty-exporter": s.faultyExporter}
	program, ok := programs[filepath.Base(os.Args[0])]
	if !ok {
		os.Exit(m.Run())
	}
	exitOn(json.Unmarshal([]byte(os.Getenv(scenarioVariable)), &s), exitFailed)
	program()
}

func must[T any](value T, err error) T {
	exitOn(err, exitFailed)
	return value
}

func (s *scenario) nvidiaSMI() {
	printed := "# gpu rxpci txpci\n# Idx MB/s MB/s\n0 3 1\n0 51000 900\n"
	if slices.Contains(os.Args, "--gpm-metrics") {
		printed = "# gpu pwr smutil smocc mmaact dram fp64 fp32 fp16\n# Idx W" + strings.Repeat(" GPM:%", 7) +
			"\n0 612 - - - - - - -\n0 612 88 31 62 41 0 4 1\n"
	} else if slices.Contains(os.Args, "-x") {
		n := must(simnode.Open(s.Root))
		printed = "<nvidia_smi_log><driver_version>580.82.07</driver_version><cuda_version>13.0</cuda_version>"
		for _, g := range n.GPUs[:2] {
			setting := func(key string) string {
				return regexp.MustCompile(fmt.Sprintf(`(?m)^%d\.%s=(.*)$`, g.Index, key)).FindStringSubmatch(n.Read("nvidia/nvml.conf"))[1]
			}
			printed += os.Expand(strings.ReplaceAll(gpuTemplate, "$address", strings.ToUpper(g.Address)), setting)
		}
		printed += "</nvidia_smi_log>"
	}
	fmt.Print(strings.NewReplacer(s.SMIEdits...).Replace(printed))
}

// standInSteps are how many of each workload's steps the stand-ins make in a second of simulated time.
var standInSteps = map[string]float64{
	"d2d": 1400e9 / deviceCopyBytes, "h2d": 53.6e9 / probe.CopyBytes, "d2h": 53.6e9 / probe.CopyBytes,
	"fp32-whole-product": 50e12 / productOperations, "fp16-whole-product": 700e12 / productOperations,
}

// python answers as workload.py does.
func (s *scenario) python() {
	switch s.TorchFault {
	case "hang":
		time.Sleep(time.Hour)
	case "crash":
		fmt.Fprintln(os.Stderr, "Traceback:\nRuntimeError: out of memory")
		os.Exit(1)
	}
	n := must(simnode.Open(s.Root))
	defer n.Vacate(n.GPUs[0])
	fmt.Printf("{\"version\": \"fake\", \"cublas\": %q}\n", n.Path("nvidia/libcublas.so.12"))
	for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
		words := strings.Fields(requests.Text())
		speed := 100.0
		if words[0] == "load" {
			n.SetGPU(n.GPUs[0], "utilization", "100")
		} else if document, err := os.ReadFile(filepath.Join(s.Output, "stress-"+words[1]+".json")); err == nil {
			// The stand-in's rate depends on how busy this machine is.
			var result stress.Result
			exitOn(json.Unmarshal(document, &result), exitFailed)
			speed = s.TorchRatio * *result.GPUs[0].Phases[1].Flows[0].Rate / probe.CopyBytes
		} else if steps, known := standInSteps[words[1]]; known {
			speed = s.TorchRatio * steps
		} else if usage := n.Usage(); usage.Inits > usage.Shutdowns {
			speed /= 1 + s.Slowdown
		}
		fmt.Printf("{\"steps_per_second\": %g}\n", speed)
	}
}

// faultyExporter is the real one, with its scrapes edited.
func (s *scenario) faultyExporter() {
	arguments := slices.Clone(os.Args)
	address, serves := strings.CutPrefix(arguments[len(arguments)-1], "--web.listen-address=")
	if !serves {
		exitOn(syscall.Exec(s.Exporter, arguments, os.Environ()), exitFailed)
	}
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	inner := must(freeAddress())
	arguments[len(arguments)-1] = "--web.listen-address=" + inner
	cmd := exec.Command(s.Exporter, arguments[1:]...)
	exitOn(cmd.Start(), exitFailed)
	edit := func(w http.ResponseWriter, r *http.Request) {
		text, _ := (&exporter{url: "http://" + inner + "/metrics"}).get(r.Context()) // empty until it listens
		for pair := range slices.Chunk(s.ScrapeEdits, 2) {
			text = regexp.MustCompile(pair[0]).ReplaceAll(text, []byte(pair[1]))
		}
		_, _ = w.Write(text)
	}
	go func() { _ = http.ListenAndServe(address, http.HandlerFunc(edit)) }()
	exitOn(cmd.Process.Signal(<-terminated), exitFailed)
	exitOn(cmd.Wait(), exitFailed)
	os.Exit(s.ExitCode)
}
