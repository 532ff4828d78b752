package main

import (
	"fmt"
	"math"
	"strconv"

	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/model"
)

// table1 holds the figures of Table 1 in Faltings, Parkes, Petcu and Shneidman,
// "Optimizing Streaming Applications with Self-Interested Users using M-DPOP".
var table1 = []struct {
	tenants, servers int
	model.Stats
}{
	{20, 10, model.Stats{Variables: 32, Constraints: 42, Messages: 31, LargestMessage: 96896, TotalSize: 403399}},
	{40, 19, model.Stats{Variables: 60, Constraints: 78, Messages: 59, LargestMessage: 117248, TotalSize: 386314}},
	{60, 29, model.Stats{Variables: 92, Constraints: 117, Messages: 91, LargestMessage: 303104, TotalSize: 458533}},
	{80, 40, model.Stats{Variables: 128, Constraints: 171, Messages: 127, LargestMessage: 1255424, TotalSize: 2295570}},
	{100, 49, model.Stats{Variables: 156, Constraints: 210, Messages: 155, LargestMessage: 1128675, TotalSize: 2966304}},
	{120, 59, model.Stats{Variables: 188, Constraints: 255, Messages: 187, LargestMessage: 20067123, TotalSize: 33897613}},
}

// table1Work is the most cells of one economy's joins for which a market is run.
const table1Work = "2e8"

func runTable1(b *bench, s *section) error {
	s.textf("`berth generate communities --tenants N --seed 1`, then `berth market --variant dpop --work %s` with each encoding, beside Table 1 of "+
		"Faltings, Parkes, Petcu and Shneidman. The paper's instances are its own, so the rows compare sizes, not runs. Sizes count "+
		"the costs in the main economy's UTIL messages, and are known from the tree even where the run is refused. Time covers every economy.", table1Work)
	var rows [][]string
	for _, paper := range table1 {
		tenants := strconv.Itoa(paper.tenants)
		if !b.wants(tenants) {
			continue
		}
		row := func(name string, servers int, stats model.Stats, reused, time string) {
			rows = append(rows, []string{
				tenants, name, strconv.Itoa(servers), strconv.Itoa(stats.Variables), strconv.Itoa(stats.Constraints), strconv.Itoa(stats.Messages),
				amount(stats.LargestMessage), amount(stats.TotalSize), reused, time,
			})
		}
		row("the paper", paper.servers, paper.Stats, "", "")
		problem, err := b.problem("generate", "communities", "--tenants", tenants, "--seed", "1")
		if err != nil {
			return err
		}
		for _, encoding := range []model.Encoding{model.CliqueEncoding, model.HelpersEncoding} {
			layout, err := layOutCommunities(b, paper.tenants, encoding)
			if err != nil {
				return err
			}
			name, servers := fmt.Sprintf("`%s`", encoding), len(layout.Instance.Nodes)
			switch plan, used, err := b.plan("market", problem, "--variant", "dpop", "--work", table1Work, "--encoding", string(encoding)); {
			case err == nil:
				row(name, servers, *plan.Stats, percent(plan.Stats.Reused), seconds(used.wall))
			case used.exit == 3:
				row(name, servers, layout.Tree.Stats().Report(model.PlainDPOP), "", "refused")
			default:
				return err
			}
		}
	}
	s.table("Tenants | Encoding | Servers | Variables | Constraints | Messages | Largest message | Total size | Reused | Wall time", rows)
	return nil
}

// layOutCommunities returns the pseudo-tree of a market, however large its messages.
func layOutCommunities(b *bench, tenants int, encoding model.Encoding) (*mdpop.Layout, error) {
	problem, err := generate.Communities(tenants, 1)
	if err != nil {
		return nil, err
	}
	in, err := instance.Compile(problem)
	if err != nil {
		return nil, err
	}
	bids, err := mdpop.Bids(b.ctx, in, factor.Options{})
	if err != nil {
		return nil, err
	}
	announcement := mdpop.Announcement{Cluster: &model.Problem{Nodes: problem.Nodes}, Encoding: encoding, Memory: math.MaxInt64, Work: math.MaxFloat64}
	for _, bid := range bids {
		announcement.Declarations = append(announcement.Declarations, bid.Declaration)
	}
	return mdpop.NewLayout(b.ctx, announcement)
}
