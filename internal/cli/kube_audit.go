package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/platform/kube"
	"github.com/berth-placement/berth/internal/report"
	"github.com/berth-placement/berth/model"
)

func newKubeAudit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit [FILE...]",
		Short: "Show what traffic between zones costs a month, and what would save",
		Long:  "Show what traffic between zones costs a month, and what would save. It changes nothing.\n\n" + kubeFilesHelp,
		Example: `  berth kube audit --prometheus http://localhost:9090 --price 0.02 --best plan.yaml
  berth kube audit saved.json --traffic traffic.csv --report audit.html`,
	}
	var best, page outputPath
	out, flags := addOutput(cmd), addKubeFlags(cmd)
	current := addCurrentFlag(cmd)
	cmd.Flags().Var(&best, "best", "also write the best placement to this `file`, as a plan for export kube")
	cmd.Flags().Var(&page, "report", "also draw both placements as an HTML page in this `file`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		snapshot, settings, err := flags.load(args)
		if err != nil {
			return err
		}
		audit, err := kube.NewAudit(cmd.Context(), snapshot, settings)
		if err != nil {
			return err
		}
		defer printWarnings(cmd, audit.Warnings)
		if best != "" || page != "" || *current != "" {
			imported, err := kube.Import(snapshot, settings)
			if err != nil {
				return err
			}
			if err := savePlacements(cmd, imported, audit, *current, best, page); err != nil {
				return err
			}
		}
		priced := cmd.Flags().Changed("price") || cmd.Flags().Changed("network")
		return out.result(audit, func(s *screen) { showKubeAudit(s, audit, priced) })
	}
	return cmd
}

// savePlacements writes those of an audit's further outputs that have a path.
func savePlacements(cmd *cobra.Command, imported *kube.Imported, audit *kube.Audit, current, best, page outputPath) error {
	plan, err := berth.Check(cmd.Context(), imported.Problem, audit.Plan(imported), model.Options{})
	if err != nil {
		return err
	}
	if err := savePlan(current, imported.Current); err != nil {
		return err
	}
	if err := savePlan(best, plan); err != nil || page == "" {
		return err
	}
	return format.WriteFile(string(page), func(w io.Writer) error {
		return report.Write(w, report.Page{Title: "Audit of a Kubernetes cluster", Problem: imported.Problem, Plan: plan, Options: model.Options{From: audit.Before(imported)}})
	})
}

// The most rows of an audit's tables on a screen.
const shownKubeFlows, shownKubeMoves = 10, 20

func showKubeAudit(s *screen, a *kube.Audit, priced bool) {
	s.linef("Of %s GB a month, %s cross zones.", number(a.GB), number(a.Now.CrossZoneGB))
	row := func(name string, bill kube.Bill) []string {
		saving := ""
		if bill.Cost < a.Now.Cost {
			saving = fmt.Sprintf("%s (%s)", number(a.Now.Cost-bill.Cost), percent(1-bill.Cost/a.Now.Cost))
		}
		return []string{name, number(bill.CrossZoneGB), number(bill.Cost), saving}
	}
	bills := [][]string{row("now", a.Now), row("at best", a.Best)}
	if a.MultiZone != a.Best {
		bills = append(bills, row("without --allow-single-zone", a.MultiZone))
	}
	if a.SingleZone != a.Best {
		bills = append(bills, row("with --allow-single-zone", a.SingleZone))
	}
	routing := a.CloseRouting
	if routing != nil {
		bills = append(bills, row("no move, close endpoints", kube.Bill{Cost: routing.Cost, CrossZoneGB: routing.CrossZoneGB}))
	}
	s.table([]string{"A MONTH", "CROSS-ZONE GB", "COST", "SAVING"}, bills)
	if !priced {
		s.linef("A GB is taken to cost 1; give your own price with --price.")
	}
	if routing != nil && routing.BeatsMoves {
		s.gap()
		s.linef("Setting trafficDistribution: PreferClose would save more than any move. The Services are %s.", kube.SomeOf(routing.Services))
	}

	var flows, moves [][]string
	for _, f := range a.Flows[:min(len(a.Flows), shownKubeFlows)] {
		flows = append(flows, []string{f.From, f.To, number(f.GB), number(f.Now.CrossZoneGB), number(f.Best.CrossZoneGB)})
	}
	s.table([]string{"FROM", "TO", "GB", "CROSSING NOW", "AT BEST"}, flows)
	for _, m := range a.Moves[:min(len(a.Moves), shownKubeMoves)] {
		moves = append(moves, []string{m.Workload, podsByZone(m.From), podsByZone(m.To)})
	}
	s.table([]string{"MOVE", "PODS NOW", "AT BEST"}, moves)
	if len(a.Flows) > shownKubeFlows || len(a.Moves) > shownKubeMoves {
		s.gap()
		s.linef("--json lists all %d flows and %d moves.", len(a.Flows), len(a.Moves))
	}
}

func podsByZone(counts map[string]int) string {
	var parts []string
	for _, zone := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d in %s", counts[zone], zone))
	}
	return strings.Join(parts, ", ")
}
