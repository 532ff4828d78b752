package instance

import (
	"github.com/berth-placement/berth/model"
)

// addOperators compiles the operators and numbers their replicas.
func (c *compiler) addOperators() error {
	var replicas Span
	c.replicasOf = make([]Span, len(c.Operators))
	for q := range c.Queries {
		query, specs := &c.Queries[q], c.Problem.Queries[q].Operators
		query.Replicas.First = replicas.End
		c.TotalValue += query.Value
		for i := range specs {
			id := query.Operators.First + int32(i)
			replicas = replicas.next(specs[i].Replicas())
			c.Operators[id].Query, c.Operators[id].Replicas, c.replicasOf[id] = int32(q), replicas, replicas
			if err := c.addOperator(id, &specs[i]); err != nil {
				return err
			}
		}
		query.Replicas.End = replicas.End
	}
	c.OperatorOf = make([]int32, replicas.End)
	for op, replicas := range c.replicasOf {
		for replica := range replicas.All() {
			c.OperatorOf[replica] = int32(op)
		}
	}
	c.addShares()
	return nil
}

func (c *compiler) addOperator(id int32, spec *model.Operator) (err error) {
	op := &c.Operators[id]
	op.Name, op.Domain = spec.Name, c.domains.of(spec)
	op.Latency, op.MoveCost = float64(spec.Latency), float64(spec.MoveCost)
	op.Optional, op.Value = spec.Value != nil, valueOr(spec.Value, 0)
	c.TotalValue += op.Value
	if spec.Share != "" {
		key, _ := c.shareKeys.Add(spec.Share)
		c.sharers = append(c.sharers, sharer{key, op.Replicas})
	}
	if op.Cost, err = c.operatorFigure(id, spec.Cost, "cost", ""); err != nil {
		return err
	}
	if op.Utility, err = c.operatorFigure(id, spec.Utility, "utility", ""); err != nil {
		return err
	}
	if op.Demand, err = c.demand(id, spec.Demand); err != nil {
		return err
	}
	c.addGrowth(op, spec)
	c.elastic = c.elastic || spec.MaxParallelism > 0
	return nil
}

func (c *compiler) demand(op int32, spec map[string]model.Figure) (demand []Figure, err error) {
	if len(spec) == 0 {
		return c.noDemand, nil
	}
	resources := len(c.Resources)
	if len(c.demands) == 0 {
		const block = 1024 // operators
		c.demands = make([]Figure, resources*min(block, len(c.Operators)))
	}
	demand, c.demands = c.demands[:resources:resources], c.demands[resources:]
	for r, resource := range c.Resources {
		if figure, given := spec[resource]; !given {
			demand[r] = c.noDemand[r]
		} else if demand[r], err = c.operatorFigure(op, figure, "demand", resource); err != nil {
			return nil, err
		}
	}
	return demand, nil
}

// operatorFigure compiles the figure under key and, if it is not empty, resource.
func (c *compiler) operatorFigure(op int32, spec model.Figure, key, resource string) (Figure, error) {
	if spec.ByNode == nil {
		return Figure{rest: float64(spec.Value)}, nil
	}
	figure, uncovered := c.figureByNode(spec.ByNode, c.Operators[op].Domain)
	if uncovered == None {
		return figure, nil
	}
	at := c.OperatorPointer(op).Key(key)
	if resource != "" {
		at = at.Key(resource)
	}
	return figure, Errorf(c.Problem, at, "%s does not cover node %q, which operator %q may use; add it, or %q for all other nodes",
		key, c.Nodes[uncovered].Name, c.OperatorName(op), model.OtherNodes)
}

// sharer is an operator that has a share key.
type sharer struct {
	key      int32
	replicas Span
}

// addShares groups the replicas that have one key and index, in order of the
// keys' first appearance. A slot stands for a key and an index.
func (c *compiler) addShares() {
	c.ShareOf = c.Empty()
	firstSlot := make([]int, len(c.shareKeys.List())+1)
	for _, s := range c.sharers {
		firstSlot[s.key+1] = max(firstSlot[s.key+1], s.replicas.Len())
	}
	for key := range firstSlot[1:] {
		firstSlot[key+1] += firstSlot[key]
	}
	sizes, total := make([]int32, firstSlot[len(firstSlot)-1]), 0
	for _, s := range c.sharers {
		for i := range s.replicas.Len() {
			sizes[firstSlot[s.key]+i]++
		}
		total += s.replicas.Len()
	}
	groupOf, members := make([]int32, len(sizes)), make([]int32, total)
	for slot, size := range sizes {
		if groupOf[slot] = None; size > 1 {
			groupOf[slot] = int32(len(c.Shares))
			c.Shares, members = append(c.Shares, members[:0:size]), members[size:]
		}
	}
	for _, s := range c.sharers {
		for i := range s.replicas.Len() {
			if replica, group := s.replicas.First+int32(i), groupOf[firstSlot[s.key]+i]; group != None {
				c.ShareOf[replica], c.Shares[group] = group, append(c.Shares[group], replica)
			}
		}
	}
}
