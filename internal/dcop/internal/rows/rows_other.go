//go:build !amd64 || purego

package rows

// Add sets dst[i] = a[i] + b[i]. dst may be a.
func Add(dst, a, b []Cost) { addPortable(dst, a, b) }

// AddConstant sets dst[i] = a[i] + c. dst may be a.
func AddConstant(dst, a []Cost, c Cost) { addConstantPortable(dst, a, c) }

// AddGathered sets dst[i] = a[i] + b[index[i]]. dst may be a.
func AddGathered(dst, a, b []Cost, index []int) { addGatheredPortable(dst, a, b, index) }

// MinSum sets dst[i] = min(dst[i], a[i] + b[i]).
func MinSum(dst, a, b []Cost) { minSumPortable(dst, a, b) }
