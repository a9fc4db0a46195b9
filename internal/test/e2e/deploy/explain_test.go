//go:build deploy

package deploy

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/client/nodes"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/harness"
)

func TestTheBatchScriptRequeuesOnlyForHardware(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	s := startSlurm(t, node)
	s.expect(idle)
	s.pause()
	node.Write("jobs/3", "")
	exporter := harness.Serve(t, node, "--collector.owners.job-map-dir="+node.Path("jobs"))
	prefix := install(t)
	// The job takes GPU 3, and goes on once the test has had its turn.
	payload := write(t, s.dir+"/train", fmt.Sprintf(`#!/bin/sh
echo $SLURM_JOB_ID >%[1]s
until [ -e %[2]s/go-$SLURM_JOB_ID ]; do sleep 0.1; done
echo >%[1]s
echo "$1"
exit $2
`, node.Path("jobs/3"), s.dir), 0o755)

	for _, c := range []struct{ fault, prints, exits, cause, state string }{
		{"", "step 1", "0", "none", "COMPLETED"},
		{"", "KeyError: 1", "1", "application", "FAILED"},
		{"", "Watchdog caught collective operation timeout", "1", "unknown", "FAILED"},
		{"gpu-hot", "step 1", "0", "hardware", "COMPLETED"},
		{"xid-gsp-timeout", "Watchdog caught collective operation timeout", "1", "hardware", "PENDING, held: false"},
	} {
		submit := s.command("sbatch", "--parsable", "--chdir="+s.dir, "--output=%j.out", prefix+"/share/gpu_node_exporter/slurm/explain.sbatch", payload, c.prints, c.exits)
		submit.Dir, submit.Env = s.dir, append(submit.Env, "PATH="+prefix+"/bin:"+os.Getenv("PATH"), "JOB_FLAGS=--timeout=20s --port="+portOf(exporter.Address))
		id := succeed(t, submit)
		exporter.Await(harness.Has(1, "gpunode_gpu_job_info", "hpc_job", id))
		if c.fault != "" {
			node.Break(c.fault, 3)
			exporter.Await(harness.Counts(1, "gpunode_finding_info", "check", map[string]string{"gpu-hot": "gpu_thermal_slowdown", "xid-gsp-timeout": "xid"}[c.fault]))
		}
		write(t, s.dir+"/go-"+id, "", 0o644)
		s.await(s.jobState(id), c.state)
		wantText(t, read(t, s.dir+"/"+id+".out"), "Cause: "+c.cause+".")
	}
}

func TestHostListsExpandAsInSlurm(t *testing.T) {
	t.Parallel()
	s := slurm{t: t, dir: t.TempDir()}
	write(t, s.dir+"/slurm.conf", "ClusterName=test\nSlurmctldHost=localhost\n", 0o644)
	for _, list := range []string{"gpu[008-011,20]", "gpu[9-011]", "r[1-2]n[01-02]", "a,b[0-2] c,a", "n[098-101,7]"} {
		want := succeed(t, s.command("scontrol", "show", "hostnames", list))
		if got := strings.Join(harness.Must(nodes.Expand(list))(t), "\n"); got != want {
			t.Errorf("%s: got %q, want %q", list, got, want)
		}
		compressed := nodes.Compress(strings.Fields(want))
		if again := succeed(t, s.command("scontrol", "show", "hostnames", compressed)); !slices.Equal(model.Union(strings.Fields(again)), model.Union(strings.Fields(want))) {
			t.Errorf("%s became %s", list, compressed)
		}
	}
}
