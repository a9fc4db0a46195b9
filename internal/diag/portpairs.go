package diag

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/diag/perftest"
	"gpu_node_exporter/internal/model"
)

const maxAttempts = 8

var (
	errNoPort         = errors.New("this node has no active InfiniBand or RoCE port")
	errPerftestSilent = errors.New("perftest did not end in time (--timeout)")
)

// rdmaTest writes from this node's ports to each other, or to those of a peer.
type rdmaTest struct {
	*run
	test     test
	program  *perftest.Program
	peer     *peerClient
	seconds  int
	measured []pair
	// gpuDirect tells whether GPU memory worked, for each pair that tried it and can reach each other.
	gpuDirect []pair
	// peerJob is set once the peer has reported a job of its own.
	peerJob string
	hangs   int
	// servedBy holds the GPUs whose memory was used, with a port that did so.
	servedBy map[string]string
}

func (r *run) portPairs(t test) (rows []row) {
	r.stopGPUs()
	program, ports, err := r.openPerftest()
	x := &rdmaTest{run: r, test: t, program: program, servedBy: map[string]string{}}
	var remote []port
	if err == nil && r.Peer != "" {
		if x.peer, remote, err = dialPeer(r.ctx, r.Peer, r.Secret, r.Timeout); err == nil {
			defer x.peer.finish()
		}
	}
	if errors.Is(err, errNoPort) && r.Peer == "" {
		return forNode(notApplicable(err.Error()))
	} else if err != nil {
		return forNode(skipped(err.Error()))
	}
	if x.peer != nil {
		x.measureAll(everyPair(ports, remote))
	} else {
		x.measureWithin(ports)
	}
	for i, p := range x.measured {
		x.measured[i].caveat = cmp.Or(p.caveat, x.peerJob)
	}
	pairs, after := ratePairs(t, x.measured), r.readPorts()
	r.result.addPairs(t, pairs)
	for _, p := range ports {
		row := r.portRow(p, x.resultOf(pairs, p, ports))
		if p.untestedPath != "" && row.value > 0 {
			row.outcome = row.with(model.TestPassed, p.untestedPath)
			r.result.addNotChecked(p.untestedPath)
		}
		if row.value > 0 && !reachesAnother(pairs, p) {
			r.result.addNotChecked(fmt.Sprintf("the cable of %s, which wrote only to itself; --peer tests it", p.Name))
		}
		row.fault = p.linkChange(after)
		rows = append(rows, row)
	}
	for _, p := range remote {
		o := x.resultOf(pairs, p, remote)
		if o.status == model.TestFailed { // which would drain the wrong node
			o.status = model.TestWarned
		}
		o.untested = false // it is this node that must be proved fit
		rows = append(rows, row{device: p.Name, outcome: o})
	}
	for _, g := range r.gpus {
		if name := x.servedBy[g.Address]; name != "" {
			rows = append(rows, g.row(outcome{status: model.TestPassed, reason: "its memory was used to test " + name}))
		}
	}
	return rows
}

// resultOf gives only a warning to a port that reaches no other while comparable ports do, since it may be on another network on purpose.
func (x *rdmaTest) resultOf(pairs []pair, p port, others []port) outcome {
	reaches := func(p port) bool { return reachesAnother(pairs, p) }
	o := resultOf(pairs, p.Name)
	// This is rated separately from the speed, or a fault on every port would hide which of them is slow.
	if direct := resultOf(x.gpuDirect, p.Name); direct.bad() {
		o = o.with(model.TestWarned, "GPUDirect RDMA does not work: "+direct.reason)
	}
	if !reaches(p) && x.ctx.Err() == nil && len(x.result.Errors) == 0 && slices.ContainsFunc(others, func(q port) bool { return sameModel(p, q) && reaches(q) }) {
		o = o.with(model.TestWarned, "it reached no other port, although comparable ports did")
		o.untested = false
	}
	failedOnWire := func(f model.DiagFailure) bool { return f.Device.String() == p.Name && !f.Loopback }
	if !reaches(p) && o.status == model.TestPassed && slices.ContainsFunc(x.before.Health.History.DiagFailures, failedOnWire) {
		o.reason = "it has failed with another port, and now reached only itself"
		o = o.inconclusive()
	}
	return o
}

func reachesAnother(pairs []pair, p port) bool {
	return slices.ContainsFunc(pairs, func(q pair) bool { return q.has(p.Name) && q.from != q.to && q.value > 0 })
}

func sameModel(a, b port) bool { return a.LinkLayer == b.LinkLayer && a.Model == b.Model }

func everyPair(local, remote []port) (pairs [][2]port) {
	for _, from := range local {
		for _, to := range remote {
			if from.LinkLayer == to.LinkLayer {
				pairs = append(pairs, [2]port{from, to})
			}
		}
	}
	return pairs
}

// measureWithin has each port write to the next like one, which takes far less time than every pair.
func (x *rdmaTest) measureWithin(ports []port) {
	var ring [][2]port
	for i, from := range ports {
		later := slices.Concat(ports[i+1:], ports[:i+1])
		ring = append(ring, [2]port{from, later[slices.IndexFunc(later, func(to port) bool { return sameModel(from, to) })]})
	}
	x.measureAll(ring)
	pairs := ratePairs(x.test, x.measured)
	has := func(p port, is func(pair) bool) bool {
		return slices.ContainsFunc(pairs, func(q pair) bool { return q.has(p.Name) && is(q) })
	}
	worked := func(q pair) bool { return q.value > 0 }
	for _, p := range ports {
		// A slow pair has two ends, and a healthy port tells which is at fault.
		sound := slices.IndexFunc(ports, func(q port) bool { return sameModel(p, q) && has(q, worked) && !has(q, pair.bad) })
		if has(p, pair.bad) && sound >= 0 {
			x.measure(p, ports[sound])
			x.measure(ports[sound], p)
		} else if !has(p, worked) { // as where each rail is a network of its own
			x.measure(p, p)
		}
	}
}

func (x *rdmaTest) measureAll(pairs [][2]port) {
	x.seconds = min(max(1, int(x.duration(x.test).Seconds())/max(1, len(pairs))), maxPeerSeconds)
	for _, p := range pairs {
		x.measure(p[0], p[1])
	}
}

func (x *rdmaTest) measure(from, to port) {
	if slices.ContainsFunc(x.measured, func(p pair) bool { return p.from == from.Name && p.to == to.Name }) {
		return
	}
	inGPU, note := from.end.GPU != "", "host memory"
	rate, err := x.write(from, to, inGPU)
	if inGPU && err != nil {
		failure := outcome{status: model.TestWarned, reason: err.Error()}
		inGPU, note = false, "host memory, since GPU memory failed"
		if rate, err = x.write(from, to, false); err == nil {
			x.gpuDirect = append(x.gpuDirect, pair{from.Name, to.Name, failure})
		}
	} else if inGPU {
		note, x.servedBy[from.end.GPU] = "GPU memory", from.Name
		x.gpuDirect = append(x.gpuDirect, pair{from.Name, to.Name, outcome{status: model.TestPassed}})
	}
	if inGPU && from.end.DataDirect {
		note += " by Data Direct"
	}
	if from.Name == to.Name {
		note += ", looped back inside the card"
	}
	o := outcome{status: model.TestPassed, reason: note, loopback: from.Name == to.Name, value: rate, capacity: min(from.capacity(inGPU), to.capacity(inGPU)), caveat: cmp.Or(from.Caveat, to.Caveat)}
	if from.Model != "" && to.Model != "" {
		o.peerGroup = fmt.Sprint(from.Model, to.Model, o.capacity, inGPU, inGPU && from.end.DataDirect, from.Name == to.Name)
	}
	// One minimum must not fail a slower network, such as that for storage.
	if least := x.before.Options.DiagMinimums[x.test.name]; o.capacity <= 0 || least <= o.capacity {
		o.minimum = least
	}
	if err != nil {
		o = skipped(err.Error())
	}
	x.measured = append(x.measured, pair{from.Name, to.Name, o})
}

func (x *rdmaTest) write(from, to port, inGPU bool) (float64, error) {
	for range maxAttempts {
		if rate, err := x.writeOnce(from, to, inGPU); !errors.Is(err, perftest.ErrNoClock) {
			return rate, err
		}
	}
	x.result.AddError(perftest.ErrNoClock)
	return 0, perftest.ErrNoClock
}

func (x *rdmaTest) writeOnce(from, to port, inGPU bool) (rate float64, err error) {
	if x.ctx.Err() != nil {
		return 0, load.ErrInterrupted
	} else if x.hangs >= maxHangs {
		return 0, errors.New(tooManyHangs)
	}
	ctx, cancel := context.WithTimeoutCause(x.ctx, time.Duration(x.seconds)*time.Second+x.Timeout, errPerftestSilent)
	defer cancel()
	var receiver perftest.Receiver
	if x.peer != nil {
		var job string
		receiver, job, err = x.peer.receive(ctx, to, inGPU, x.seconds)
		x.peerJob = cmp.Or(x.peerJob, job)
	} else {
		receiver, err = x.program.Receive(ctx, to.inMemory(inGPU), netip.AddrFrom4([4]byte{127, 0, 0, 1}), x.seconds)
	}
	if err == nil {
		rate, err = x.program.Send(ctx, from.inMemory(inGPU), receiver, x.seconds)
		cancel()
		<-receiver.Ended //nolint:errcheck // Send has reported any error that matters
	}
	if errors.Is(err, errPerftestSilent) {
		x.hangs++
		x.result.AddError(errPerftestSilent)
	}
	return rate, err
}
