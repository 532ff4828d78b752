//go:build !linux

package dcop

// allocate returns memory for a large table.
func allocate(cells int) []Cost { return make([]Cost, cells) }
