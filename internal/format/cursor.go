package format

import "github.com/berth-placement/berth/internal/format/text"

// shape is what a token looks like, whatever its syntax.
type shape uint8

const (
	scalarShape shape = iota
	listShape         // then the items, and an end
	mapShape          // then a key and a value for each member, and an end
	nullShape
	blankShape // a YAML key with nothing after it
	keyShape
	endShape   // of a list, a map or the file
	faultShape // a syntax error, which nothing follows
)

func (s shape) String() string {
	return [...]string{"a single value", "a list", "a map", "null", "nothing", "a key", "the end", "a fault"}[s]
}

// token is a piece of a YAML or JSON file.
type token struct {
	// text is a scalar or a key as it is written, less any quoting. It may be a
	// part of the file, and must be copied to be kept.
	text string
	line int32
	// size counts the elements of a list or a map that ends in the same batch.
	size  uint16
	shape shape
}

const (
	batchTokens = 4096
	// batchesAhead is how far the scanner may run ahead of the decoder.
	batchesAhead = 8
)

// cursor walks the tokens of a file, so that a single decoder gives YAML and JSON the same
// meaning. Another goroutine scans them meanwhile. The two take about equally long, and on
// one goroutine checking a large graph takes 30% longer.
type cursor struct {
	*token
	depth int // the lists and maps that the token is in; an end is in its own

	batch []token
	index int // of the token in batch
	feed  *feed
}

// startCursor stands on the file's first token.
func startCursor(file text.File) cursor {
	f := &feed{
		batch: make([]token, 0, min(batchTokens, len(file.Data)+1)),
		full:  make(chan []token, batchesAhead),
		spent: make(chan []token, batchesAhead+3), // room for every batch: also the scanner's, the decoder's and one between
	}
	go func() {
		defer close(f.full)
		last := endShape
		if f.err = scan(file, f); f.err != nil {
			last = faultShape
		}
		f.push(last, "", 0)
		f.flush()
	}()
	batch := <-f.full
	return cursor{token: &batch[0], batch: batch, feed: f}
}

// stop ends the scanner, and waits until it has let go of the file.
func (c *cursor) stop() {
	c.feed.stopped.Store(true)
	for batch := range c.feed.full {
		c.feed.spent <- batch
	}
}

// next moves to the next token. The last one repeats.
func (c *cursor) next() {
	switch c.shape {
	case listShape, mapShape:
		c.depth++
	case endShape:
		c.depth--
	}
	if c.index+1 < len(c.batch) {
		c.index++
	} else if batch, ok := <-c.feed.full; ok {
		c.feed.spent <- c.batch
		c.batch, c.index = batch, 0
	}
	c.token = &c.batch[c.index]
}

// fault returns the syntax error on which the cursor stands.
func (c *cursor) fault() error { return c.feed.err }

// leave moves past the end of a list or a map, unless a fault stands in its place.
func (c *cursor) leave() error {
	if c.shape == faultShape {
		return c.fault()
	}
	c.next()
	return nil
}

// skip moves past the current value.
func (c *cursor) skip() error {
	for depth := c.depth; c.shape != faultShape; {
		c.next()
		if c.depth == depth {
			return nil
		}
	}
	return c.fault()
}
