package harness

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/simnode"
)

// Exporter is the real binary, serving.
type Exporter struct {
	*Process
	Address string
	t       testing.TB
}

// Flags are the node's, less those that more gives again, and then more. They keep away from this machine's own state directory.
func Flags(node *simnode.Node, more ...string) []string {
	return append(slices.DeleteFunc(append(node.Flags(), "--path.state="), func(flag string) bool {
		name, _, _ := strings.Cut(flag, "=")
		return slices.ContainsFunc(more, func(other string) bool { return strings.HasPrefix(other, name+"=") })
	}), more...)
}

// Start returns as soon as the exporter listens. Its kubelet socket is the node's "kubelet.sock".
func Start(t testing.TB, node *simnode.Node, flags ...string) *Exporter {
	t.Helper()
	return StartWith(t, nil, node, flags...)
}

// StartWith is Start with more variables in the environment.
func StartWith(t testing.TB, environment []string, node *simnode.Node, flags ...string) *Exporter {
	t.Helper()
	e := &Exporter{Address: FreeAddress(t), t: t}
	own := []string{"--web.listen-address=" + e.Address, "--collector.owners.kubelet-socket=" + node.Path("kubelet.sock")}
	command := exec.Command(Binary(t), append(Flags(node, flags...), own...)...)
	command.Env = append(os.Environ(), environment...)
	e.Process = spawn(t, command, node.Start)
	Eventually(t, func() error {
		_, _, err := Get(e.URL("/-/healthy"), nil)
		return err
	})
	return e
}

// Serve is Start, and waits until NVML and the kernel log have settled.
func Serve(t testing.TB, node *simnode.Node, flags ...string) *Exporter {
	t.Helper()
	e := Start(t, node, flags...)
	e.Await(Lacks("gpunode_check_unknown", "reason", "starting"), Lacks("gpunode_check_unknown", "reason", "no_answer"))
	return e
}

// URL is that of a path on the exporter.
func (e *Exporter) URL(path string) string { return "http://" + e.Address + path }

var client = &http.Client{Timeout: WaitTimeout}

// Get returns a response's status and body.
func Get(url string, header http.Header) (status int, body string, err error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return 0, "", err
	}
	if header != nil {
		request.Header = header
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}

// TryScrape scrapes a URL.
func TryScrape(url string) (*Scrape, error) {
	status, body, err := Get(url, nil)
	if err != nil {
		return nil, err
	}
	if status != http.StatusOK {
		return nil, fmt.Errorf("status %d: %s", status, body)
	}
	return ParseScrape(body)
}

// AwaitAt is Await for an address that may not answer yet.
func AwaitAt(t testing.TB, address string, conditions ...Condition) (scrape *Scrape) {
	t.Helper()
	Eventually(t, func() (err error) {
		if scrape, err = TryScrape("http://" + address + "/metrics"); err != nil {
			return err
		}
		return scrape.Meets(conditions...)
	})
	return scrape
}

// Scrape ends the test if the scrape fails.
func (e *Exporter) Scrape() *Scrape {
	e.t.Helper()
	return Must(TryScrape(e.URL("/metrics")))(e.t)
}

// Await returns the first scrape that meets all the conditions.
func (e *Exporter) Await(conditions ...Condition) (scrape *Scrape) {
	e.t.Helper()
	Eventually(e.t, func() error {
		scrape = e.Scrape()
		return scrape.Meets(conditions...)
	})
	return scrape
}
