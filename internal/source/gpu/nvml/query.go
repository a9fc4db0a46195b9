package nvml

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/sys/text"
)

// query is a series of calls about one GPU. It guards each symbol, sorts out the
// errors, and makes no further call once the GPU is lost or the parent has given up.
type query struct {
	lib      *library
	deadline time.Time

	answered      bool
	lost          bool
	resetRequired bool
	// failure is the last error other than lack of support; problems holds them all, by call.
	failure  string
	problems map[string]*model.Problem
	// topics are those that the calls being made are about.
	topics       []model.Topic
	failedTopics map[model.Topic]model.Reason
}

// about notes the topic if any call in read fails.
func (q *query) about(topic model.Topic, read func()) {
	q.topics = append(q.topics, topic)
	read()
	q.topics = q.topics[:len(q.topics)-1]
}

// failTopics lets a failure outrank a refusal, which alone changes no exit code.
func (q *query) failTopics(reason model.Reason) {
	for _, topic := range q.topics {
		if q.failedTopics[topic] != model.Unreadable {
			q.failedTopics[topic] = reason
		}
	}
}

func (l *library) newQuery() *query {
	return &query{
		lib: l, deadline: time.Now().Add(inflight.ReadTimeout),
		problems: map[string]*model.Problem{}, failedTopics: map[model.Topic]model.Reason{},
	}
}

// run makes a call and reports whether it succeeded.
func (q *query) run(symbol string, call func() nvml.Return) bool {
	if !q.mayCall(symbol) {
		return false
	}
	ok := q.note(symbol, q.lib.outstanding.track(call))
	q.answered = q.answered || ok
	return ok
}

// mayCall counts a call that is skipped for lack of time as one that failed.
func (q *query) mayCall(symbol string) bool {
	if q.abandoned() {
		q.failTopics(model.Unreadable)
		return false
	}
	return q.lib.has(symbol)
}

func (q *query) abandoned() bool {
	return q.lost || time.Now().After(q.deadline)
}

func (q *query) note(what string, ret nvml.Return) bool {
	switch ret {
	case nvml.SUCCESS:
		return true
	case nvml.ERROR_NOT_SUPPORTED, nvml.ERROR_FUNCTION_NOT_FOUND, nvml.ERROR_NOT_FOUND,
		nvml.ERROR_INVALID_ARGUMENT, nvml.ERROR_ARGUMENT_VERSION_MISMATCH, nvml.ERROR_DEPRECATED, nvml.ERROR_NO_DATA:
		return false
	case nvml.ERROR_NO_PERMISSION:
		q.failTopics(model.NoPrivilege)
		return false
	case nvml.ERROR_GPU_IS_LOST:
		q.lost = true
	case nvml.ERROR_RESET_REQUIRED:
		q.resetRequired = true
	default:
	}
	q.failure = q.lib.describe(ret)
	q.problems[what] = model.NewProblem(model.Unreadable, q.failure)
	q.failTopics(model.Unreadable)
	return false
}

// gone is also true for a GPU whose every call failed: a lost one often gives just "unknown error".
func (q *query) gone() bool {
	return q.lost || !q.answered && q.failure != ""
}

// ask is run for a call with one result.
func ask[T any](q *query, symbol string, call func() (T, nvml.Return)) (value T, ok bool) {
	ok = q.run(symbol, func() (ret nvml.Return) {
		value, ret = call()
		return ret
	})
	return value, ok
}

// with binds a call's one argument.
func with[A, T any](call func(A) (T, nvml.Return), argument A) func() (T, nvml.Return) {
	return func() (T, nvml.Return) { return call(argument) }
}

// A unit converts one of NVML's to the base unit. Fractions divide, so that 7 % is exactly 0.07.
type unit func(float64) float64

func whole(v float64) float64   { return v }
func percent(v float64) float64 { return v / 100 }
func milli(v float64) float64   { return v / 1e3 }
func nano(v float64) float64    { return v / 1e9 }
func mega(v float64) float64    { return v * 1e6 }

func scaled(value *float64, u unit) *float64 {
	if value == nil {
		return nil
	}
	return new(u(*value))
}

func number[T int | uint32 | uint64](q *query, symbol string, u unit, call func() (T, nvml.Return)) *float64 {
	if value, ok := ask(q, symbol, call); ok {
		return new(u(float64(value)))
	}
	return nil
}

func (q *query) text(symbol string, call func() (string, nvml.Return)) string {
	if value, ok := ask(q, symbol, call); ok {
		return text.Printable(value)
	}
	return ""
}

// fields holds the field values that could be read, by id.
type fields map[uint32]float64

func (f fields) get(id uint32, u unit) *float64 {
	if value, ok := f[id]; ok {
		return new(u(value))
	}
	return nil
}

func (q *query) fields(device nvml.Device, ids ...uint32) fields {
	values := make([]nvml.FieldValue, len(ids))
	for i, id := range ids {
		values[i].FieldId = id
	}
	result := fields{}
	for i, value := range q.fieldValues(device, values) {
		if value != nil {
			result[ids[i]] = *value
		}
	}
	return result
}

// fieldValues checks each entry: the call as a whole succeeds while entries fail.
func (q *query) fieldValues(device nvml.Device, values []nvml.FieldValue) []*float64 {
	const symbol = "nvmlDeviceGetFieldValues"
	results := make([]*float64, len(values))
	call := func() nvml.Return { return device.GetFieldValues(values) }
	if len(values) == 0 || !q.mayCall(symbol) || !q.note(symbol, q.lib.outstanding.track(call)) {
		return results
	}
	for i, value := range values {
		if ret := nvml.Return(value.NvmlReturn); ret != nvml.SUCCESS {
			q.note(fmt.Sprintf("field %d", value.FieldId), ret)
		} else if results[i] = decode(nvml.ValueType(value.ValueType), value.Value); results[i] != nil {
			q.answered = true
		}
	}
	return results
}

func decode(kind nvml.ValueType, raw [8]byte) *float64 {
	bits := binary.NativeEndian.Uint64(raw[:])
	switch kind {
	case nvml.VALUE_TYPE_UNSIGNED_SHORT:
		return new(float64(binary.NativeEndian.Uint16(raw[:])))
	case nvml.VALUE_TYPE_UNSIGNED_INT:
		return new(float64(binary.NativeEndian.Uint32(raw[:])))
	case nvml.VALUE_TYPE_UNSIGNED_LONG, nvml.VALUE_TYPE_UNSIGNED_LONG_LONG:
		if bits == math.MaxUint64 { // NVML's "not available"
			return nil
		}
		return new(float64(bits))
	case nvml.VALUE_TYPE_SIGNED_INT:
		return new(float64(int32(binary.NativeEndian.Uint32(raw[:]))))
	case nvml.VALUE_TYPE_SIGNED_LONG_LONG:
		return new(float64(int64(bits)))
	case nvml.VALUE_TYPE_DOUBLE:
		return finite(math.Float64frombits(bits))
	default:
		return nil
	}
}

func finite(v float64) *float64 {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return nil
	}
	return &v
}

// put stores a value that was read under a key.
func put(m *map[string]float64, key string, value *float64) {
	if value == nil {
		return
	}
	if *m == nil {
		*m = map[string]float64{}
	}
	(*m)[key] = *value
}
