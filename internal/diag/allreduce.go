package diag

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

// ringShare is what a healthy ring reaches of its NVLinks' rate, such as 370 of an H100's 478 GB/s.
const ringShare = 0.75

var (
	// RAS would open a port that is not ours to open, and with non-blocking calls a site's setting would change what each returns.
	ncclSettings = map[string]string{"NCCL_RAS_ENABLE": "0", "NCCL_COMM_BLOCKING": "1"}
	// With another algorithm, the speed of two nodes is not comparable with that of more.
	settingsAcrossNodes = map[string]string{"NCCL_ALGO": "Ring"}
	settingsThroughNICs = map[string]string{"NCCL_P2P_DISABLE": "1", "NCCL_SHM_DISABLE": "1", "NCCL_NVLS_ENABLE": "0", "NCCL_MNNVL_ENABLE": "0"}
)

// allReduceTest runs NCCL's all-reduce on the GPUs of this node, or of a team of nodes.
type allReduceTest struct {
	*run
	test test
	team *meeting
	// cards are the RDMA devices that jobs could use.
	cards []*model.RDMADevice
	// noNCCL is set once the library has not been found, and teamHasRDMA once any node has said that it has a card.
	noNCCL, teamHasRDMA bool
}

// allReduce gives no row where a level merely includes it, and the node has no NCCL or only one GPU.
func (r *run) allReduce(t test) (rows []row) {
	r.stopGPUs()
	wanted := r.TestsNamed || r.NCCL != ""
	if len(r.gpus) < 2 && !wanted {
		return nil
	} else if len(r.gpus) == 0 && r.Team.Size == 0 {
		return forNode(notApplicable(load.ErrNoGPU.Error()))
	}
	team, err := r.meetTeam()
	if err != nil {
		return forNode(skipped(err.Error()))
	}
	defer team.close()
	x := &allReduceTest{run: r, test: t, team: team, cards: filter(r.readPorts().Devices, func(card *model.RDMADevice) bool {
		return !card.HostVF && !card.ManagesNVSwitch && slices.ContainsFunc(card.Ports, func(p model.Port) bool { return p.Active() })
	})}
	rows = []row{x.measure(x.firstPath())}
	switch first := rows[0]; {
	case x.noNCCL && !wanted:
		return nil
	case first.status == model.TestSkipped || first.hung || first.aborted:
	case x.teamHasRDMA:
		rows = append(rows, x.measure(model.PathNICs))
	default:
		rows = append(rows, row{path: model.PathNICs, outcome: notApplicable("there is no active RDMA port")})
	}
	// A GPU's own row shows what it did meanwhile, such as an Xid.
	took := outcome{status: model.TestPassed, reason: "it took part"}
	if rows[0].status != model.TestPassed {
		took = notApplicable("the result names no single GPU")
	}
	for _, g := range r.fitGPUs() {
		rows = append(rows, g.row(took))
	}
	return rows
}

func (x *allReduceTest) firstPath() string {
	switch {
	case x.Team.Size > 0:
		return model.PathNodes
	case slices.ContainsFunc(x.gpus, func(g *target) bool { return countUp(model.OrZero(x.first.GPU.Device(g.Address)).Values.NVLink) > 0 }):
		return model.PathNVLink
	default:
		return model.PathPCIe
	}
}

// measure takes a new child, and gives the same outcome on every node of a team.
func (x *allReduceTest) measure(path string) row {
	var s session
	defer func() { s.stop(); x.noteStuck(&s) }()
	request := x.request(path)
	own, onNVLink := x.prepare(&s, request)
	reports, err := x.team.exchange(own)
	if err != nil {
		return row{path: path, outcome: skipped(err.Error())}
	} else if o := worstOf(reports); o.status != model.TestPassed {
		return row{path: path, outcome: o.inconclusive()}
	}
	plan := request.AllReduce
	plan.ID, plan.Bytes, plan.FirstRank = reports[0].ID, own.Bytes, 0
	for i, report := range reports {
		if i < x.Team.Rank {
			plan.FirstRank += report.GPUs
		}
		plan.Ranks, plan.Bytes, x.teamHasRDMA = plan.Ranks+report.GPUs, min(plan.Bytes, report.Bytes), x.teamHasRDMA || report.HasRDMA
	}
	o, m := x.ask(&s, request, x.gpus...)
	if o.hung && x.ctx.Err() == nil && o.status == model.TestSkipped {
		o = outcome{status: model.TestFailed, reason: "it hung while NCCL was connecting: " + o.reason, hung: true, blamesNoPart: true}
	} else if o.status == model.TestPassed {
		o.reason = fmt.Sprintf("bus bandwidth of %d GPUs, with exact sums of %.4g MiB", plan.Ranks, float64(plan.Bytes)/(1<<20))
		o = x.judgeTransports(o, path, m.Transports, onNVLink)
	}
	if x.Team.Size == 0 {
		return row{path: path, outcome: x.judgeAlone(o, path)}
	}
	if reports, err = x.team.exchange(x.reportOf(o)); err != nil {
		// A node that was stopped leaves the others hanging, which is no fault.
		return row{path: path, outcome: skipped(err.Error())}
	}
	return row{path: path, outcome: worstOf(reports)}
}

func (x *allReduceTest) request(path string) load.Request {
	plan := &load.AllReduce{Environment: maps.Clone(ncclSettings), FirstRank: x.Team.Rank}
	if x.Team.Size > 0 {
		maps.Copy(plan.Environment, settingsAcrossNodes)
	}
	if path == model.PathNICs {
		maps.Copy(plan.Environment, settingsThroughNICs)
	}
	for _, g := range x.gpus {
		plan.GPUs = append(plan.GPUs, g.Address)
	}
	return load.Request{Test: x.test.name, Duration: x.duration(x.test) / 2, AllReduce: plan}
}

// prepare also reports whether NVLink joins all the GPUs.
func (x *allReduceTest) prepare(s *session, request load.Request) (own report, onNVLink bool) {
	if len(x.gpus) == 0 {
		return x.reportOf(skipped(load.ErrNoGPU.Error())), false
	}
	if at := slices.IndexFunc(x.gpus, func(g *target) bool { return g.skipReason != "" }); at >= 0 {
		g := x.gpus[at]
		// The library is still looked for, since without it the test is no part of a level.
		request.AllReduce = &load.AllReduce{FirstRank: 1}
		_, m := x.ask(s, request, g)
		x.noNCCL = m.NoNCCL
		return x.reportOf(skipped(g.Name() + ": " + g.skipReason)), false
	}
	o, m := x.ask(s, request, x.gpus...)
	own, x.noNCCL = x.reportOf(o), m.NoNCCL
	own.GPUs, own.HasRDMA, own.ID, own.Bytes = len(x.gpus), len(x.cards) > 0, m.ID, m.Bytes
	return own, len(x.gpus) > 1 && (m.NVLink || x.nvswitchCapacity(x.gpus[0].Address) > 0)
}

// judgeTransports fails a fall-back only if the node has the faster way. A setting or a missing library causes most, so it blames no part.
func (x *allReduceTest) judgeTransports(o outcome, path string, used load.Transports, onNVLink bool) outcome {
	rdma := used.RDMAThroughHost + used.GPUDirectRDMA
	hasGPUDirect := slices.ContainsFunc(x.cards, func(card *model.RDMADevice) bool {
		_, found := x.gpuDirectPath(x.first.PCI.Endpoint(card.PCIAddress))
		return found
	})
	var fallback string
	switch {
	case used.TCP > 0 && (len(x.cards) > 0 || path == model.PathNICs || path == model.PathNVLink):
		fallback = "to TCP; check that libibverbs is installed, and NCCL_IB_DISABLE, NCCL_IB_HCA and NCCL_NET"
	case used.SharedMemory > 0 && onNVLink:
		fallback = "to host memory in place of NVLink; check NCCL_P2P_DISABLE, and `nvidia-smi topo -p2p n`"
	case rdma > 0 && onNVLink && path == model.PathNVLink:
		fallback = "to the network in place of NVLink; check NCCL_P2P_DISABLE and NCCL_SHM_DISABLE"
	case used.GPUDirectRDMA == 0 && rdma > 0 && hasGPUDirect:
		fallback = "to host memory in place of GPUDirect RDMA; check nvidia_peermem and NCCL_NET_GDR_LEVEL"
	case path == model.PathNICs && rdma == 0:
		return skipped("NCCL's log does not show that it used the NICs")
	case used.RDMAThroughHost > 0:
		return o.with(model.TestPassed, text.Count(used.RDMAThroughHost, "connection")+" without GPUDirect RDMA")
	case used.TCP > 0:
		return o.with(model.TestPassed, "over TCP, since there is no active RDMA port")
	default:
		return o
	}
	o.blamesNoPart = true
	return o.with(model.TestFailed, "NCCL fell back "+fallback)
}

func (x *allReduceTest) judgeAlone(o outcome, path string) outcome {
	switch {
	case len(x.gpus) == 1 && o.status == model.TestPassed:
		return notApplicable("it needs two GPUs; NCCL ran on the one")
	case o.aborted: // as with a library that is too new for the driver, or rails that do not reach each other
		return o.inconclusive()
	case o.hung && path == model.PathNICs:
		o.blamesNoPart = true
	case path == model.PathNICs:
		o.minimum = x.minimum(x.test, path)
	default:
		capacities := []float64{}
		for _, g := range x.gpus {
			capacities = append(capacities, x.nvswitchCapacity(g.Address))
		}
		// A site's own settings of NCCL can slow a healthy node, so only its minimum fails it.
		o.minimum, o.rating = x.minimum(x.test, ""), ringShare*slices.Min(capacities)
	}
	return rateSpeeds(x.test, []outcome{o})[0]
}

func (x *allReduceTest) reportOf(o outcome) report {
	return report{Host: x.first.Host.Name, Status: o.status, Reason: o.reason, Value: o.value, Hung: o.hung, Aborted: o.aborted}
}

// worstOf gives the outcome of a team. A node that stopped for a reason of its own outranks the failures that this caused on the others.
func worstOf(reports []report) outcome {
	weight := func(r report) int {
		switch {
		case r.Status == model.TestFailed && !r.Hung && !r.Aborted:
			return 4
		case r.Status == model.TestSkipped:
			return 3
		case r.Aborted:
			return 2
		case r.Hung:
			return 1
		default:
			return 0
		}
	}
	worst := slices.MaxFunc(reports, func(a, b report) int { return cmp.Or(weight(a)-weight(b), cmp.Compare(b.Value, a.Value)) })
	o := outcome{status: worst.Status, reason: worst.Reason, value: worst.Value, hung: worst.Hung, aborted: worst.Aborted, untested: worst.Status == model.TestSkipped, blamesNoPart: true}
	if len(reports) > 1 && o.status != model.TestPassed {
		o.reason += " (reported by " + worst.Host + ")"
	}
	return o
}
