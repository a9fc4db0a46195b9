package alerts

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// expectWorkloads takes each job's pods, and gives each pod a node of its own name.
func expectWorkloads(t *testing.T, test *ruleTest, jobs map[string]string) {
	t.Helper()
	var want []string
	for job, pods := range jobs {
		for pod := range strings.FieldsSeq(pods) {
			test.add(fmt.Sprintf(`gpunode_gpu_pod_info{job="gpus", instance=%q, pci_address="a", pod_namespace="ml", pod_name=%[1]q, container_name="c"}`, pod), "1x5")
			want = append(want, fmt.Sprintf(`{instance=%q, workload=%q}`, pod, job))
		}
	}
	test.expect(5*time.Minute, "sum by (instance, workload) (gpu_workload:gpunode_gpu_owner:info)", want...)
	runEveryEngine(t, test.write(t))
}

func TestThePodsOfOneRunAreOneJob(t *testing.T) {
	t.Parallel()
	var test ruleTest
	test.add(`gpunode_gpu_job_info{job="gpus", instance="slurmd-0", pci_address="a", hpc_job="4711", source="slurm"}`, "1x5")
	test.add(`gpunode_gpu_job_info{job="gpus", instance="slurmd-0", pci_address="a", hpc_job="4711", source="job_map"}`, "1x5")
	expectWorkloads(t, &test, map[string]string{
		"ml/pytorch-7":                "pytorch-7-master-0 pytorch-7-worker-0 pytorch-7-worker-12",
		"ml/pytorch-8":                "pytorch-8-master-0",
		"ml/mpi":                      "mpi-worker-0 mpi-worker-1 mpi-launcher-x7k2p",
		"ml/trainjob":                 "trainjob-node-0-0-x7k2p trainjob-node-0-1-b9wzq",
		"ml/jobset":                   "jobset-workers-0-0-x7k2p jobset-workers-1-3-b9wzq jobset-leader-0-0-c4d5f",
		"ml/indexed-run-7":            "indexed-run-7-0-x7k2p indexed-run-7-1-24567",
		"ml/indexed-run-8":            "indexed-run-8-0-x7k2p",
		"ml/stateful-1":               "stateful-1-0 stateful-1-1",
		"ml/stateful-2":               "stateful-2-0",
		"ml/volcano":                  "volcano-master-0 volcano-worker-0 volcano-mpiworker-3",
		"ml/ray-raycluster-b2c4d":     "ray-raycluster-b2c4d-head-x7k2p ray-raycluster-b2c4d-gpu-group-worker-b9wzq ray-raycluster-b2c4d-workergroup-worker-c4d5f",
		"ml/lws-0":                    "lws-0 lws-0-1 lws-0-2",
		"ml/lws-1":                    "lws-1 lws-1-1",
		"ml/notebook":                 "notebook",
		"ml/server-7d9f8b6c5d-x7k2p":  "server-7d9f8b6c5d-x7k2p",
		"ml/nightly-28391234-x7k2p":   "nightly-28391234-x7k2p",
		"ml/not-an-indexed-job-x7k2p": "not-an-indexed-job-x7k2p",
		"4711":                        "slurmd-0",
	})
}

func TestASiteCanNameJobsByALabelOrItsOwnPattern(t *testing.T) {
	t.Parallel()
	test := ruleTest{rules: renderRules(t, `{pod_job_labels: [label_run, label_app], pod_job_patterns: ['(.+)\.rank\d+']}`)}
	test.add(`kube_pod_labels{job="kube-state-metrics", instance="replica0", namespace="ml", pod="a", label_run="big", label_app="x"}`, "1x5")
	test.add(`kube_pod_labels{job="kube-state-metrics", instance="replica1", namespace="ml", pod="a", label_run="big", label_app="x"}`, "1x5")
	test.add(`kube_pod_labels{job="kube-state-metrics", namespace="ml", pod="b.rank0", label_app="big"}`, "1x5")
	test.add(`kube_pod_labels{job="kube-state-metrics", namespace="other", pod="c.rank0", label_run="big"}`, "1x5")
	expectWorkloads(t, &test, map[string]string{"ml/big": "a b.rank0", "ml/c": "c.rank0 c.rank1", "ml/d-0": "d-0"})
}

func TestJobsAreChargedForTheirShareOfHoursAndEnergy(t *testing.T) {
	t.Parallel()
	test := ruleTest{step: 2 * time.Minute}
	gpu := func(address, utilization string, owners ...string) {
		labels := fmt.Sprintf(`{job="gpus", instance="a", pci_address=%q`, address)
		test.add("gpunode_gpu_energy_joules_total"+labels+"}", "0+60000x60") // 500 W
		if utilization != "" {
			test.add("gpunode_gpu_utilization_ratio"+labels+"}", utilization)
		}
		for _, owner := range owners {
			test.add("gpunode_gpu_job_info"+labels+", "+owner+"}", "1x60")
		}
	}
	gpu("0", "1x60", `hpc_job="whole"`)
	gpu("1", "0x60", `hpc_job="whole"`)
	gpu("2", "1x60", `hpc_job="half"`, `hpc_job="other-half"`)
	gpu("3", "", `hpc_job="quarter", gpu_instance="1"`)
	gpu("4", "0x60")
	test.add(`gpunode_gpu_mig_memory_capacity_bytes{job="gpus", instance="a", pci_address="3", gpu_instance="1"}`, "20x60")
	test.add(`gpunode_gpu_mig_memory_capacity_bytes{job="gpus", instance="a", pci_address="3", gpu_instance="2"}`, "60x60")
	test.add(`gpunode_gpu_mig_sm_active_ratio{job="gpus", instance="a", pci_address="3", gpu_instance="1"}`, "0x60")
	test.add(`gpunode_gpu_job_info{job="gpus", instance="b", pci_address="0", hpc_job="unscraped"}`, "1x19 stale _x4 1x35") // 12 minutes between two samples

	for series, inAnHour := range map[string]map[string]float64{
		"gpu_hours":         {"whole": 2, "half": 0.5, "quarter": 0.25, "unscraped": 0.8},
		"gpu_idle_hours":    {"whole": 1, "half": 0, "quarter": 0.25},
		"gpu_energy_joules": {"whole": 3.6e6, "half": 0.9e6, "quarter": 0.45e6},
	} {
		for job, amount := range inAnHour {
			total := fmt.Sprintf("workload:gpunode_%s:total{workload=%q}", series, job)
			test.expect(80*time.Minute, fmt.Sprintf("group by (workload) (abs(%s - %[1]s offset 1h - %g) < 0.001)", total, amount), fmt.Sprintf("{workload=%q}", job))
		}
	}
	runEveryEngine(t, test.write(t))
}
