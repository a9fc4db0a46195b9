package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

// Prometheus is a real server.
type Prometheus struct {
	*Process
	API     v1.API
	Address string
	t       testing.TB
}

// StartPrometheus runs Prometheus with a configuration, and waits until it answers queries.
func StartPrometheus(t testing.TB, configuration string) *Prometheus {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, "prometheus.yml")
	Check(t, os.WriteFile(file, []byte(configuration), 0o644))
	p := &Prometheus{Address: FreeAddress(t), t: t}
	p.Process = Spawn(t, exec.Command(Tool(t, "prometheus"), "--config.file="+file, "--storage.tsdb.path="+dir+"/data", "--web.listen-address="+p.Address))
	p.API = v1.NewAPI(Must(api.NewClient(api.Config{Address: "http://" + p.Address}))(t))
	Eventually(t, func() error {
		_, _, _, err := p.API.Query(t.Context(), "up", time.Time{})
		return err
	})
	return p
}

// Query evaluates an instant vector now.
func (p *Prometheus) Query(query string) model.Vector {
	p.t.Helper()
	value, _, _, err := p.API.Query(p.t.Context(), query, time.Time{})
	vector, ok := value.(model.Vector)
	if err != nil || !ok {
		p.t.Fatalf("%s: gave %v, %v", query, value, err)
	}
	return vector
}

// AwaitEach waits until each query gives exactly one result.
func (p *Prometheus) AwaitEach(queries ...string) {
	p.t.Helper()
	for _, query := range queries {
		Eventually(p.t, func() error {
			if got := p.Query(query); len(got) != 1 {
				return fmt.Errorf("%s gives %v", query, got)
			}
			return nil
		})
	}
}
