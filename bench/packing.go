package main

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/model"
)

// packings sums up the results on some packing files.
type packings struct {
	files, fewer, more, optimal, weakBounds int
	bins, heuristic, bound, knownBound      float64
}

func (p *packings) add(plan *model.Plan, heuristic, knownBound float64) {
	count := func(total *int, holds bool) {
		if holds {
			*total++
		}
	}
	p.files++
	count(&p.fewer, plan.Cost < heuristic)
	count(&p.more, plan.Cost > heuristic)
	count(&p.optimal, plan.Status == model.Optimal)
	count(&p.weakBounds, *plan.Bound < knownBound-0.5)
	p.bins += plan.Cost
	p.heuristic += heuristic
	p.bound += *plan.Bound
	p.knownBound += knownBound
}

func runPacking(b *bench, s *section) error {
	s.textf("A sample of the instances of \"Classification and evaluation of the algorithms for vector bin packing\", of 60 to 501 items in 3 to 10 " +
		"dimensions: `berth import vbp`, then `berth place --time 1s`. The study's figures are its lower bound and the best of all its heuristics on each file.")
	files, err := readTable(b, "packing")
	if err != nil {
		return err
	}
	families := map[string]*packings{}
	for _, file := range files {
		heuristic, heuristicErr := strconv.ParseFloat(file["best_heuristic"], 64)
		bound, boundErr := strconv.ParseFloat(file["lower_bound"], 64)
		problem, err := b.problem("import", "vbp", b.data("packing", file["file"]))
		if err := errors.Join(heuristicErr, boundErr, err); err != nil {
			return err
		}
		plan, _, err := b.provedPlan(problem, "--time", "1s")
		if err != nil {
			return err
		}
		family, _, _ := strings.Cut(file["file"], "-")
		if families[family] == nil {
			families[family] = &packings{}
		}
		families[family].add(plan, heuristic, bound)
	}
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(families)) {
		p := families[name]
		rows = append(rows, []string{
			name, strconv.Itoa(p.files), amount(p.bins), amount(p.heuristic), strconv.Itoa(p.fewer), strconv.Itoa(p.more),
			strconv.Itoa(p.optimal), amount(p.bound), amount(p.knownBound), strconv.Itoa(p.weakBounds),
		})
	}
	s.table("Family | Files | Bins | The study's | Files with fewer | With more | Proved optimal | Bound | The study's | Files with a lower bound", rows)
	return nil
}

// microservices is a cluster in the format of ByteDance's research data.
type microservices struct {
	ServiceList []struct {
		Service                string
		RequestCPU, RequestMem model.Quantity
		ContainerList          []string
		// CompatibleMachines is "*" for all. A list, which the problem would leave out, fails to decode.
		CompatibleMachines string
	}
	MachineList []struct {
		MachineIP          string
		TotalCPU, TotalMem model.Quantity
	}
	TrafficList []struct {
		Service1, Service2 string
		Traffic            model.Quantity
	}
}

// problem has no network, so that a plan costs the traffic that leaves its machine.
func (m *microservices) problem() (p *model.Problem, traffic float64) {
	p = &model.Problem{Queries: []model.Query{{Name: "main"}}}
	for _, machine := range m.MachineList {
		p.Nodes = append(p.Nodes, model.Node{Name: machine.MachineIP, Capacity: map[string]model.Quantity{"cpu": machine.TotalCPU, "memory": machine.TotalMem}})
	}
	q := &p.Queries[0]
	for _, service := range m.ServiceList {
		demand := map[string]model.Figure{"cpu": {Value: service.RequestCPU}, "memory": {Value: service.RequestMem}}
		q.Operators = append(q.Operators, model.Operator{Name: service.Service, Parallelism: len(service.ContainerList), Demand: demand})
	}
	for _, t := range m.TrafficList {
		q.Streams = append(q.Streams, model.Stream{From: t.Service1, To: t.Service2, Rate: t.Traffic, Partitioning: model.Local})
		traffic += float64(t.Traffic)
	}
	return p, traffic
}

func runMicroservices(b *bench, s *section) error {
	s.textf("`data/rasa/M3.json` is a production cluster of ByteDance: 547 services in 3,485 containers, on 96 machines whose cores are 88%% full. " +
		"Each pair of services that talk is a `local` stream. The score is the share of traffic that stays on its machine: " +
		"7.0%% as found, and 84.9%% in the best placement that its authors publish.")
	data, err := os.ReadFile(b.data("rasa", "M3.json"))
	if err != nil {
		return err
	}
	var cluster microservices
	if err := json.Unmarshal(data, &cluster); err != nil {
		return err
	}
	problem, traffic := cluster.problem()
	path := b.scratch("microservices.json")
	if err := format.WriteFile(path, func(w io.Writer) error { return json.NewEncoder(w).Encode(problem) }); err != nil {
		return err
	}
	var rows [][]string
	for _, flags := range [][]string{nil, {"--time", "10s"}} {
		plan, used, err := b.provedPlan(append([]string{path}, flags...)...)
		if err != nil {
			return err
		}
		rows = append(rows, []string{"`" + strings.Join(append([]string{"berth place"}, flags...), " ") + "`", percent(1 - plan.Cost/traffic), seconds(used.wall)})
	}
	s.table("Command | Traffic that stays | Wall time", rows)
	return nil
}
