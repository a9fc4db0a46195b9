package model

import (
	"cmp"
	"slices"
	"time"
)

// OrZero is for types whose zero value already means unknown.
func OrZero[T any](value *T) T {
	if value == nil {
		return *new(T)
	}
	return *value
}

// ValueOf is nil for a value that a reading lacks.
func ValueOf(values map[string]float64, key string) *float64 {
	if value, ok := values[key]; ok {
		return &value
	}
	return nil
}

// Since returns the start of a state that is a fault only if it lasts, or zero if the state does not hold now.
func Since(earlier, now time.Time, holds bool) time.Time {
	if !holds {
		return time.Time{}
	}
	return cmp.Or(earlier, now)
}

// Union returns the values of all the lists in order, each once.
func Union[T cmp.Ordered](lists ...[]T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
