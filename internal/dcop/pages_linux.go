package dcop

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// allocate returns memory for a large table. It asks for huge pages, as the
// first touch of small ones takes several times longer than the join itself.
func allocate(cells int) []Cost {
	const hugeCells = 4 << 20 / cellBytes
	costs := make([]Cost, cells)
	if cells >= hugeCells {
		bytes := unsafe.Slice((*byte)(unsafe.Pointer(&costs[0])), cells*cellBytes)
		toPage := -uintptr(unsafe.Pointer(&costs[0])) % uintptr(os.Getpagesize())
		_ = unix.Madvise(bytes[toPage:], unix.MADV_HUGEPAGE) // only advice
	}
	return costs
}
