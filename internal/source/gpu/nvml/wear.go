package nvml

import (
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
)

const (
	wearInterval = 30 * time.Second
	// infoROMInterval is DCGM's: the call reads the whole flash.
	infoROMInterval = time.Hour
)

// wearCache holds the last reading in which no call failed.
type wearCache struct {
	wear   model.Wear
	readAt time.Time
	// refused holds the topics for which we lack the privilege.
	refused map[model.Topic]model.Reason
	// eccErrors is the uncorrected count at the time. A new error is reason to ask again.
	eccErrors float64
}

func (d *device) readWear(q *query, v *model.GPUValues) {
	cache, eccErrors := &d.wear, v.VolatileECC[model.Uncorrected]
	if time.Since(cache.readAt) < wearInterval && eccErrors == cache.eccErrors {
		v.Wear = cache.wear
		v.Wear.Age = time.Since(cache.readAt)
		maps.Copy(q.failedTopics, cache.refused)
		return
	}
	q.about(model.TopicWear, func() { d.readMemoryWear(q, &v.Wear) })
	q.about(model.TopicBitErrors, func() { d.readBitErrors(q, &v.Wear) })
	*cache = wearCache{wear: v.Wear, readAt: time.Now(), refused: map[model.Topic]model.Reason{}, eccErrors: eccErrors}
	for _, topic := range []model.Topic{model.TopicWear, model.TopicBitErrors} {
		switch reason := q.failedTopics[topic]; reason {
		case "":
		case model.NoPrivilege:
			cache.refused[topic] = reason
		default:
			cache.readAt = time.Time{}
		}
	}
}

func (d *device) readMemoryWear(q *query, w *model.Wear) {
	h := d.handle
	if status, ok := ask(q, "nvmlDeviceGetSramEccErrorStatus", h.GetSramEccErrorStatus); ok {
		w.SRAMThresholdExceeded = new(status.BThresholdExceeded != 0)
	}
	if status, ok := ask(q, "nvmlDeviceGetUnrepairableMemoryFlag_v1", h.GetUnrepairableMemoryFlag_v1); ok {
		w.Unrepairable = new(status.BUnrepairableMemory != 0)
	}
	if status, ok := ask(q, "nvmlDeviceGetRepairStatus", h.GetRepairStatus); ok {
		w.RepairPending = map[string]float64{"channel": float64(min(status.BChannelRepairPending, 1)), "tpc": float64(min(status.BTpcRepairPending, 1))}
	}
	// Older drivers gave such high field ids other meanings.
	if d.lib.driverAtLeast(590, 0) {
		put(&w.RepairPending, "bank", q.fields(h, nvml.FI_DEV_PENDING_BANK_REMAPPING).get(nvml.FI_DEV_PENDING_BANK_REMAPPING, whole))
	}
	if histogram, ok := ask(q, "nvmlDeviceGetRowRemapperHistogram", h.GetRowRemapperHistogram); ok {
		w.ExhaustedBanks = new(float64(histogram.None))
	}
}

var bitErrorFields = map[string]uint32{model.BitErrorsEffective: nvml.FI_DEV_NVLINK_COUNT_EFFECTIVE_BER, "symbol": nvml.FI_DEV_NVLINK_COUNT_SYMBOL_BER}

func (d *device) readBitErrors(q *query, w *model.Wear) {
	if !d.lib.driverAtLeast(570, 0) {
		return
	}
	for name, field := range bitErrorFields {
		for _, packed := range d.perLink(q, field, d.allLinks()) {
			if packed != nil {
				put(&w.BitErrorRatio, name, new(max(w.BitErrorRatio[name], bitErrorRatio(uint64(*packed)))))
			}
		}
	}
}

// bitErrorRatio unpacks a mantissa in bits 8 to 11 and a negative exponent in bits 0 to 7, of which the largest means no error.
func bitErrorRatio(packed uint64) float64 {
	mantissa, exponent := packed>>8&0xf, packed&0xff
	if exponent == 0xff {
		return 0
	}
	return float64(mantissa) / math.Pow10(int(exponent))
}

// infoROM is checked in the background, since that can take longer than a reading may.
type infoROM struct {
	mu        sync.Mutex
	running   bool
	checkedAt time.Time
	result    nvml.Return
}

func (d *device) readInfoROM(q *query) *bool {
	const symbol = "nvmlDeviceValidateInforom"
	if !q.mayCall(symbol) {
		return nil
	}
	rom := &d.infoROM
	rom.mu.Lock()
	defer rom.mu.Unlock()
	settled := slices.Contains([]nvml.Return{nvml.SUCCESS, nvml.ERROR_CORRUPTED_INFOROM, nvml.ERROR_NOT_SUPPORTED, nvml.ERROR_NO_PERMISSION}, rom.result)
	if !rom.running && (!settled || time.Since(rom.checkedAt) >= infoROMInterval) {
		rom.running = true
		d.calls.Go(func() {
			result := d.handle.ValidateInforom()
			rom.mu.Lock()
			defer rom.mu.Unlock()
			rom.running, rom.checkedAt, rom.result = false, time.Now(), result
		})
	}
	switch {
	case rom.checkedAt.IsZero():
		q.failTopics(model.Starting)
	case rom.result == nvml.SUCCESS, rom.result == nvml.ERROR_CORRUPTED_INFOROM:
		return new(rom.result == nvml.SUCCESS)
	case rom.result == nvml.ERROR_NO_PERMISSION:
		q.failTopics(model.NoPrivilege)
	case !settled:
		q.failTopics(model.Unreadable)
	}
	return nil
}
