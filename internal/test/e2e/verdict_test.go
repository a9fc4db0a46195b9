package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

func TestCheckGetsTheSameVerdictFromARunningExporter(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	exporter := harness.Start(t, node)
	for _, fault := range []string{"", "pcie-narrow", "gpu-off-bus"} {
		if fault != "" {
			node.Break(fault, 3)
		}
		// The exporter has seen the lost GPU's serial, which a new process cannot.
		own, _, _ := strings.Cut(harness.Run(t, harness.Flags(node, "check")...).Stdout, "\n")
		for _, url := range []string{exporter.Address, exporter.URL("/"), exporter.URL("/metrics"), exporter.URL("/-/verdict")} {
			if got := harness.Run(t, "check", "--url="+url); !strings.HasPrefix(got.Stdout, own+"\n") || got.Code != map[string]int{"pcie-narrow": 1, "gpu-off-bus": 2}[fault] {
				t.Errorf("%s: want %q, got %+v", url, own, got)
			}
		}
	}
	node.Set("fault", simnode.Wedge)
	if status, body, err := harness.Get(exporter.URL("/-/verdict?wait=1ms"), nil); status != http.StatusOK || !strings.Contains(body, "gpu_off_bus") {
		t.Errorf("with a hung driver: %d %s %v", status, body, err)
	}
}

func TestCheckReachesAnExporterWithTLSAndAPassword(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	tlsIdentity(t, node, "server.pem")
	hash := harness.Must(bcrypt.GenerateFromPassword([]byte("right"), bcrypt.MinCost))(t)
	e := tlsServe(t, node, fmt.Sprintf("%sbasic_auth_users:\n  hook: %s", tlsServerConfig, hash))
	const trust = "tls_config: {ca_file: '%[1]s'}\n"
	for config, want := range map[string]string{
		trust + "basic_auth: {username: hook, password: right}": "OK: 8 GPUs", trust + "basic_auth: {username: hook, password: wrong}": "401",
		"# %s": "certificate", "tls_confg: {} # %s": "tls_confg",
	} {
		node.Write("client.yml", fmt.Sprintf(config, node.Path("server.pem")))
		got := harness.Run(t, "check", "--url=https://"+e.Address, "--http.config.file="+node.Path("client.yml"))
		if !strings.Contains(got.Stdout+got.Stderr, want) || (got.Code == 0) != strings.HasPrefix(want, "OK") || got.Code%3 != 0 {
			t.Errorf("%s: %+v", config, got)
		}
		if many := harness.Run(t, "fleet", "history", "--timeout=20s", "--nodes="+e.Address, "--http.config.file="+node.Path("client.yml")); many.Code != got.Code {
			t.Errorf("%s: %+v", config, many)
		}
	}
}

func TestWhatIsNoVerdictIsUnknown(t *testing.T) {
	t.Parallel()
	urls := map[string]string{"http://" + harness.FreeAddress(t): "refused", "ftp://localhost": "--url takes", "": "--url takes"}
	urls[harness.Start(t, harness.NewHGX(t), "--collector.disable-defaults", "--collector.rdma").URL("")] = "health collector is switched off"
	for body, want := range map[string]string{
		`{"status":"ok"}`: "not a verdict", "<html>": "not a verdict", `{"version":2,"status":"ok","findings":[]}`: "not a verdict",
		`{"version":1,"status":"ok","findings":[],"time":"2020-01-01T00:00:00Z"}`: "ago",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
		defer server.Close()
		urls[server.URL] = want
	}
	for url, want := range urls {
		if got := harness.Run(t, "check", "--url="+url); got.Code != 3 || got.Stdout != "" || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: want %q, got %+v", url, want, got)
		}
	}
}
