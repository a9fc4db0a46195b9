package logs

import (
	"slices"
	"time"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/xid"
)

// followWindow is how soon after its cause a consequence starts, where the log has times.
const followWindow = 10 * time.Minute

// followsXids names the Xids that each of these follows from. Nil is any that is no mere notice.
var followsXids = map[int][]int{
	xid.ChannelCleanup:        nil,
	xid.RecoveryActionChanged: nil,
	43:                        {13, 31, 32, 69},
	63:                        {48, 92, 94, 95},
	94:                        {48},
	95:                        {48},
	171:                       {48},
	172:                       {48},
	119:                       {62, 79, 120},
}

var followsKinds = map[kernlog.Kind][]kernlog.Kind{
	kernlog.ProbeFailed: {kernlog.BARUnassigned, kernlog.FallenOffBus},
	kernlog.InitFailed:  {kernlog.FirmwareLoadFailed, kernlog.FallenOffBus, kernlog.BARUnassigned},
}

// causeOf returns the fault of the same device that t follows from, if the log has one.
func causeOf(t *tally, ofDevice []*tally) *tally {
	if t.causedBy != 0 {
		// The line says so, even if the cause's own line is lost.
		key := kernlog.Key{Kind: kernlog.Xid, Address: t.Address, Code: t.causedBy}
		if i := slices.IndexFunc(ofDevice, func(c *tally) bool { return c.Key == key }); i >= 0 && ofDevice[i] != t {
			return ofDevice[i]
		}
		return &tally{Key: key, action: xid.Lookup(key.Code).Action}
	}
	var cause *tally
	for _, c := range ofDevice[:slices.Index(ofDevice, t)] {
		if leadsTo(c, t) && closeInTime(c, t) && (cause == nil || c.serious && !cause.serious) {
			cause = c
		}
	}
	return cause
}

func leadsTo(cause, t *tally) bool {
	switch t.Kind {
	case kernlog.FallenOffBus:
		return cause.Kind == kernlog.Xid && cause.Code == xid.FellOffBus
	case kernlog.Xid:
		codes, follows := followsXids[t.Code]
		if codes == nil {
			return follows && (cause.Kind == kernlog.FallenOffBus || cause.Kind == kernlog.Xid && xid.Lookup(cause.Code).Class != xid.Informational)
		}
		return cause.Kind == kernlog.Xid && slices.Contains(codes, cause.Code)
	default:
		return slices.Contains(followsKinds[t.Kind], cause.Kind)
	}
}

// closeInTime gives a cause that kept recurring the benefit of the doubt.
func closeInTime(cause, t *tally) bool {
	sinceFirst, timed := t.first.stamp.Apart(cause.first.stamp)
	span, _ := cause.last.stamp.Apart(cause.first.stamp)
	return !timed || sinceFirst <= span+followWindow
}
