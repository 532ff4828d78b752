package main

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// mean is 0 for no values.
func mean[T float64 | time.Duration](values []T) T {
	var sum T
	for _, x := range values {
		sum += x
	}
	return sum / T(max(1, len(values)))
}

// meanOf is the mean of one figure of each item.
func meanOf[Item any, T float64 | time.Duration](items []Item, figure func(Item) T) T {
	values := make([]T, len(items))
	for i, item := range items {
		values[i] = figure(item)
	}
	return mean(values)
}

// median is the upper one of an even number of values, of which there must be some.
func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// geometricMean is NaN for no values.
func geometricMean(values []float64) float64 {
	sum := 0.0
	for _, x := range values {
		sum += math.Log(x)
	}
	return math.Exp(sum / float64(len(values)))
}
