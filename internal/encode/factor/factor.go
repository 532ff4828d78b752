// Package factor encodes an instance as a DCOP, whose costs are integers: each amount
// is rounded to a Scale.
//
// The encoding has two sides, so that a market can keep them apart. A Part holds
// one tenant's relations and reads only that tenant's queries. A Frame holds the
// variables, the limits and the hosting costs, and reads only what is public:
// the cluster, possibility sets, demands, rates, share keys, rules that name
// several tenants, and the Shape of each Part.
//
// Variable r is replica r. Where a replica may be left out, that is its value 0.
// If every query may be rejected, all zeros are within every limit.
package factor

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// Support is what the encoding models.
var Support = instance.Support{Exact: instance.Core, Relaxed: instance.Terms}

// Options steer an encoding. The zero value asks for the defaults.
type Options struct {
	// Encoding says how capacity is expressed; the one with the least work if empty.
	Encoding model.Encoding
	// Scale is that of the costs. If it is 0, Encode chooses one that suits the amounts.
	Scale Scale
	// Memory bounds the encoding's own tables, in bytes; dcop.DefaultMemory if 0.
	Memory int64
	// Hosted puts every hosting cost on a helper variable of its node.
	Hosted bool
	// Runs is how often the joins will be computed; see dcop.OrderOptions.
	Runs float64
	// Work, unless 0, spares the search for an order where that could not bring
	// the joins within this many cells.
	Work float64
	// Order, with an Encoding, repeats an earlier Frame without a search.
	Order []int
}

// Encode returns the Frame of an instance with every tenant's relations in its
// Problem. Its errors are a *model.InputError, a *dcop.TooLargeError, or ctx's.
func Encode(ctx context.Context, in *instance.Instance, o Options) (*Frame, error) {
	if o.Scale != 0 {
		return encode(ctx, in, o)
	}
	// Most amounts are whole millionths. For others, a first encoding finds their size.
	o.Scale = Millionths
	f, err := encode(ctx, in, o)
	for errors.Is(err, ErrOverflow) {
		o.Scale /= Millionths
		f, err = encode(ctx, in, o)
	}
	if err != nil || f.Rounding.Error == 0 {
		return f, err
	}
	if finest := ScaleFor(f.Rounding.Largest*f.terms(), float64(dcop.Limit/2)); finest > o.Scale {
		o.Scale, o.Encoding = finest, f.Encoding
		return encode(ctx, in, o)
	}
	return f, nil
}

func encode(ctx context.Context, in *instance.Instance, o Options) (*Frame, error) {
	parts, err := Parts(ctx, in, o)
	if err != nil {
		return nil, err
	}
	shapes := make([]Shape, len(parts))
	for t, part := range parts {
		shapes[t] = part.Shape
	}
	f, err := NewFrame(ctx, in, shapes, o)
	if err != nil {
		return nil, err
	}
	for t, part := range parts {
		relations, err := part.Relations(ctx, f.Tenants[t].Variables)
		if err != nil {
			return nil, err
		}
		copy(f.Problem.Relations[f.Tenants[t].FirstRelation:], relations)
		f.Rounding.add(part.Rounding)
	}
	if f.Problem.Validate() != nil {
		return nil, ErrOverflow
	}
	return f, nil
}

// overhead is about the bytes that a relation, or a value of a variable, takes
// apart from its costs.
const overhead = 256

// budget counts memory before it is taken, rounds amounts, and keeps the first fault.
type budget struct {
	ctx     context.Context
	limit   int64
	spent   float64
	err     error
	scale   Scale
	rounded *Rounding
}

func newBudget(ctx context.Context, o Options, rounded *Rounding) *budget {
	return &budget{ctx: ctx, limit: cmp.Or(o.Memory, dcop.DefaultMemory), scale: cmp.Or(o.Scale, Millionths), rounded: rounded}
}

// leastBudget lets a small --memory bound the messages without refusing the
// problem's own statement.
const leastBudget = 64 << 20

// spend reports whether work may go on.
func (b *budget) spend(bytes float64) bool {
	if b.err == nil {
		b.err = b.ctx.Err()
	}
	b.spent += bytes
	if b.err == nil && b.spent > float64(max(b.limit, leastBudget)) {
		b.err = &dcop.TooLargeError{Variant: dcop.Plain, Memory: b.spent, MemoryLimit: b.limit, AtLeast: true}
	}
	return b.err == nil
}

// units rounds a term, of which +Inf is Forbidden.
func (b *budget) units(amount float64) dcop.Cost {
	if math.IsInf(amount, 1) {
		return dcop.Forbidden
	}
	b.rounded.Note(amount, b.scale)
	cost, ok := b.scale.Units(amount)
	if !ok && b.err == nil {
		b.err = ErrOverflow
	}
	return cost
}

// total rounds finite terms and adds them.
func (b *budget) total(amounts ...float64) (sum dcop.Cost) {
	for _, amount := range amounts {
		sum += b.units(amount)
		if sum <= -dcop.Limit || sum >= dcop.Limit {
			b.err = cmp.Or[error](b.err, ErrOverflow)
			return 0
		}
	}
	return sum
}

// choices returns, for each operator, the node that each value of its replicas
// stands for. None comes first if the operator may be left out, or fits nowhere.
func choices(in *instance.Instance, b *budget) [][]int32 {
	all := make([][]int32, len(in.Operators))
	for id := range in.Operators {
		op := &in.Operators[id]
		if !b.spend(float64(op.Replicas.Len()) * float64(len(op.Domain.Nodes)+1) * overhead / 4) {
			return nil
		}
		nodes := append(make([]int32, 0, len(op.Domain.Nodes)+1), instance.None)
		for _, node := range op.Domain.Nodes {
			if in.FitsAlone(op, node) {
				nodes = append(nodes, node)
			}
		}
		if len(nodes) > 1 && !op.Optional && !in.Queries[op.Query].Optional {
			nodes = nodes[1:]
		}
		all[id] = nodes
	}
	return all
}

func forbiddenUnless(allowed bool) dcop.Cost {
	if allowed {
		return 0
	}
	return dcop.Forbidden
}
