package events

import (
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
)

const (
	pairWindow = 5 * time.Second
	// maxDelay bounds the allowance for a child that was stalled.
	maxDelay = time.Minute
	// grain bounds a queue however fast events come: those closer than this share a place.
	grain = 50 * time.Millisecond
	// maxSaved keeps a flood out of the state file.
	maxSaved = 256
)

const fromLog, fromNVML = "log", "nvml"

// pairing matches the two reports of one Xid, one to one.
type pairing map[kernlog.Key][]waitingReports

type waitingReports struct {
	from  string
	at    time.Time
	count int
}

// isSecond reports whether the other source has reported this Xid already. This report may be up to maxAge late.
func (p pairing) isSecond(key kernlog.Key, from string, at time.Time, maxAge time.Duration) bool {
	if at.IsZero() {
		return false
	}
	queue := p[key]
	// A report either pairs with the head or joins the tail, so a queue is all of one source.
	for len(queue) > 0 && (queue[0].count == 0 || at.Sub(queue[0].at).Abs() > pairWindow+min(maxAge, maxDelay)) {
		queue = queue[1:]
	}
	second := len(queue) > 0 && queue[0].from != from
	switch last := len(queue) - 1; {
	case second:
		queue[0].count--
	case last >= 0 && at.Sub(queue[last].at) < grain:
		queue[last].count++
	default:
		queue = append(queue, waitingReports{from, at, 1})
	}
	p[key] = queue
	return second
}

// waiting lists NVML's reports whose log lines a later run may yet read.
func (p pairing) waiting(now time.Time) []model.UnpairedXid {
	var list []model.UnpairedXid
	for key, queue := range p {
		for _, w := range queue {
			if w.from == fromNVML && now.Sub(w.at) <= pairWindow {
				list = append(list, slices.Repeat([]model.UnpairedXid{{Key: key, From: w.from, At: w.at}}, min(w.count, maxSaved-len(list)))...)
			}
		}
	}
	slices.SortStableFunc(list, func(a, b model.UnpairedXid) int { return a.At.Compare(b.At) })
	return list
}
