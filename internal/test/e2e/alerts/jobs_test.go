package alerts

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// rank is what a GPU and its port do in one minute. Traffic is in bytes a second.
type rank struct {
	job                                 string
	utilization, memory, watts, limit   float64
	clock, nvlink, pcie, rdma, linkRate float64
	tcp, storage                        float64
	linkLosses, deadConnections         float64
}

const (
	ranks = 12 // on three nodes
	// from is the minute in which things change, and until the last one.
	from, until = 12, 40
)

func (r *rank) spin() {
	r.utilization, r.memory, r.watts, r.nvlink, r.pcie, r.rdma = 1, 0, 118, 0, 30e6, 0
}

func (r *rank) idle() {
	r.spin()
	r.utilization, r.watts, r.pcie = 0, 110, 0
}

// waitFor has every rank spin but one.
func (r *rank) waitFor(idle bool) {
	if r.spin(); idle {
		r.idle()
	}
}

// scenario is a job that trains at 612 W unless it is changed, and the job alerts that it must raise.
type scenario struct {
	name   string
	change func(r *rank, index, minute int)
	// alerts are "NAME [NODE DEVICE]".
	alerts []string
}

// later applies a change from that minute on.
func later(change func(r *rank, index int)) func(*rank, int, int) {
	return func(r *rank, index, minute int) {
		if minute >= from {
			change(r, index)
		}
	}
}

func laterOnRank5(change func(*rank)) func(*rank, int, int) {
	return later(func(r *rank, index int) {
		if index == 5 {
			change(r)
		}
	})
}

var scenarios = []scenario{
	{"all-spin", later(func(r *rank, _ int) { r.spin() }), []string{"Hung"}},
	{"all-spin-from-the-start", func(r *rank, _, _ int) { r.spin() }, []string{"Hung"}},
	{"all-spin-at-high-power", later(func(r *rank, _ int) { r.spin(); r.watts = 0.59 * r.limit }), []string{"Hung"}},
	{"all-spin-after-tcp", func(r *rank, _, minute int) {
		if r.tcp = 1e9; minute >= from {
			r.spin()
			r.tcp = 0
		}
	}, []string{"Hung"}},
	{"one-spins", later(func(r *rank, i int) {
		if r.waitFor(i > 0); i > 2 {
			r.job = ""
		}
	}), []string{"Hung 0 gpu1", "Hung 0 gpu2"}},
	{"one-idle", later(func(r *rank, i int) { r.waitFor(i == 5) }), []string{"Hung 1 gpu1"}},
	{"slow-clock", laterOnRank5(func(r *rank) { r.clock, r.watts = 0.8*r.clock, 480 }), []string{"Straggler 1 gpu1"}},
	{"slow-clock-at-equal-power", laterOnRank5(func(r *rank) { r.clock *= 0.8 }), []string{"Straggler 1 gpu1"}},
	{"slow-clock-at-85-percent", func(r *rank, i, minute int) {
		if r.utilization = 0.85; i == 5 && minute >= from {
			r.clock, r.watts = 0.8*r.clock, 480
		}
	}, []string{"Straggler 1 gpu1"}},
	{"lowered-limit", laterOnRank5(func(r *rank) { r.clock, r.watts, r.limit = 0.7*r.clock, 400, 400 }), []string{"Straggler 1 gpu1"}},
	{"slow-link", laterOnRank5(func(r *rank) { r.linkRate /= 2 }), []string{"Straggler 1 mlx5_1/1"}},
	{"slow-port", laterOnRank5(func(r *rank) { r.rdma /= 4 }), []string{"Straggler 1 mlx5_1/1"}},
	{"link-loss", laterOnRank5(func(r *rank) { r.linkLosses = 1 }), []string{"Interrupted 1 mlx5_1/1"}},
	{"dead-connections", laterOnRank5(func(r *rank) { r.deadConnections = 3 }), []string{"Interrupted 1 mlx5_1/1"}},
	{"link-loss-then-another-job", later(func(r *rank, i int) {
		if r.job = "successor"; i == 5 {
			r.linkLosses = 1
		}
	}), []string{"Interrupted 1 mlx5_1/1"}},

	{"healthy", func(*rank, int, int) {}, nil},
	{"checkpoint-of-ten-minutes", func(r *rank, i, minute int) {
		if minute >= from && minute < from+10 {
			r.waitFor(i == 0)
		}
	}, nil},
	{"long-checkpoint-over-pcie", later(func(r *rank, i int) {
		if r.waitFor(i == 0); i == 0 {
			r.pcie = 80e6
		}
	}), nil},
	{"long-checkpoint-over-tcp", later(func(r *rank, i int) {
		if r.waitFor(i == 0); i == 0 {
			r.tcp = 80e6
		}
	}), nil},
	{"long-checkpoint-over-a-storage-port", later(func(r *rank, i int) {
		if r.waitFor(i == 0); i == 0 {
			r.storage = 80e6
		}
	}), nil},
	{"checkpoint-on-every-rank", later(func(r *rank, _ int) { r.idle() }), nil},
	{"start-up-after-another-job", func(r *rank, i, minute int) {
		if minute < from {
			r.job = "predecessor"
		} else {
			r.waitFor(i == 0)
		}
	}, nil},
	{"link-loss-before-the-start", func(r *rank, _, minute int) {
		if minute <= from {
			r.idle()
			r.job = ""
		}
		if minute >= from {
			r.linkLosses = 1
		}
	}, nil},
	{"link-loss-on-an-unused-port", func(r *rank, _, minute int) {
		if r.rdma = 0; minute >= from {
			r.linkLosses = 1
		}
	}, nil},
	{"counter-cleared", func(r *rank, _, minute int) { r.linkLosses = float64(5 - 4*min(1, minute/from)) }, nil},
	{"bound-by-the-network", func(r *rank, _, _ int) { r.spin(); r.rdma = 1e9 }, nil},
	{"pipeline-stages-by-node", func(r *rank, i, _ int) {
		if r.watts, r.rdma = 300, 20e9; i/4 == 1 {
			r.watts, r.clock, r.rdma = 695, 0.72*r.clock, 2e9
		}
	}, nil},
	{"pipeline-stages-by-gpu", func(r *rank, i, _ int) {
		if r.watts, r.rdma = 300, 20e9; i%4 == 3 {
			r.watts, r.clock, r.rdma, r.linkRate = 695, 0.72*r.clock, 2e9, r.linkRate/2
		}
	}, nil},
	{"pipeline-stages-at-85-percent", func(r *rank, i, _ int) {
		if r.utilization, r.watts = 0.85, 300; i/4 == 1 {
			r.watts, r.clock = 600, 0.76*r.clock
		}
	}, nil},
	{"barrier-of-two-minutes", func(r *rank, _, minute int) {
		if minute >= from && minute < from+2 {
			r.spin()
		}
	}, nil},
	{"light-requests", later(func(r *rank, _ int) { r.spin(); r.memory, r.watts = 0.2, 200 }), nil},
	{"few-requests", later(func(r *rank, i int) {
		if i > 0 {
			r.idle()
		}
	}), nil},
	{"vllm-waiting-for-requests", later(func(r *rank, i int) { r.waitFor(i == 0) }), nil},
	{"single-gpu-jobs", func(r *rank, i, _ int) { r.spin(); r.job = fmt.Sprint("task", i) }, nil},
}

// addRank adds the series of one GPU and its port, from what they do in each minute.
func (s scenario) addRank(test *ruleTest, index int) {
	var minutes []rank
	jobs := map[string]bool{}
	for minute := 0; minute <= until; minute += int(test.step.Minutes()) {
		r := rank{job: s.name, utilization: 0.97, memory: 0.43, watts: 612, limit: 700, clock: 1.98e9, nvlink: 60e9, pcie: 1e9, rdma: 20e9, linkRate: 50e9}
		s.change(&r, index, minute)
		minutes, jobs[r.job] = append(minutes, r), true
	}
	node := fmt.Sprintf(`job="gpus", instance="%s%d"`, s.name, index/4)
	expand := strings.NewReplacer("NODE", node, "GPU", fmt.Sprintf(`%s, pci_address="gpu%d"`, node, index%4),
		"PORT", fmt.Sprintf(`%s, device="mlx5_%d", port="1"`, node, index%4), "INDEX", fmt.Sprint(index%4))
	add := func(series string, value func(rank) string) {
		var values []string
		for _, r := range minutes {
			values = append(values, value(r))
		}
		test.add("gpunode_"+expand.Replace(series), strings.Join(values, " "))
	}
	gauge := func(series string, value func(rank) float64) {
		add(series, func(r rank) string { return fmt.Sprintf("%.2f", value(r)) })
	}
	counter := func(series string, perSecond func(rank) float64) {
		var total float64
		gauge(series, func(r rank) float64 { total += test.step.Seconds() * perSecond(r); return total })
	}

	delete(jobs, "")
	for job := range jobs {
		add(fmt.Sprintf("gpu_job_info{GPU, hpc_job=%q}", job), func(r rank) string { return map[bool]string{true: "1", false: "stale"}[r.job == job] })
	}
	gauge(`gpu_info{GPU, model="H100"}`, func(rank) float64 { return 1 })
	gauge(`gpu_nic_path_info{GPU, device="mlx5_INDEX", path="PIX"}`, func(rank) float64 { return 1 })
	gauge("gpu_utilization_ratio{GPU}", func(r rank) float64 { return r.utilization })
	gauge("gpu_memory_utilization_ratio{GPU}", func(r rank) float64 { return r.memory })
	gauge("gpu_power_watts{GPU}", func(r rank) float64 { return r.watts })
	gauge("gpu_power_limit_watts{GPU}", func(r rank) float64 { return r.limit })
	gauge(`gpu_clock_hertz{GPU, clock="sm"}`, func(r rank) float64 { return r.clock })
	gauge("rdma_port_rate_bytes_per_second{PORT}", func(r rank) float64 { return r.linkRate })
	gauge("rdma_port_link_downed_total{PORT}", func(r rank) float64 { return r.linkLosses })
	gauge(`rdma_port_retries_exhausted_total{PORT}`, func(r rank) float64 { return r.deadConnections })
	counter(`gpu_nvlink_bytes_total{GPU, direction="tx"}`, func(r rank) float64 { return r.nvlink })
	counter(`gpu_pcie_observed_bytes_total{GPU, direction="tx"}`, func(r rank) float64 { return r.pcie })
	counter("rdma_port_transmit_bytes_total{PORT}", func(r rank) float64 { return r.rdma })
	if index%4 == 0 {
		counter("rdma_port_netdev_transmit_bytes_total{PORT}", func(r rank) float64 { return r.tcp })
		counter(`rdma_port_transmit_bytes_total{NODE, device="storage", port="1"}`, func(r rank) float64 { return r.storage })
	}
}

// wanted lists the label sets of the scenario's alerts whose name begins with the prefix.
func (s scenario) wanted(prefix string) (labels []string) {
	for _, alert := range s.alerts {
		if fields := strings.Fields(alert); strings.HasPrefix(alert, prefix) {
			set := fmt.Sprintf(`alertname="GPUNodeJob%s", workload=%q`, fields[0], s.name)
			if len(fields) > 1 {
				set += fmt.Sprintf(`, instance=%q, device=%q`, s.name+fields[1], fields[2])
			}
			labels = append(labels, "{"+set+"}")
		}
	}
	return labels
}

const everFired = `group by (alertname, workload, instance, device) (last_over_time(ALERTS{alertname=~"GPUNodeJob%s.*", alertstate="firing"}[1h]))`

func TestJobAlertsFireForTroubleAndForNothingElse(t *testing.T) {
	t.Parallel()
	test := ruleTest{step: 2 * time.Minute}
	var want []string
	for _, s := range scenarios {
		for index := range ranks {
			s.addRank(&test, index)
		}
		want = append(want, s.wanted("")...)
	}
	test.expect(until*time.Minute, fmt.Sprintf(everFired, ""), want...)
	runEveryEngine(t, test.write(t))
}

func TestAJobWhoseGPUsAllSpinIsToldOfWithin7MinutesAndAnyOtherHangWithin14(t *testing.T) {
	t.Parallel()
	test := ruleTest{step: time.Minute}
	var spinning, all []string
	for _, s := range scenarios {
		if hung := s.wanted("Hung"); hung != nil {
			for index := range ranks {
				s.addRank(&test, index)
			}
			if all = append(all, hung...); slices.Contains(s.alerts, "Hung") {
				spinning = append(spinning, hung...)
			}
		}
	}
	// The hang begins a minute before the sample that shows it. promtool evaluates each minute and Prometheus every other one,
	// and Alertmanager waits half a minute.
	test.expect((from-1+5)*time.Minute, fmt.Sprintf(everFired, "Hung"), spinning...)
	test.expect((from-1+12)*time.Minute, fmt.Sprintf(everFired, "Hung"), all...)
	runPromtools(t, "test", "rules", test.write(t))
}
