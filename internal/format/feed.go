package format

import "sync/atomic"

// feed collects a scanner's tokens, and hands them to a cursor in batches.
type feed struct {
	batch []token
	// inner is the list or map that the next token is in, and outer those around it.
	inner container
	outer []container
	// stopped tells the scanner that no more tokens are wanted.
	stopped atomic.Bool

	full, spent chan []token
	err         error // set before a token of faultShape is sent
}

// container is a list or a map that has not ended.
type container struct {
	start  *token // nil once its batch has been sent
	tokens int    // of its elements so far, one for each key and value
	isMap  bool
}

// add sends a token that holds no others. In a map every other one is a key.
func (f *feed) add(s shape, text string, line int32) {
	if f.inner.isMap && f.inner.tokens&1 == 0 {
		s = keyShape
	}
	f.inner.tokens++
	f.push(s, text, line)
}

// open starts a list or a map.
func (f *feed) open(s shape, line int32) {
	f.add(s, "", line)
	f.outer = append(f.outer, f.inner)
	f.inner = container{start: &f.batch[len(f.batch)-1], isMap: s == mapShape}
}

// close ends the innermost list or map.
func (f *feed) close() {
	if c := f.inner; c.start != nil {
		c.start.size = uint16(c.tokens)
		if c.isMap {
			c.start.size /= 2
		}
	}
	last := len(f.outer) - 1
	f.inner, f.outer = f.outer[last], f.outer[:last]
	f.push(endShape, "", 0)
}

func (f *feed) push(s shape, text string, line int32) {
	if len(f.batch) == cap(f.batch) {
		f.flush()
	}
	f.batch = f.batch[:len(f.batch)+1]
	t := &f.batch[len(f.batch)-1]
	t.text, t.line, t.size, t.shape = text, line, 0, s
}

// flush sends the batch and takes an empty one.
func (f *feed) flush() {
	f.inner.start = nil
	for i := range f.outer {
		f.outer[i].start = nil
	}
	f.full <- f.batch
	select {
	case spent := <-f.spent:
		f.batch = spent[:0]
	default:
		f.batch = make([]token, 0, cap(f.batch))
	}
}
