package report

import (
	"cmp"
	"fmt"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/tool/recording"
)

// longSilence is in seconds. A shorter one may be a slow answer to a short interval.
var longSilence = inflight.ReadTimeout.Seconds()

// outage follows the times for which a GPU or port did not work. It needs no check, and so holds for any file.
type outage struct {
	// worked is set once the device has.
	worked bool
	// ongoing is set while it does not, as of since. counted is set once that is more than a missed row.
	ongoing, counted bool
	since            float64

	// These sum up those that count.
	count       int
	first, end  float64
	beforeStart bool
	status      string
}

func (o *outage) add(row *recording.Row) {
	switch {
	case works(row):
		if o.counted {
			o.end = row.Elapsed
		}
		o.worked, o.ongoing, o.counted = true, false, false
	case o.isFailure(row):
		if !o.ongoing {
			o.ongoing, o.since = true, row.Elapsed
		}
		mayBeSlow := row.Status != recording.Lost && (row.Kind == recording.GPU || row.Status == recording.NoAnswer)
		if !mayBeSlow || row.Elapsed-o.since >= longSilence {
			o.note()
		}
		if o.counted || o.count == 0 {
			o.status = row.Status
		}
	}
}

func (o *outage) note() {
	if o.counted {
		return
	}
	o.counted = true
	if o.count++; o.count == 1 {
		o.first, o.beforeStart = o.since, !o.worked
	}
}

func works(row *recording.Row) bool {
	if row.Kind == recording.RDMA {
		return row.Status == model.PortActive || row.Status == model.PortActiveDefer
	}
	return row.Status == recording.OK || !row.Empty()
}

// isFailure is false for a row that says nothing against its device, such as one of a released GPU.
func (o *outage) isFailure(row *recording.Row) bool {
	switch row.Status {
	case "": // other tools leave out what a GPU does not support
		return row.Kind == recording.GPU && o.worked
	case model.PortDown: // which may have no cable
		return o.worked
	default:
		reason := model.NVMLState(row.Status).Reason()
		return reason != model.Released && reason != model.Starting && reason != model.NoPrivilege
	}
}

var portOutages = map[string]string{
	model.PortDown: "RDMA port down", recording.Lost: "RDMA port gone", recording.NoAnswer: "RDMA port does not answer",
}

// outageOf returns nil for a device that worked throughout, as far as the file shows.
func (t *runTally) outageOf(d *tally, part Affected) *Problem {
	o := d.outage
	// Other tools write no row for a GPU that is lost. A log that was cut lacks one at most.
	if step := (d.lastRow - t.first) / float64(d.rows-1); o.worked && !o.ongoing && t.last-d.lastRow > max(longSilence, 3*step) && !part.isPort() {
		o.ongoing, o.since, o.status = true, d.lastRow+step, ""
		o.note()
	} else if o.ongoing && !o.worked {
		o.note()
	}
	if o.count == 0 {
		return nil
	}
	p := &Problem{
		Severity: model.Warning, Kind: recording.GPUUnresponsive, Parts: affected(part),
		BeforeStart: o.beforeStart, First: tidy(o.first - t.first), origin: fromOutage,
	}
	switch {
	case part.isPort():
		p.Kind, p.Summary = recording.RDMAPortDown, cmp.Or(portOutages[o.status], "RDMA port in state "+o.status)
	case o.status == "":
		p.Summary = "GPU has no more values in the file"
	default:
		p.Summary, p.Evidence = "GPU does not answer", []string{"no values for " + seconds(d.unread) + inBrackets(o.status)}
		if o.counted {
			p.Severity = model.Critical
		}
	}
	if !o.counted {
		p.End = new(tidy(o.end - t.first))
	}
	if o.count > 1 {
		p.Evidence = append(p.Evidence, fmt.Sprintf("it failed %d times", o.count))
	}
	return p
}
