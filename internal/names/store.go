package names

import "strings"

// Store copies names into shared blocks, so that they cost no allocation each and
// lie close together. The zero value is ready for use.
type Store struct{ block strings.Builder }

// Keep returns a copy of a name.
func (s *Store) Keep(name string) string {
	start := s.reserve(len(name))
	s.block.WriteString(name)
	return s.block.String()[start:]
}

// KeepBytes is Keep for a name that is in a buffer.
func (s *Store) KeepBytes(name []byte) string {
	start := s.reserve(len(name))
	s.block.Write(name)
	return s.block.String()[start:]
}

// reserve makes room for n bytes, and returns where in the block they will start.
func (s *Store) reserve(n int) int {
	const smallest, largest = 256, 32 << 10
	if size := s.block.Cap(); size-s.block.Len() < n {
		s.block = strings.Builder{}
		s.block.Grow(max(n, smallest, min(2*size, largest)))
	}
	return s.block.Len()
}
