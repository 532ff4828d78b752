//go:build !linux

package memory

// AdviseHugePages does nothing on this system.
func AdviseHugePages[T any]([]T) bool { return false }
