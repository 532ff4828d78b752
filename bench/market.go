package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/berth-placement/berth/model"
)

func runMarket(b *bench, s *section) error {
	if err := marketReferences(b, s); err != nil {
		return err
	}
	return marketOfCommunities(b, s)
}

// clearReference clears one of the reference markets, and fails unless its welfare
// and gains are those known.
func clearReference(b *bench, name string, flags ...string) (*model.Plan, outcome, error) {
	plan, used, err := b.plan(append([]string{"market", b.data("market", name+".json")}, flags...)...)
	if err == nil {
		err = checkReference(b, name, plan.Welfare, plan.Tenants)
	}
	return plan, used, err
}

// checkReference fails unless a welfare and the gains are those known for a market.
func checkReference(b *bench, name string, welfare float64, tenants map[string]model.Account) error {
	var want struct {
		Welfare float64
		Gain    map[string]float64
	}
	data, err := os.ReadFile(b.data("market", name+".expected.json"))
	if err = errors.Join(err, json.Unmarshal(data, &want)); err != nil {
		return err
	}
	worst := math.Abs(welfare - want.Welfare)
	for tenant, gain := range want.Gain {
		worst = max(worst, math.Abs(tenants[tenant].Value-tenants[tenant].Payment-gain))
	}
	if worst > 1e-6 {
		return fmt.Errorf("%s: the welfare or a gain is %v from the reference", name, worst)
	}
	return nil
}

func marketReferences(b *bench, s *section) error {
	s.textf("`berth market FILE` with no flags: the main economy, one without each tenant, and the payments. Times are of " +
		"the whole process. The welfare, and each tenant's value less its payment, equal the reference values from HiGHS.")
	var rows [][]string
	for _, name := range []string{"tenants-20", "tenants-60", "tenants-120", "tenants-400"} {
		if !b.wants(name) {
			continue
		}
		plan, used, err := clearReference(b, name)
		if err != nil {
			return err
		}
		rows = append(rows, []string{name, amount(plan.Welfare), amount(plan.Stats.LargestMessage), percent(plan.Stats.Reused), seconds(used.wall), seconds(used.cpu)})
	}
	s.table("File | Welfare | Largest message | Reused | Wall time | CPU time", rows)
	return nil
}

func runMarketSolvers(b *bench, s *section) error {
	s.textf("tenants-120 by each solver. `--no-reuse` solves all 121 economies whole. `exact` and `highs` solve " +
		"separate groups of tenants apart, start from the main plan, and skip tenants of which nothing runs.")
	var rows [][]string
	for _, flags := range [][]string{{"dpop"}, {"dpop", "--no-reuse"}, {"exact"}, {"highs"}} {
		_, used, err := clearReference(b, "tenants-120", append([]string{"--solver"}, flags...)...)
		if err != nil {
			return err
		}
		rows = append(rows, []string{"`" + strings.Join(flags, " ") + "`", seconds(used.wall), seconds(used.cpu)})
	}
	s.table("`--solver` | Wall time | CPU time", rows)
	return nil
}

func marketOfCommunities(b *bench, s *section) error {
	if !b.wants("communities") {
		return nil
	}
	problem, err := b.problem("generate", "communities", "--tenants", "5000")
	if err != nil {
		return err
	}
	plan, used, err := b.plan("market", problem)
	if err != nil {
		return err
	}
	s.textf("`berth generate communities --tenants 5000` clears in %s (%s of CPU) and %s, with %s of messages reused.",
		seconds(used.wall), seconds(used.cpu), mebibytes(used.peakBytes), percent(plan.Stats.Reused))
	return nil
}
