package transport

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// MaxMessage is the most bytes in a message, before compression.
const MaxMessage = 1 << 31

// A message travels as one chunk or more. A chunk starts with a byte: the
// version, shifted left by one, plus 1 if the message is compressed with zstd.
// Then come unsigned varints: the message's length; the offset of this chunk's
// piece; and, only if compressed, the length of all pieces together. The piece
// fills the rest.
const (
	version     = 1
	chunkHeader = 1 + 3*binary.MaxVarintLen64
	// Below this many bytes, zstd's own header eats the gain.
	compressFrom = 128
	window       = 1 << 18
)

// The options are constant and valid, so neither constructor fails.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(window), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
		return d
	})
)

// chunks splits a message into chunks of at most size bytes. Each is valid until
// the next.
func chunks(message []byte, size int) iter.Seq[[]byte] {
	body, compressed := message, byte(0)
	if len(message) >= compressFrom {
		if packed := encoder().EncodeAll(message, nil); len(packed) < len(message) {
			body, compressed = packed, 1
		}
	}
	return func(yield func([]byte) bool) {
		var chunk []byte
		for offset := 0; offset == 0 || offset < len(body); offset += size - chunkHeader {
			chunk = append(chunk[:0], version<<1|compressed)
			chunk = binary.AppendUvarint(chunk, uint64(len(message)))
			chunk = binary.AppendUvarint(chunk, uint64(offset))
			if compressed == 1 {
				chunk = binary.AppendUvarint(chunk, uint64(len(body)))
			}
			if !yield(append(chunk, body[offset:min(offset+size-chunkHeader, len(body))]...)) {
				return
			}
		}
	}
}

// assembler joins the chunks on one subject. The zero value is ready.
type assembler struct{ body []byte }

var errMalformed = errors.New("a malformed chunk")

// add takes the next chunk, and returns the message if that was its last. A
// message of more than limit bytes is refused before any of it is kept. One with
// a chunk missing, as after a lost connection, is dropped.
func (a *assembler) add(chunk []byte, limit int64) (message []byte, whole bool, err error) {
	body := a.body
	a.body = nil
	if len(chunk) == 0 || chunk[0]>>1 != version {
		return nil, false, errMalformed
	}
	compressed, piece := chunk[0]&1 == 1, chunk[1:]
	next := func() int64 {
		x, n := binary.Uvarint(piece)
		if n <= 0 || x > MaxMessage {
			err = errMalformed
			return 0
		}
		piece = piece[n:]
		return int64(x)
	}
	length, offset := next(), next()
	total := length
	if compressed {
		total = next()
	}
	switch {
	case err != nil || total > length || offset+int64(len(piece)) > total:
		return nil, false, errMalformed
	case length > limit:
		return nil, false, fmt.Errorf("a message of %d bytes, where at most %d may come", length, limit)
	case offset == 0:
		body = piece[:len(piece):len(piece)]
	case offset == int64(len(body)):
		body = append(body, piece...)
	default:
		return nil, false, nil
	}
	if int64(len(body)) < total {
		a.body = body
		return nil, false, nil
	}
	if compressed {
		if body, err = decoder().DecodeAll(body, make([]byte, 0, length)); err != nil || int64(len(body)) != length {
			return nil, false, errMalformed
		}
	}
	return body, true, nil
}
