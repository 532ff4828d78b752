package mdpop

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
)

// A message travels as signed varints: the format version, kind, batch, variable
// and channel; the number of values and each; the number of entries and each. An
// entry is its economy and then a gain, a context, or a table. A table is its
// length and dcop's encoding over variables numbered from 0, or a length of 0
// and the digest of a table that this sender gave this receiver last period. A
// Value that is as last period's has -1 in place of all that follows the channel.
const wireVersion = 1

type digest [16]byte

// peer names a party in a way that outlasts a layout.
type peer struct {
	name   string
	tenant bool
}

// Cache holds the tables that one party sent and received in one period.
type Cache struct {
	sent     map[peer]map[digest]bool
	received map[peer]map[digest]*dcop.Table
	// values holds the bytes after the channel of each Value, sent or received.
	values map[peer]map[valueKey][]byte
}

type valueKey struct {
	MessageID
	sent bool
}

// Forget drops what was exchanged with a party that no longer holds its own
// Cache of the same period.
func (c *Cache) Forget(name string, tenant bool) {
	delete(c.sent, peer{name, tenant})
	delete(c.received, peer{name, tenant})
	delete(c.values, peer{name, tenant})
}

// Codec turns one party's messages of one period into bytes and back. It is not
// safe for concurrent use.
type Codec struct {
	layout     *Layout
	self       Party
	last, next *Cache
	carried    int
}

// NewCodec returns a party's codec. last, which may be nil, is the Cache of an
// earlier period: the same for every party that it has not been told to Forget.
func NewCodec(l *Layout, self Party, last *Cache) *Codec {
	if last == nil {
		last = &Cache{}
	}
	next := &Cache{map[peer]map[digest]bool{}, map[peer]map[digest]*dcop.Table{}, map[peer]map[valueKey][]byte{}}
	return &Codec{layout: l, self: self, last: last, next: next}
}

// Cache returns what a finished period leaves to the next.
func (c *Codec) Cache() *Cache { return c.next }

// Carried returns how many tables and values have been left out, as their receivers had them.
func (c *Codec) Carried() int { return c.carried }

func (c *Codec) peer(p Party) peer { return peer{c.layout.Name(p), c.layout.IsTenant(p)} }

func remember[K comparable, T any](tables map[peer]map[K]T, p peer, d K, table T) {
	if tables[p] == nil {
		tables[p] = map[K]T{}
	}
	tables[p][d] = table
}

func digestOf(data []byte) digest {
	sum := sha256.Sum256(data)
	return digest(sum[:len(digest{})])
}

// anonymous renumbers a scope from 0, so that a table stays the same while
// tenants come and go.
func anonymous(scope dcop.Scope) dcop.Scope {
	scope = slices.Clone(scope)
	for i := range scope {
		scope[i].ID = i
	}
	return scope
}

// MaxBytes bounds the encoding of any honest message from a party.
func (l *Layout) MaxBytes(from Party) int {
	widest, economies := 0, 1
	for _, batch := range l.economies {
		economies = max(economies, len(batch))
	}
	tables := 0.0
	for id := range l.owner {
		if owner := l.owner[id]; owner == from || l.IsTenant(owner) && l.proxy[owner] == from {
			separator := l.Tree.Nodes[id].Separator
			cells := min(separator.Cells(), float64(l.Announcement.Memory/cellBytes))
			tables = max(tables, float64(min(l.tables[id], economies))*float64(dcop.MaxWireBytes(len(separator), int(cells))))
		}
		widest = max(widest, len(l.Tree.Nodes[id].Separator))
	}
	return binary.MaxVarintLen64*(7+len(l.owner)+economies*(widest+3)) + int(min(tables, math.MaxInt/2))
}

// Encode returns the bytes of a message that the party's own machine made.
func (c *Codec) Encode(m Message) ([]byte, error) {
	var data []byte
	put := func(numbers ...int) {
		for _, n := range numbers {
			data = binary.AppendVarint(data, int64(n))
		}
	}
	put(wireVersion, int(m.Kind), m.Batch, m.Variable, int(m.Channel))
	header := len(data)
	put(len(m.Values))
	put(m.Values...)
	put(len(m.Entries))
	for _, e := range m.Entries {
		put(int(e.Economy))
		switch m.Kind {
		case Value:
			put(e.Context...)
		case Util:
			table, err := e.Table.Over(anonymous(e.Table.Scope())).MarshalBinary()
			if err != nil {
				return nil, err
			}
			d, to := digestOf(table), c.peer(m.To)
			remember(c.next.sent, to, d, true)
			if c.last.sent[to][d] && len(table) > len(d) {
				data = append(append(data, 0), d[:]...)
				c.carried++
			} else {
				data = append(binary.AppendVarint(data, int64(len(table))), table...)
			}
		default:
			data = binary.AppendVarint(data, int64(e.Gain))
		}
	}
	if key, to := (valueKey{m.ID(), true}), c.peer(m.To); m.Kind == Value {
		remember(c.next.values, to, key, data[header:])
		if bytes.Equal(c.last.values[to][key], data[header:]) {
			c.carried++
			return binary.AppendVarint(slices.Clone(data[:header]), asBefore), nil
		}
	}
	return data, nil
}

const asBefore = -1

// Keep notes the tables of a Util that was not sent, as its receiver had it from
// the last period. Both ends call it, so that the tables carry over once more.
func (c *Codec) Keep(m *Message) error {
	for _, e := range m.Entries {
		table := e.Table.Over(anonymous(e.Table.Scope()))
		data, err := table.MarshalBinary()
		if err != nil {
			return err
		}
		if m.From == c.self {
			remember(c.next.sent, c.peer(m.To), digestOf(data), true)
			c.carried++
		} else {
			remember(c.next.received, c.peer(m.From), digestOf(data), table)
		}
	}
	return nil
}

// Decode reads untrusted bytes from a party, in memory proportional to their
// number. Its errors are *FaultError. Handle checks the rest.
func (c *Codec) Decode(from Party, data []byte) (Message, error) {
	l, r := c.layout, reader{data: data}
	m := Message{From: from, To: c.self}
	if r.number(0, math.MaxInt32) != wireVersion {
		return m, l.fault(from, "a message in an unknown format version")
	}
	party := func() Party { return Party(r.number(int(Nobody), l.Tenants()-1)) }
	m.Kind, m.Batch = Kind(r.number(0, int(kinds)-1)), r.number(0, math.MaxInt32)
	m.Variable, m.Channel = r.number(0, len(l.owner)-1), party()
	if key := (valueKey{m.ID(), false}); m.Kind == Value && !r.bad {
		if x, n := binary.Varint(r.data); x == asBefore && n == len(r.data) {
			r.data = c.last.values[c.peer(from)][key]
		}
		remember(c.next.values, c.peer(from), key, r.data)
	}
	m.Values = r.numbers(r.number(0, len(l.owner)))
	for count := r.number(0, l.Tenants()); count > 0 && !r.bad; count-- {
		e := Entry{Economy: party()}
		switch m.Kind {
		case Value:
			e.Context = r.numbers(len(l.Tree.Nodes[m.Variable].Separator))
		case Util:
			e.Table = c.table(&r, from, m.Variable)
		default:
			e.Gain = dcop.Cost(r.wide(-int64(dcop.Limit), int64(dcop.Limit)))
		}
		m.Entries = append(m.Entries, e)
	}
	if r.bad || len(r.data) > 0 {
		return m, l.fault(from, "a malformed message")
	}
	return m, nil
}

// table reads a variable's UTIL table, which is normalised and within its ceiling.
func (c *Codec) table(r *reader, from Party, id int) *dcop.Table {
	separator := c.layout.Tree.Nodes[id].Separator
	var d digest
	var table *dcop.Table
	if size := r.number(0, len(r.data)); size == 0 {
		copy(d[:], r.bytes(len(d)))
		table = c.last.received[c.peer(from)][d]
	} else {
		data := r.bytes(size)
		d, table = digestOf(data), new(dcop.Table)
		if table.UnmarshalBinary(data) != nil {
			table = nil
		}
	}
	r.bad = r.bad || table == nil || !slices.Equal(table.Scope(), anonymous(separator))
	if r.bad {
		return nil
	}
	if least, most := dcop.Range(table); least != 0 || most > c.layout.maxCost[id] {
		r.bad = true
		return nil
	}
	remember(c.next.received, c.peer(from), d, table)
	return table.Over(separator)
}

// reader takes numbers from bytes. After a fault, bad is set and they are 0.
type reader struct {
	data []byte
	bad  bool
}

func (r *reader) wide(least, most int64) int64 {
	x, n := binary.Varint(r.data)
	r.bad = r.bad || n <= 0 || x < least || x > most
	if r.bad {
		return 0
	}
	r.data = r.data[n:]
	return x
}

func (r *reader) number(least, most int) int { return int(r.wide(int64(least), int64(most))) }

func (r *reader) numbers(count int) (numbers []int) {
	for ; count > 0 && !r.bad; count-- {
		numbers = append(numbers, r.number(0, math.MaxInt32))
	}
	return numbers
}

func (r *reader) bytes(count int) []byte {
	r.bad = r.bad || count > len(r.data)
	if r.bad {
		return nil
	}
	taken := r.data[:count]
	r.data = r.data[count:]
	return taken
}
