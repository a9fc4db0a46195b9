// Package perftest measures RDMA writes with ib_write_bw.
package perftest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpu_node_exporter/internal/sys/text"
)

const (
	// Name is that of the program.
	Name         = "ib_write_bw"
	redialPause  = 100 * time.Millisecond
	maxErrorText = 200
)

// ErrNoClock is returned for a run that is worth repeating: perftest times its CPU's clock at the end, and gives up if it is disturbed meanwhile.
var ErrNoClock = errors.New("perftest could not time the CPU's clock, as happens on a busy machine")

// Program is an ib_write_bw that has been seen to run.
type Program struct {
	Path, Sysfs string
	// LibraryDirectory is where it finds libcuda, if the loader does not.
	LibraryDirectory string
	// GIDIndex is empty to let it choose.
	GIDIndex string
	// help tells which flags this build has.
	help string
}

// End is one side of a measurement.
type End struct {
	Device, Port string
	NUMANode     *int
	// GPU is the PCI address of the one whose memory is used, or empty for the host's.
	GPU string
	// DMABUF is set where that is the only way to a GPU's memory.
	DMABUF bool
	// DataDirect is set where the card reaches the GPU through a DMA function of its own. It takes DMA-BUF in any case.
	DataDirect bool
}

// Probe must succeed before the Program is used.
func (p *Program) Probe(ctx context.Context) error {
	help, err := p.run(ctx, nil, "--help")
	if !strings.Contains(help, "--report_gbits") { // some versions exit with 1 after their help
		return fmt.Errorf("perftest cannot be run (--perftest names its %s): %w", Name, orElse(err, "its --help output does not look like perftest's"))
	}
	p.help = help
	return nil
}

func orElse(err error, message string) error {
	if err == nil {
		return errors.New(message)
	}
	return err
}

// UsesGPUs reports whether this build can take a GPU's memory in the way that an end needs.
func (p *Program) UsesGPUs(e End) bool {
	return strings.Contains(p.help, "--use_cuda_bus_id") &&
		!slices.ContainsFunc(e.gpuFlags(), func(flag string) bool { return !strings.Contains(p.help, flag) })
}

func (e End) gpuFlags() []string {
	switch {
	case e.DataDirect:
		return []string{"--use_cuda_dmabuf", "--use_data_direct"}
	case e.DMABUF:
		return []string{"--use_cuda_dmabuf"}
	default:
		return nil
	}
}

func (p *Program) arguments(e End, tcpPort uint16, seconds int) []string {
	arguments := []string{
		"--ib-dev=" + e.Device, "--ib-port=" + e.Port, fmt.Sprint("--port=", tcpPort), fmt.Sprint("--duration=", seconds),
		"--qp=2", "--CPU-freq", "--report_gbits", "--output=bandwidth",
	}
	if p.GIDIndex != "" {
		arguments = append(arguments, "--gid-index="+p.GIDIndex)
	}
	if e.GPU != "" {
		arguments = append(append(arguments, "--use_cuda_bus_id="+e.GPU), e.gpuFlags()...)
	}
	return arguments
}

// Receiver waits at a TCP address for one sender, and ends with it.
type Receiver struct {
	Address netip.AddrPort
	// Ended gives any error, and is then closed.
	Ended <-chan error
}

// Receive starts the side that is written to. It ends with ctx at the latest.
func (p *Program) Receive(ctx context.Context, e End, ip netip.Addr, seconds int) (Receiver, error) {
	free, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, 0)))
	if err != nil {
		return Receiver{}, err
	}
	address := netip.AddrPortFrom(ip, free.Addr().(*net.TCPAddr).AddrPort().Port())
	if err := free.Close(); err != nil {
		return Receiver{}, err
	}
	arguments := p.arguments(e, address.Port(), seconds)
	// The flag was renamed, and old versions have neither.
	for _, flag := range []string{"--bind_source_ip", "--source_ip"} {
		if strings.Contains(p.help, flag) {
			arguments = append(arguments, flag+"="+ip.String())
			break
		}
	}
	ended := make(chan error, 1)
	go func() {
		defer close(ended)
		_, err := p.run(ctx, e.NUMANode, arguments...)
		ended <- err
	}()
	return Receiver{address, ended}, nil
}

// Send writes to a Receiver, and returns bytes per second.
func (p *Program) Send(ctx context.Context, e End, to Receiver, seconds int) (float64, error) {
	for {
		output, err := p.run(ctx, e.NUMANode, append(p.arguments(e, to.Address.Port(), seconds), to.Address.Addr().String())...)
		if err == nil {
			return parseRate(output)
		}
		select {
		case cause := <-to.Ended:
			if cause != nil && ctx.Err() == nil {
				err = fmt.Errorf("%w; receiving: %w", err, cause)
			}
			return 0, err
		case <-time.After(redialPause):
		}
		// A receiver takes only one connection, so nothing but the sender itself can ask whether it listens yet.
		if !strings.Contains(output, "Couldn't connect to") || ctx.Err() != nil {
			return 0, err
		}
	}
}

// parseRate skips what a build with CUDA prints around the one number.
func parseRate(output string) (float64, error) {
	for _, line := range slices.Backward(strings.Split(output, "\n")) {
		if gigabits, err := strconv.ParseFloat(strings.TrimSpace(line), 64); err == nil && gigabits > 0 && !math.IsInf(gigabits*1e9, 0) {
			return gigabits * 1e9 / 8, nil
		}
	}
	if strings.Contains(output, "Correlation coefficient") {
		return 0, ErrNoClock
	}
	return 0, fmt.Errorf("%s gave no bandwidth: %s", Name, errorText(output))
}

// errorText makes one line of the end of what was printed.
func errorText(output string) string {
	words := strings.Join(slices.DeleteFunc(strings.Fields(output), func(word string) bool { return strings.Trim(word, "-") == "" }), " ")
	return text.Printable(words[max(0, len(words)-maxErrorText):])
}
