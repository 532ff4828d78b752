package multilevel

// A block is the vertices from first up to end.
type block struct{ first, end int32 }

// holdsAll reports whether all of some arcs end in the block.
func (b block) holdsAll(arcs []arc) bool {
	outside := int32(0)
	for _, e := range arcs {
		outside |= (e.to - b.first) | (b.end - 1 - e.to)
	}
	return outside >= 0
}

// eachBlock cuts n vertices into count blocks, which share no word of a bitset, and runs a task for each.
func (j *job) eachBlock(n int32, count int, task func(j *job, i int, b block)) {
	if count == 1 {
		task(j, 0, block{0, n})
		return
	}
	edge := func(i int) int32 { return min(n, int32(int64(n)*int64(i)/int64(count)+63)&^63) }
	j.each(count, func(j *job, i int) { task(j, i, block{edge(i), edge(i + 1)}) })
}
