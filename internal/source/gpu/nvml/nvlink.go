package nvml

import (
	"cmp"
	"math"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
)

// sumOfLinks as a scope asks for the sum.
const sumOfLinks = math.MaxUint32

func kibi(v float64) float64 { return v * (1 << 10) }

var linkTraffic = map[model.Direction]uint32{
	model.Receive:  nvml.FI_DEV_NVLINK_THROUGHPUT_DATA_RX,
	model.Transmit: nvml.FI_DEV_NVLINK_THROUGHPUT_DATA_TX,
}

// linkError is an error count, by a field or else by the older call.
type linkError struct {
	name    string
	field   uint32
	counter nvml.NvLinkErrorCounter
}

// linkErrorSets holds each generation's counts, newest first. A GPU uses the first that it answers.
var linkErrorSets = [][]linkError{
	{
		{name: "receive", field: nvml.FI_DEV_NVLINK_COUNT_RCV_ERRORS},
		{name: "symbol", field: nvml.FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS},
		{name: "link_integrity", field: nvml.FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS},
		{name: "transmit_discard", field: nvml.FI_DEV_NVLINK_COUNT_XMIT_DISCARDS},
		{name: "recovery", field: nvml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_SUCCESSFUL_EVENTS},
		{name: "recovery_failed", field: nvml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS},
		{name: "malformed_packet", field: nvml.FI_DEV_NVLINK_COUNT_MALFORMED_PACKET_ERRORS},
		{name: "buffer_overrun", field: nvml.FI_DEV_NVLINK_COUNT_BUFFER_OVERRUN_ERRORS},
		{name: "receive_remote", field: nvml.FI_DEV_NVLINK_COUNT_RCV_REMOTE_ERRORS},
		{name: "receive_general", field: nvml.FI_DEV_NVLINK_COUNT_RCV_GENERAL_ERRORS},
		{name: "effective", field: nvml.FI_DEV_NVLINK_COUNT_EFFECTIVE_ERRORS},
	}, {
		{name: "replay", field: nvml.FI_DEV_NVLINK_ERROR_DL_REPLAY},
		{name: "recovery", field: nvml.FI_DEV_NVLINK_ERROR_DL_RECOVERY},
		{name: "crc", field: nvml.FI_DEV_NVLINK_ERROR_DL_CRC},
	}, {
		{name: "replay", counter: nvml.NVLINK_ERROR_DL_REPLAY},
		{name: "recovery", counter: nvml.NVLINK_ERROR_DL_RECOVERY},
		{name: "crc", counter: nvml.NVLINK_ERROR_DL_CRC_FLIT},
		{name: "crc_data", counter: nvml.NVLINK_ERROR_DL_CRC_DATA},
	},
}

// nvlinks is what is kept about a GPU's links.
type nvlinks struct {
	count  int
	speeds map[int]*float64
	// errorSet is nil until one has answered.
	errorSet []linkError
	// lastErrors keeps the share of a link that has gone down in the sums, which would otherwise go back.
	lastErrors map[string]map[int]float64
}

func (d *device) countLinks(q *query) int {
	if count, ok := q.fields(d.handle, nvml.FI_DEV_NVLINK_LINK_COUNT)[nvml.FI_DEV_NVLINK_LINK_COUNT]; ok {
		return min(int(count), maxListed)
	}
	count := 0
	for link := range nvml.NVLINK_MAX_LINKS {
		if _, ok := ask(q, "nvmlDeviceGetNvLinkState", with(d.handle.GetNvLinkState, link)); ok {
			count = link + 1
		}
	}
	return count
}

func (d *device) perLink(q *query, field uint32, links []model.NVLink) []*float64 {
	values := make([]nvml.FieldValue, len(links))
	for i, link := range links {
		values[i] = nvml.FieldValue{FieldId: field, ScopeId: uint32(link.Number)}
	}
	return q.fieldValues(d.handle, values)
}

func (d *device) readNVLinkTraffic(q *query, n *model.NVLinks) {
	if d.nvlinks.count == 0 {
		return
	}
	for direction, field := range linkTraffic {
		put(&n.Bytes, direction.String(), scaled(q.fieldValues(d.handle, []nvml.FieldValue{{FieldId: field, ScopeId: sumOfLinks}})[0], kibi))
		if d.config.EachNVLink {
			for i, value := range d.perLink(q, field, n.Links) {
				put(&n.Links[i].Bytes, direction.String(), scaled(value, kibi))
			}
		}
	}
}

func (d *device) allLinks() []model.NVLink {
	all := make([]model.NVLink, d.nvlinks.count)
	for number := range all {
		all[number].Number = number
	}
	return all
}

func (d *device) readLinkStates(q *query, all []model.NVLink) []model.NVLink {
	var links []model.NVLink
	for number, state := range d.perLink(q, nvml.FI_DEV_NVLINK_GET_STATE, all) {
		if state != nil {
			links = append(links, model.NVLink{Number: number, Up: *state == nvml.NVLINK_STATE_ACTIVE || *state == nvml.NVLINK_STATE_SLEEP})
		} else if enabled, ok := ask(q, "nvmlDeviceGetNvLinkState", with(d.handle.GetNvLinkState, number)); ok {
			links = append(links, model.NVLink{Number: number, Up: enabled != nvml.FEATURE_DISABLED})
		}
	}
	// A count that leaves out the links that are down also cuts off the last of those that are up.
	someDown := slices.ContainsFunc(links, func(link model.NVLink) bool { return !link.Up })
	for number := len(all); someDown && number < nvml.NVLINK_MAX_LINKS; number++ {
		enabled, ok := ask(q, "nvmlDeviceGetNvLinkState", with(d.handle.GetNvLinkState, number))
		if !ok || enabled == nvml.FEATURE_DISABLED {
			break
		}
		links = append(links, model.NVLink{Number: number, Up: true})
	}
	return links
}

// readLinkSpeeds asks once each time that a link comes up, which is when its speed is settled.
func (d *device) readLinkSpeeds(q *query, n *model.NVLinks) {
	speeds := d.nvlinks.speeds
	fresh := slices.DeleteFunc(slices.Clone(n.Links), func(link model.NVLink) bool { return !link.Up || speeds[link.Number] != nil })
	var common fields
	for i, value := range d.perLink(q, nvml.FI_DEV_NVLINK_GET_SPEED, fresh) {
		if value == nil && common == nil {
			common = q.fields(d.handle, nvml.FI_DEV_NVLINK_SPEED_MBPS_COMMON)
		}
		speeds[fresh[i].Number] = cmp.Or(scaled(value, mega), common.get(nvml.FI_DEV_NVLINK_SPEED_MBPS_COMMON, mega))
	}
	for i, link := range n.Links {
		if !link.Up {
			delete(speeds, link.Number)
		}
		speed := speeds[link.Number]
		if speed != nil && (n.SlowestSpeed == nil || *speed < *n.SlowestSpeed) {
			n.SlowestSpeed = speed
		}
		if d.config.EachNVLink {
			n.Links[i].Speed = speed
		}
	}
}

func (d *device) readLinkErrors(q *query, n *model.NVLinks) {
	sets := linkErrorSets
	if d.nvlinks.errorSet != nil {
		sets = [][]linkError{d.nvlinks.errorSet}
	} else if !d.lib.driverAtLeast(570, 0) {
		sets = sets[1:] // whose ids stood for other things before
	}
	for _, set := range sets {
		for _, kind := range set {
			d.readLinkError(q, kind, n)
		}
		if n.Errors != nil {
			d.nvlinks.errorSet = set
			return
		}
	}
}

func (d *device) readLinkError(q *query, kind linkError, n *model.NVLinks) {
	values := make([]*float64, len(n.Links))
	if kind.field != 0 {
		values = d.perLink(q, kind.field, n.Links)
	}
	last, read, complete := d.nvlinks.lastErrors[kind.name], false, true
	if last == nil {
		last = map[int]float64{}
		d.nvlinks.lastErrors[kind.name] = last
	}
	for i, value := range values {
		link := &n.Links[i]
		if kind.field == 0 {
			value = number(q, "nvmlDeviceGetNvLinkErrorCounter", whole, func() (uint64, nvml.Return) {
				return d.handle.GetNvLinkErrorCounter(link.Number, kind.counter)
			})
		}
		if value == nil {
			complete = complete && !link.Up
			continue
		}
		last[link.Number], read = *value, true
		if d.config.EachNVLink {
			put(&link.Errors, kind.name, value)
		}
	}
	if read && complete {
		var sum float64
		for _, count := range last {
			sum += count
		}
		put(&n.Errors, kind.name, &sum)
	}
}
