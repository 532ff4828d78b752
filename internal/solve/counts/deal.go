package counts

import (
	"cmp"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
)

// deal names the replicas that some shares by node count. Replicas stay at home where they can,
// and those that a stream pairs by index stay with their partners.
func (p *problem) deal(shares []share) instance.Assignment {
	d := dealer{problem: p, a: p.In.Empty(), left: make([]int32, len(p.KindOf)), shares: make([][]share, len(p.Operators))}
	shares = p.lowestNodes(shares)
	for len(shares) > 0 {
		n := 1
		for n < len(shares) && shares[n].op == shares[0].op {
			n++
		}
		d.shares[shares[0].op], shares = shares[:n], shares[n:]
	}
	d.homeFirst = p.In.Features().Has(instance.MoveCosts | instance.MoveLimit)
	// The narrower end of a stream goes first, so that the blocks of the wider end can follow it.
	order := slices.Clone(p.bySize)
	slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(p.Operators[a].Replicas, p.Operators[b].Replicas) })
	var queue []int32
	for _, first := range order {
		for queue = append(queue[:0], first); len(queue) > 0; queue = queue[1:] {
			if op := queue[0]; d.shares[op] != nil {
				d.dealOperator(op)
				for _, e := range p.ends[op] {
					if p.Streams[e.stream].ByIndex {
						queue = append(queue, e.other)
					}
				}
			}
		}
	}
	return d.a
}

// lowestNodes returns the shares on the first nodes of each kind, apart from those that are homes.
func (p *problem) lowestNodes(shares []share) []share {
	shares = slices.Clone(shares)
	renamed, next := map[int32]int32{}, make([]int, len(p.Kinds))
	for i := range shares {
		node := shares[i].bin
		if p.homeCount[node] > 0 {
			continue
		}
		if _, known := renamed[node]; !known {
			k := p.KindOf[node]
			for p.homeCount[p.Kinds[k].Nodes[next[k]]] > 0 {
				next[k]++
			}
			renamed[node] = p.Kinds[k].Nodes[next[k]]
			next[k]++
		}
		shares[i].bin = renamed[node]
	}
	return shares
}

type dealer struct {
	*problem
	a instance.Assignment
	// shares holds those of each operator that is still to be dealt.
	shares [][]share
	// left counts, by node, the replicas that the present operator still owes it.
	left      []int32
	homeFirst bool
}

func (d *dealer) dealOperator(op int32) {
	shares, replicas := d.shares[op], d.In.Operators[op].Replicas
	d.shares[op] = nil
	siteOf := func(node int32) int32 { return d.Pools[d.PoolOf(node)].Site }
	slices.SortFunc(shares, func(a, b share) int {
		return cmp.Or(cmp.Compare(siteOf(a.bin), siteOf(b.bin)), cmp.Compare(a.bin, b.bin))
	})
	for _, s := range shares {
		d.left[s.bin] = s.replicas
	}
	// pass gives each replica that has no node the one that it wishes for, while that is owed one.
	pass := func(wish func(replica int32) int32) {
		for replica := replicas.First; replica < replicas.End; replica++ {
			if d.a[replica] != none {
				continue
			}
			if node := wish(replica); node != none && d.left[node] > 0 {
				d.a[replica] = node
				d.left[node]--
			}
		}
	}
	firstOwed := func(shares *[]share) int32 {
		for ; len(*shares) > 0; *shares = (*shares)[1:] {
			if node := (*shares)[0].bin; d.left[node] > 0 {
				return node
			}
		}
		return none
	}
	home := func(replica int32) int32 { return d.In.Home[replica] }
	if partner := d.partners(op); partner != nil {
		bySite := make([][]share, len(d.Sites))
		for _, s := range shares {
			bySite[siteOf(s.bin)] = append(bySite[siteOf(s.bin)], s)
		}
		homeNearPartner := func(replica int32) int32 {
			if node := home(replica); node != none && (d.homeFirst || siteOf(node) == siteOf(partner(replica))) {
				return node
			}
			return none
		}
		if d.homeFirst || !d.nodeCosts && !d.slowSites {
			pass(homeNearPartner)
		}
		pass(partner)
		pass(homeNearPartner)
		pass(func(replica int32) int32 { return firstOwed(&bySite[siteOf(partner(replica))]) })
	}
	pass(home)
	pass(func(int32) int32 { return firstOwed(&shares) })
}

// partners returns the node of each replica's partner on the operator's heaviest stream that pairs
// by index and has been dealt, or nil if there is no such stream.
func (d *dealer) partners(op int32) func(replica int32) int32 {
	var heaviest *end
	for i, e := range d.ends[op] {
		if d.Streams[e.stream].ByIndex && d.a[d.In.Operators[e.other].Replicas.First] != none && (heaviest == nil || e.rate > heaviest.rate) {
			heaviest = &d.ends[op][i]
		}
	}
	if heaviest == nil {
		return nil
	}
	ours, theirs := d.In.Operators[op].Replicas, d.In.Operators[heaviest.other].Replicas
	return func(replica int32) int32 {
		return d.a[theirs.First+int32((2*int(replica-ours.First)+1)*theirs.Len()/(2*ours.Len()))]
	}
}

// sharesOf counts an assignment by node.
func (p *problem) sharesOf(a instance.Assignment) (shares []share) {
	var nodes []int32
	for op := range int32(len(p.Operators)) {
		replicas := p.In.Operators[op].Replicas
		nodes = append(nodes[:0], a[replicas.First:replicas.End]...)
		slices.Sort(nodes)
		for i, node := range nodes {
			if node == none {
				continue
			}
			if i == 0 || node != nodes[i-1] {
				shares = append(shares, share{op: op, bin: node})
			}
			shares[len(shares)-1].replicas++
		}
	}
	return shares
}
