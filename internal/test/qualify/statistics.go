package main

import (
	"math"
	"slices"
)

func mean(values []float64) float64 {
	var sum float64
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

// quantile takes the nearest rank.
func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Round(q*float64(len(values)-1)))]
}

// studentT is the one-sided 95 % point, for 1 degree of freedom and up.
var studentT = []float64{6.314, 2.920, 2.353, 2.132, 2.015, 1.943, 1.895, 1.860, 1.833}

// marginOfError is how far the true mean may be on one side of that of two or more values.
func marginOfError(values []float64) float64 {
	center, count := mean(values), float64(len(values))
	var squares float64
	for _, value := range values {
		squares += (value - center) * (value - center)
	}
	return studentT[min(len(values)-1, len(studentT))-1] * math.Sqrt(squares/(count-1)/count)
}
