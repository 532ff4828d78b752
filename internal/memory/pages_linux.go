package memory

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// AdviseHugePages asks for huge pages behind a table of several MiB, and reports whether
// the system took the advice. The first touch of small pages can take longer than the
// work done on them.
func AdviseHugePages[T any](table []T) bool {
	start := unsafe.Pointer(unsafe.SliceData(table))
	bytes := unsafe.Slice((*byte)(start), uintptr(len(table))*unsafe.Sizeof(table[0]))
	toPage := int(-uintptr(start) % uintptr(os.Getpagesize()))
	return toPage < len(bytes) && unix.Madvise(bytes[toPage:], unix.MADV_HUGEPAGE) == nil
}
