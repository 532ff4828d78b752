package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

const (
	// gslMovesPerTask is the length of the fast schedule, for each operator.
	gslMovesPerTask = 1000
	// slowGSL is how many times as long the slow schedule is.
	slowGSL = 10
)

func buildGSL(b *bench) error {
	_, err := b.run("cc", "-O2", "-o", b.scratch("gsl"), "bench/gsl/anneal.c", "-lgsl", "-lgslcblas", "-lm")
	return err
}

// annealWithGSL makes guided or blind moves, work times as many as on the fast schedule.
func annealWithGSL(b *bench, problem *model.Problem, seed int, moves string, work int) (*model.Plan, outcome, error) {
	in, err := instance.Compile(problem)
	if err != nil {
		return nil, outcome{}, err
	}
	path := b.scratch("gsl.txt")
	if err := os.WriteFile(path, gslProblem(in), 0o600); err != nil {
		return nil, outcome{}, err
	}
	used, err := b.run(b.scratch("gsl"), path, strconv.Itoa(work*gslMovesPerTask*in.Replicas()), strconv.Itoa(seed), moves)
	if err != nil {
		return nil, outcome{}, err
	}
	a, output := in.Empty(), strings.NewReader(string(used.stdout))
	for replica := range a {
		if _, err := fmt.Fscan(output, &a[replica]); err != nil {
			return nil, outcome{}, fmt.Errorf("reading GSL's placement: %w", err)
		}
	}
	return in.Plan(a), used, nil
}

// gslProblem writes the input of gsl/anneal.c.
func gslProblem(in *instance.Instance) []byte {
	text := fmt.Appendln(nil, len(in.Nodes), in.Replicas(), len(in.Streams))
	for _, capacity := range in.Capacity {
		text = fmt.Appendln(text, capacity)
	}
	nodes := int32(len(in.Nodes))
	for cell := range int32(in.Replicas()) * nodes {
		text = fmt.Appendln(text, in.OwnCost(cell/nodes, cell%nodes))
	}
	for cell := range nodes * nodes {
		text = fmt.Appendln(text, in.Network.Cost(cell/nodes, cell%nodes))
	}
	for _, s := range in.Streams {
		text = fmt.Appendln(text, s.From, s.To, s.Rate)
	}
	return text
}
