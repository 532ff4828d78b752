package counts

import "slices"

// openNodes is the nodes that replicas may move to. The others are spare, and cost the search nothing.
type openNodes struct {
	p *problem
	// open lists them by pool, and spare the others by kind.
	open, spare [][]int32
	// position is a node's place in whichever list it is in.
	position []int32
	isOpen   []bool
}

func newOpenNodes(p *problem) *openNodes {
	o := &openNodes{p: p, open: make([][]int32, len(p.Pools)), position: make([]int32, len(p.KindOf)), isOpen: make([]bool, len(p.KindOf))}
	for _, kind := range p.Kinds {
		o.spare = append(o.spare, slices.Clone(kind.Nodes))
		for i, node := range kind.Nodes {
			o.position[node] = int32(i)
		}
	}
	return o
}

// set opens or closes a node.
func (o *openNodes) set(node int32, open bool) {
	if o.isOpen[node] == open {
		return
	}
	from, to := &o.spare[o.p.KindOf[node]], &o.open[o.p.PoolOf(node)]
	if !open {
		from, to = to, from
	}
	last := (*from)[len(*from)-1]
	(*from)[o.position[node]], o.position[last] = last, o.position[node]
	*from = (*from)[:len(*from)-1]
	o.position[node], o.isOpen[node] = int32(len(*to)), open
	*to = append(*to, node)
}

// next returns a spare node of a kind, or none.
func (o *openNodes) next(kind int32) int32 {
	if spare := o.spare[kind]; len(spare) > 0 {
		return spare[len(spare)-1]
	}
	return none
}

// reset opens the nodes that a layout uses, and as many free ones as it could use, and closes the rest.
func (o *openNodes) reset(l *layout) {
	for pool := range o.open {
		for i := len(o.open[pool]) - 1; i >= 0; i-- {
			if node := o.open[pool][i]; len(l.bins[node].cells) == 0 && o.p.Kinds[o.p.KindOf[node]].Rent > 0 {
				o.set(node, false)
			}
		}
		*l.work += int64(3 * len(o.open[pool]))
	}
	for _, places := range l.places {
		for _, at := range places {
			o.set(at.bin, true)
		}
	}
	for k, kind := range o.p.Kinds {
		for kind.Rent == 0 && len(o.spare[k]) > max(0, len(kind.Nodes)-o.p.In.Replicas()) {
			o.set(o.next(int32(k)), true)
		}
	}
	*l.work += int64(3 * (l.cells + len(l.places)))
}
