package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

func runScotch(b *bench, c graphCase) (graphResult, error) {
	graph, target, mapping := b.scratch("graph.grf"), b.scratch("target.tgt"), b.scratch("scotch.map")
	if err := os.WriteFile(target, []byte(c.target.scotch+"\n"), 0o600); err != nil {
		return graphResult{}, err
	}
	if _, err := b.run("gcv", "-ic", c.graph, graph); err != nil {
		return graphResult{}, err
	}
	return medianRun(func(int) (graphResult, error) {
		used, err := b.run("scotch_gmap", "-Cd", "-b0.03", graph, target, mapping)
		if err != nil {
			return graphResult{}, err
		}
		numbers, err := readNumbers(mapping) // a count, then pairs of a vertex from 1 and a part from 0
		if err != nil {
			return graphResult{}, err
		}
		parts := make([]int, len(numbers)/2)
		for i := 1; i+1 < len(numbers); i += 2 {
			parts[numbers[i]-1] = numbers[i+1]
		}
		return checkParts(b, c, parts, used)
	})
}

// runMETIS gives METIS the best cost of its seeds, for the time of one.
func runMETIS(b *bench, c graphCase) (graphResult, error) {
	var best graphResult
	typical, err := medianRun(func(seed int) (graphResult, error) {
		r, err := runPartitioner(b, c, fmt.Sprint(c.graph, ".part.", c.target.parts),
			"gpmetis", "-ufactor=30", fmt.Sprint("-seed=", seed), c.graph, strconv.Itoa(c.target.parts))
		if seed == 1 || r.cost < best.cost {
			best = r
		}
		return r, err
	})
	best.wall, best.cpu = typical.wall, typical.cpu
	return best, err
}

func runKaHIP(b *bench, c graphCase) (graphResult, error) {
	output := b.scratch("kahip.part")
	args := append([]string{c.graph, "--imbalance=3", "--preconfiguration=strong", "--seed=1", "--output_filename=" + output}, c.target.kahip[1:]...)
	return runPartitioner(b, c, output, c.target.kahip[0], args...)
}

// runPartitioner runs a program that writes each vertex's part to a file.
func runPartitioner(b *bench, c graphCase, output, program string, args ...string) (graphResult, error) {
	used, err := b.run(program, args...)
	if err != nil {
		return graphResult{}, err
	}
	parts, err := readNumbers(output)
	if err != nil {
		return graphResult{}, err
	}
	return checkParts(b, c, parts, used)
}

// checkParts costs a part, from 0, for each vertex.
func checkParts(b *bench, c graphCase, parts []int, used outcome) (graphResult, error) {
	placement := make(map[string]string, len(parts))
	for vertex, part := range parts {
		placement[fmt.Sprint("main/", vertex+1)] = strconv.Itoa(part + 1)
	}
	plan, err := b.check(c.problem, placement)
	if err != nil {
		return graphResult{}, err
	}
	return resultOf(plan, used), nil
}

func readNumbers(path string) ([]int, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var numbers []int
	for word := range strings.FieldsSeq(string(data)) {
		n, err := strconv.Atoi(word)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		numbers = append(numbers, n)
	}
	return numbers, nil
}
