package collector

const (
	typeGauge     = "gauge"
	typeCounter   = "counter"
	typeHistogram = "histogram"
)

func custom[T any](kind, name, help string, labels []string, read func(T, series)) row[T] {
	return row[T]{Metric: Metric{Name: name, Help: help, Type: kind, Labels: labels}, read: read}
}

type number interface{ float64 | uint64 | int }

func single[T any, N number](kind, name, help string, get func(T) *N) row[T] {
	return custom(kind, name, help, nil, func(item T, s series) {
		if value := get(item); value != nil {
			s.add(float64(*value))
		}
	})
}

// gauge and counter leave a nil value out.
func gauge[T any, N number](name, help string, get func(T) *N) row[T] {
	return single(typeGauge, name, help, get)
}

func counter[T any, N number](name, help string, get func(T) *N) row[T] {
	return single(typeCounter, name, help, get)
}

func flag[T any](name, help string, get func(T) *bool) row[T] {
	return custom(typeGauge, name, help, nil, func(item T, s series) {
		if value := get(item); value != nil {
			s.add(oneIf(*value))
		}
	})
}

// labeled has a series for each key of a map.
func labeled[T any](kind, label, name, help string, get func(T) map[string]float64) row[T] {
	return custom(kind, name, help, []string{label}, func(item T, s series) {
		for key, value := range get(item) {
			s.add(value, key)
		}
	})
}

// info is 1 and tells through its labels. get returns nil for none.
func info[T any](name, help string, labels []string, get func(T) []string) row[T] {
	return custom(typeGauge, name, help, labels, func(item T, s series) {
		if values := get(item); values != nil {
			s.add(1, values...)
		}
	})
}

// stateSet has a series for each state, of which one is 1. get returns "" if that is unknown.
func stateSet[T any, S ~string](name, help string, states []S, get func(T) S) row[T] {
	return custom(typeGauge, name, help, []string{"state"}, func(item T, s series) {
		if current := get(item); current != "" {
			for _, state := range states {
				s.add(oneIf(state == current), string(state))
			}
		}
	})
}

// known is for an info row with one label, which may be unknown.
func known(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
