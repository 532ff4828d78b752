package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/platform/flink"
	"github.com/berth-placement/berth/internal/report"
	"github.com/berth-placement/berth/model"
)

func newFlinkAudit() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit URL",
		Short: "Say what limits running jobs and what their traffic costs, now and with the best plan",
		Example: `  berth flink audit http://localhost:8081
  berth flink audit http://localhost:8081 --endpoint orders=a,b --save-problem problem.yaml --save-plan plan.yaml`,
		Args: cobra.ExactArgs(1),
	}
	out, flags, aims := addOutput(cmd), addFlinkImportFlags(cmd), addFlinkAims(cmd)
	flags.addGroupsFlag()
	var problemPath, planPath, pagePath outputPath
	cmd.Flags().Var(&problemPath, "save-problem", "also write the measured problem to this `file`")
	cmd.Flags().Var(&planPath, "save-plan", "also write the best plan to this `file`: the placement in force, if none is better")
	cmd.Flags().Var(&pagePath, "report", "also draw the placement in force and the best plan as an HTML page in this `file`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !flink.IsAddress(args[0]) {
			return usagef("an audit needs a running job: give the JobManager's address, such as http://localhost:8081")
		}
		if err := aims.Validate(); err != nil {
			return err
		}
		imported, err := flags.read(args)
		if err != nil {
			return err
		}
		if err := save(problemPath, imported.Problem, format.WriteProblem); err != nil {
			return err
		}
		audit, err := imported.Audit(cmd.Context(), *aims)
		if err != nil {
			return err
		}
		if err := out.result(audit, func(s *screen) { showAudit(s, audit, aims.Headroom) }); err != nil {
			return err
		}
		printWarnings(cmd, audit.Warnings)
		if audit.Best == nil {
			return noPlanError("no plan keeps the pins within the slots of their zones")
		}
		if pagePath != "" {
			page := report.Page{Title: "Audit of Flink jobs", Problem: imported.Problem, Plan: audit.Plan,
				Options: model.Options{From: imported.Current, Goal: model.ThroughputGoal}}
			if err := format.WriteFile(string(pagePath), func(w io.Writer) error { return report.Write(w, page) }); err != nil {
				return err
			}
		}
		return savePlan(planPath, audit.Plan)
	}
	return cmd
}

// auditRows is how many TaskManagers and hot subtasks the table shows.
const auditRows = 8

func showAudit(s *screen, a *flink.Audit, headroom float64) {
	var managers, vertices, hot, bills [][]string
	for _, m := range a.TaskManagers[:min(len(a.TaskManagers), auditRows)] {
		managers = append(managers, []string{m.ID, m.Zone, fmt.Sprintf("%.0f%% of %.3g", 100*m.Used/m.Cores, m.Cores), fmt.Sprintf("%d of %d", m.Slots-m.Free, m.Slots)})
	}
	if more := len(a.TaskManagers) - auditRows; more > 0 {
		managers = append(managers, []string{fmt.Sprintf("and %d less full", more)})
	}
	for _, v := range a.Vertices {
		if v.Pinned && v.Best != "" {
			v.Best += " (pinned)"
		}
		vertices = append(vertices, []string{v.Job, v.Vertex, fmt.Sprintf("%.2f", v.Cores), strconv.Itoa(v.Parallelism), strconv.Itoa(v.Needs), strings.Join(v.Now, ", "), v.Best})
	}
	for _, h := range a.Hot[:min(len(a.Hot), auditRows)] {
		hot = append(hot, []string{fmt.Sprintf("%s/%s#%d", h.Job, h.Vertex, h.Subtask), fmt.Sprintf("%.0f%%", 100*h.Share), fmt.Sprintf("%.0f%%", 100*h.Busy), h.TaskManager})
	}
	addBill := func(name string, b *flink.Bill) {
		if b != nil {
			bills = append(bills, []string{name, fmt.Sprintf("%.2f", b.Headroom), fmt.Sprintf("%.1f", b.GB), fmt.Sprintf("%.2f", b.Cost), b.Bottleneck})
		}
	}
	addBill("now", &a.Now)
	addBill("best plan", a.Best)
	addBill("most headroom", a.MostHeadroom)
	addBill("with more subtasks", a.Resized)
	addBill("one zone per job", a.OneZone)
	if a.Relocation != nil {
		addBill("TaskManagers moved", &a.Relocation.Bill)
	}
	s.table([]string{"TASKMANAGER", "ZONE", "CORES USED", "SLOTS USED"}, managers)
	s.table([]string{"JOB", "VERTEX", "CORES", "SUBTASKS", fmt.Sprintf("NEEDS FOR %gx", headroom), "ZONES NOW", "BEST"}, vertices)
	s.table([]string{"HOT SUBTASK", "OF THE RECORDS", "BUSY", "ON"}, hot)
	s.table([]string{"PLACEMENT", "HEADROOM", "GB/MONTH", "COST/MONTH", "FIRST FULL"}, bills)
	s.gap()
	showAdvice(s, a)
	s.linef("Between TaskManagers now: %.1f GB a month by this model, %.1f by Flink's numBytesInRemote.", a.Remote.Predicted, a.Remote.Measured)
}

func showAdvice(s *screen, a *flink.Audit) {
	for _, job := range a.BackPressured {
		s.linef("%s is under back pressure.", job)
	}
	for _, vertex := range a.BrokenPins {
		s.linef("The placement in force breaks the pin of %s.", vertex)
	}
	switch {
	case a.Best == nil:
	case !a.Advised:
		s.linef("No plan is enough better than the placement in force: keep it.")
	case a.Best.Cost < a.Now.Cost:
		s.linef("The best plan has %.2f times the headroom, and saves %.2f a month (%s).", a.Best.Headroom/a.Now.Headroom, a.Now.Cost-a.Best.Cost, percent(1-a.Best.Cost/a.Now.Cost))
	default:
		s.linef("The best plan has %.2f times the headroom, and costs %.2f more a month.", a.Best.Headroom/a.Now.Headroom, a.Best.Cost-a.Now.Cost)
	}
	if a.Resized != nil {
		s.linef("Placement alone is not enough: more subtasks would give %.2f times the headroom.", a.Resized.Headroom/a.Now.Headroom)
	}
	if len(a.Hot) > 0 {
		s.linef("More subtasks do not divide a hot key: aggregate before the keyBy, or split the key.")
	}
	if a.OneZoneAsGood && a.Advised && a.Best.Cost < a.Now.Cost {
		s.linef("One zone per job is as good: give each job the TaskManagers of one zone, and it needs no plan.")
	}
	if r := a.Relocation; r != nil {
		s.linef("To pay %.2f a month, run these TaskManagers in other zones; but a job in one zone stops with that zone:", r.Bill.Cost)
		for _, move := range r.Moves {
			s.linef("  %s from %s to %s", move.TaskManager, move.From, move.To)
		}
	}
}
