package cli

import (
	"strconv"

	"github.com/berth-placement/berth/model"
)

// problemSize counts the parts of a problem.
type problemSize struct {
	Nodes     int `json:"nodes"`
	Sites     int `json:"sites"`
	Queries   int `json:"queries"`
	Operators int `json:"operators"`
	Replicas  int `json:"replicas"`
	Streams   int `json:"streams"`
	Rules     int `json:"rules"`
}

func sizeOf(problem *model.Problem) problemSize {
	sites, nodes := map[string]bool{}, 0
	for _, node := range problem.Nodes {
		sites[node.SiteName()] = true
		if node.Count != nil {
			nodes += *node.Count
		} else {
			nodes++
		}
	}
	size := problemSize{Nodes: nodes, Sites: len(sites), Queries: len(problem.Queries), Rules: len(problem.Rules)}
	for _, query := range problem.Queries {
		size.Operators += len(query.Operators)
		size.Streams += len(query.Streams)
		size.Rules += len(query.Rules)
		for i := range query.Operators {
			size.Replicas += query.Operators[i].Replicas()
		}
	}
	return size
}

func (size problemSize) show(s *screen) {
	var row []string
	for _, count := range []int{size.Nodes, size.Sites, size.Queries, size.Operators, size.Replicas, size.Streams, size.Rules} {
		row = append(row, strconv.Itoa(count))
	}
	s.table([]string{"NODES", "SITES", "QUERIES", "OPERATORS", "REPLICAS", "STREAMS", "RULES"}, [][]string{row})
}
