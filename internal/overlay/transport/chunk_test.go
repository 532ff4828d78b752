package transport

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/berth-placement/berth/internal/testenv/property"
)

func split(message []byte, size int) (all [][]byte) {
	for chunk := range chunks(message, size) {
		all = append(all, slices.Clone(chunk))
	}
	return all
}

func TestChunksJoinUnlessOneIsLost(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		message := bytes.Repeat(rapid.SliceOfN(rapid.Byte(), 0, 300).Draw(t, "unit"), rapid.IntRange(1, 50).Draw(t, "times"))
		size := rapid.IntRange(chunkHeader+1, 200).Draw(t, "size")
		all := split(message, size)
		lost := rapid.IntRange(0, len(all)-1).Draw(t, "lost")
		stream := append(slices.Delete(slices.Clone(all), lost, lost+1), all...)
		var a assembler
		for i, chunk := range stream {
			got, whole, err := a.add(chunk, int64(len(message)))
			if err != nil || len(chunk) > size || whole != (i == len(stream)-1) || whole && !bytes.Equal(got, message) {
				t.Fatalf("chunk %d of %d: whole %v, %v", i, len(stream), whole, err)
			}
		}
	})
}

func TestTooMuchIsRefused(t *testing.T) {
	packed := split(make([]byte, 16_000), 1<<20)[0]
	if len(packed) > 100 {
		t.Fatalf("zeros take %d bytes", len(packed))
	}
	if _, _, err := new(assembler).add(packed, 15_999); err == nil {
		t.Error("a message above the limit was taken")
	}
	packed[2]-- // now it understates its length
	if _, _, err := new(assembler).add(packed, 15_999); err == nil {
		t.Error("a message longer than it says was taken")
	}
}

func FuzzAssembler(f *testing.F) {
	two := split(bytes.Repeat([]byte("a table of costs "), 20), 50)
	f.Add(two[0], two[1])
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var a assembler
		for _, chunk := range [][]byte{first, second} {
			if message, _, _ := a.add(chunk, 1000); len(message) > 1000 || len(a.body) > 1000 {
				t.Fatal("the limit was passed")
			}
		}
	})
}

// No connection is made: only the decision is tested.
func TestTLSIsRequiredOffLoopback(t *testing.T) {
	for urls, want := range map[string]bool{
		"nats://127.0.0.1:1": false, "nats://localhost:1, nats://[::1]:2": false, "tls://127.0.0.1:1": true,
		"nats://bank.invalid:1": true, "nats://127.0.0.1:1,nats://192.0.2.1:1": true, "nats://localhost.invalid": true,
	} {
		if got, err := (Address{URLs: urls}).needsTLS(); got != want || err != nil {
			t.Errorf("%s: %v, %v", urls, got, err)
		}
	}
	for _, urls := range []string{"", "localhost:1", "ws://localhost:1", "nats://user:secret@localhost:1"} {
		if _, err := (Address{URLs: urls}).needsTLS(); err == nil {
			t.Errorf("%q was accepted", urls)
		}
	}
}
