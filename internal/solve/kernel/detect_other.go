//go:build !amd64 || purego

package kernel

const useAVX2 = false

// The compiler drops every call to these, since useAVX2 is a constant.
var (
	addScaled32     func(dst, row *float32, n int, x float32)
	addScaled64     func(dst, row *float64, n int, x float64)
	minPlusScaled64 func(dst, row *float64, n int, scale, add float64)
	addOuter32      func(table, u, v *float32, rows, columns int)
	updatePairs32   func(table, u, v, least *float32, n int)
)
