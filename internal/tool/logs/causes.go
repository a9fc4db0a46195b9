package logs

import (
	"slices"
	"time"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/xid"
)

// followWindow is how soon after its cause a consequence starts, where the log has times.
const followWindow = 10 * time.Minute

// followsXids names the Xids that each of these follows from. Nil means any Xid that is more than a notice.
var followsXids = map[int][]int{
	xid.ChannelCleanup:        nil,
	xid.RecoveryActionChanged: nil,
	xid.ChannelStopped:        {13, 31, 32, 69},
	63:                        {48, 92, 94, 95},
	94:                        {48},
	95:                        {48},
	171:                       {48},
	172:                       {48},
	119:                       {62, 79, 120},
}

// findCauses takes the faults of one host, in order. A cause is on the same device, or one of the two names none.
func findCauses(entries []*entry) {
	byDevice := map[string][]*entry{}
	for i, e := range entries {
		candidates := entries[:i]
		if e.Address != "" {
			candidates = slices.Concat(byDevice[e.Address], byDevice[""])
		}
		for _, c := range candidates {
			if leadsTo(c, e) && closeInTime(c, e) && (e.cause == nil || c.level > e.cause.level) {
				e.cause = c
			}
		}
		// Only a fault that can be a cause is listed, so that a flood of unknown codes costs little.
		if e.Kind != kernlog.Xid || xid.Lookup(e.Code).Class != xid.Unknown || len(byDevice[e.Address]) == 0 {
			byDevice[e.Address] = append(byDevice[e.Address], e)
		}
	}
	takeNamedCauses(entries)
}

// takeNamedCauses uses an Xid that names its cause, even if the cause's own line is lost.
func takeNamedCauses(entries []*entry) {
	byKey := map[kernlog.Key]*entry{}
	for _, e := range entries {
		byKey[e.Key] = e
	}
	for _, e := range entries {
		if e.causedBy == 0 {
			continue
		}
		key := kernlog.Key{Kind: kernlog.Xid, Address: e.Address, Code: e.causedBy}
		if e.cause = byKey[key]; e.cause == nil || e.cause == e {
			lost := kernlog.Event{Key: key, Severity: kernlog.Fatal}
			e.cause = &entry{host: e.host}
			e.cause.origin, e.cause.kindOfCause, e.cause.example = e.origin, lost.Cause(), e.example
			e.cause.Key, e.cause.level = key, lost.Level()
			e.cause.action, e.cause.advice = remedyOf(lost)
		}
	}
}

func leadsTo(cause, e *entry) bool {
	switch {
	case e.Kind == kernlog.FallenOffBus:
		return cause.Kind == kernlog.Xid && cause.Code == xid.FellOffBus
	case e.Kind != kernlog.Xid:
		return e.Kind.CanFollow(cause.Kind) && (cause.Kind != kernlog.Xid || cause.level == kernlog.Failure && cause.cause == nil)
	}
	codes, follows := followsXids[e.Code]
	if codes == nil {
		return follows && (cause.Kind == kernlog.FallenOffBus || cause.Kind == kernlog.UVMFatal ||
			cause.Kind == kernlog.Xid && xid.Lookup(cause.Code).Class != xid.Informational)
	}
	return cause.Kind == kernlog.Xid && slices.Contains(codes, cause.Code)
}

// closeInTime assumes that a cause which kept recurring was close in time.
func closeInTime(cause, e *entry) bool {
	sinceFirst, timed := apart(e.first, cause.first)
	span, _ := apart(cause.last, cause.first)
	return !timed || sinceFirst <= span+followWindow
}

// apart relies on the dates where both have one, since two files may spell them differently.
func apart(a, b moment) (distance time.Duration, known bool) {
	if a.precision != undated && b.precision != undated {
		return a.since(b.date).Abs(), true
	}
	return a.stamp.Apart(b.stamp)
}
