package main

import (
	"fmt"
	"math"
	"strconv"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lp"
)

func runThroughputPeer(b *bench, s *section) error {
	s.textf("Problems of the set `throughput`, beside OR-Tools CP-SAT for %s with eight workers, under the Python that `ORTOOLS_PYTHON` names. "+
		"Its integer program counts equal replicas by node, and minimises the greatest share of a capacity that the loads take; it has no costs. "+
		"Each cell gives the headroom, as `berth check` finds it, the proved bound and the wall time.", seconds(clusterPeerLimit))
	var rows [][]string
	for _, c := range b.skewedCases(1) {
		plan, used, err := b.placeProblem(c.problem, "--goal", "throughput", "--time", "1.8s")
		if err != nil {
			return err
		}
		peer, err := b.cpsatHeadroom(c)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		rows = append(rows, []string{c.name, fmt.Sprintf("%.3f, %.3f, %s", *plan.Headroom, *plan.GoalBound, seconds(used.wall)), peer})
	}
	s.table("Loads | berth, `--time 1.8s` | CP-SAT", rows)
	return nil
}

// loadUnits is the number of steps in which the program measures a share of a capacity.
const loadUnits = 10_000

// headroomProgram has the share in its first column. Each other column counts some equal replicas on a node.
type headroomProgram struct {
	lp.Problem
	// classes holds the replicas of each run of columns, which has one for each node.
	classes []instance.Span
}

// newHeadroomProgram takes an instance in which each resource has either loads or demands.
func newHeadroomProgram(in *instance.Instance) *headroomProgram {
	p := &headroomProgram{}
	p.AddColumn(lp.Column{Cost: 1, Upper: 100 * loadUnits, Integer: true})
	for i := range in.Operators {
		replicas := in.Operators[i].Replicas
		if !in.Operators[i].Weighted() {
			p.classes = append(p.classes, replicas)
			continue
		}
		for replica := range replicas.All() {
			p.classes = append(p.classes, instance.Span{First: replica, End: replica + 1})
		}
	}
	uses, grows := make([][]lp.Term, len(in.Capacity)), make([]bool, len(in.Resources))
	for _, class := range p.classes {
		count := float64(class.Len())
		whole := lp.Row{Lower: count, Upper: count}
		for node := range in.Nodes {
			column := p.AddColumn(lp.Column{Upper: count, Integer: true})
			whole.Terms = append(whole.Terms, lp.Term{Column: column, Value: 1})
			for r := range in.Resources {
				if use := in.Operator(class.First).DemandOf(class.First, r, int32(node)); use > 0 {
					cell := node*len(in.Resources) + r
					uses[cell] = append(uses[cell], lp.Term{Column: column, Value: math.Round(use * loadUnits)})
					grows[r] = grows[r] || in.LoadOf(class.First, r) > 0
				}
			}
		}
		p.Rows = append(p.Rows, whole)
	}
	for cell, terms := range uses {
		row := lp.Row{Terms: terms, Lower: math.Inf(-1), Upper: in.Capacity[cell] * loadUnits}
		if grows[cell%len(in.Resources)] {
			row.Terms, row.Upper = append(terms, lp.Term{Value: -in.Capacity[cell]}), 0
		}
		p.Rows = append(p.Rows, row)
	}
	return p
}

// cpsatHeadroom returns CP-SAT's cell of the table.
func (b *bench) cpsatHeadroom(c skewedCase) (string, error) {
	in, err := instance.Compile(c.problem)
	if err != nil {
		return "", err
	}
	program, path := newHeadroomProgram(in), b.scratch("headroom.mps")
	if err := format.WriteFile(path, program.WriteMPS); err != nil {
		return "", err
	}
	used, err := cpsatOnCounts(b, path)
	if err != nil {
		return "", err
	}
	match := peerBound.FindSubmatch(used.stdout)
	if match == nil {
		return "no plan, " + seconds(used.wall), nil
	}
	share, err := strconv.ParseFloat(string(match[1]), 64)
	if err != nil {
		return "", err
	}
	placement := map[string]string{}
	for _, match := range peerColumn.FindAll(used.stdout, -1) {
		var column, count int
		if _, err := fmt.Sscanf(string(match), "x%d %d", &column, &count); err != nil {
			return "", err
		}
		for ; 0 < column && column < len(program.Columns) && count > 0; count-- {
			class := &program.classes[(column-1)/len(in.Nodes)]
			placement[in.ReplicaName(class.First)] = in.Nodes[(column-1)%len(in.Nodes)].Name
			class.First++
		}
	}
	headroom, err := b.headroomOf(c.problem, placement)
	return fmt.Sprintf("%s, %.3f, %s", headroom, loadUnits/share, seconds(used.wall)), err
}
