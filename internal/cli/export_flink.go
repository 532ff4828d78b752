package cli

import (
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/platform/flink"
	"github.com/berth-placement/berth/model"
)

func newExportFlink() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "flink FILE... --plan PLAN",
		Short: "Hand a plan to the Flink agent, or write the slot sharing groups that enforce it",
		Example: `  berth export flink problem.yaml --plan plan.yaml --plans /opt/flink/plans
  berth export flink problem.yaml --plan plan.yaml --java src/main/java/Placement.java`,
		Args: problemFiles,
	}
	var (
		slot            flink.Slot
		java            outputPath
		pkg, job, plans string
	)
	out, flags := addOutput(cmd), cmd.Flags()
	planPath := addPlanFlag(cmd, "plan", "the `plan` to enforce")
	flags.StringVar(&plans, "plans", "", "write a file for each job to the `folder` that the agent reads, which moves a running job")
	flags.Var(&java, "java", "also write the groups as a Java class, named after this `file`")
	flags.StringVar(&pkg, "package", "", "the class's Java `package`")
	flags.StringVar(&job, "job", "", "the `name` of the job for --plans or --java, if the plan has several")
	flags.Float64Var(&slot.CPU, "slot-cpu", 0, "the `cores` of a slot (default: as the imported TaskManagers cut them)")
	flags.IntVar(&slot.Heap, "slot-heap", 0, "the task heap of a slot, in `MiB` (default: likewise)")
	flags.IntVar(&slot.OffHeap, "slot-off-heap", 0, "the task off-heap memory of a slot, in `MiB` (default: likewise)")
	flags.IntVar(&slot.Managed, "slot-managed", 0, "the managed memory of a slot, in `MiB` (default: likewise)")
	cobra.CheckErr(cmd.MarkFlagRequired("plan"))
	for _, ofGroups := range []string{"java", "package", "slot-cpu", "slot-heap", "slot-off-heap", "slot-managed"} {
		cmd.MarkFlagsMutuallyExclusive("plans", ofGroups)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		problem, err := loadProblem(cmd, args)
		if err != nil {
			return err
		}
		plan, err := loadPlan(cmd, *planPath)
		if err != nil {
			return err
		}
		// A plan for more than the cluster can carry may still be the best there is.
		if plan, err = berth.Check(cmd.Context(), problem, plan, model.Options{Goal: model.ThroughputGoal}); err != nil {
			return err
		}
		if !plan.Status.Usable() {
			return verdict(plan, true)
		}
		if cmd.Flags().Changed("plans") {
			handover, err := flink.WritePlans(plans, problem, plan, job)
			if err != nil {
				return err
			}
			return out.result(handover, func(s *screen) { showHandover(s, handover) })
		}
		enforcement, err := flink.Export(problem, plan, slot)
		if err != nil {
			return err
		}
		if java != "" {
			if err := writeJava(string(java), pkg, job, enforcement.Jobs); err != nil {
				return err
			}
		}
		defer printWarnings(cmd, enforcement.Warnings)
		return out.result(enforcement, func(s *screen) { showEnforcement(s, enforcement) })
	}
	return cmd
}

func writeJava(path, pkg, job string, jobs []flink.JobGroups) error {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j flink.JobGroups) bool { return job != "" && j.Job != job })
	if len(jobs) != 1 {
		return usagef("--java writes the class of one job, but %d match; name one with --job", len(jobs))
	}
	class := strings.TrimPrefix(pkg+"."+strings.TrimSuffix(filepath.Base(path), ".java"), ".")
	return format.WriteFile(path, func(w io.Writer) error { return jobs[0].WriteJava(w, class) })
}

func showHandover(s *screen, h *flink.Handover) {
	var rows [][]string
	for _, plan := range h.Plans {
		rows = append(rows, []string{plan.Job, strconv.Itoa(plan.Subtasks), plan.File})
	}
	s.table([]string{"JOB", "SUBTASKS", "FILE"}, rows)
}

func showEnforcement(s *screen, e *flink.Enforcement) {
	var settings, groups [][]string
	for _, zone := range e.TaskManagers {
		for _, key := range slices.Sorted(maps.Keys(zone.Settings)) {
			settings = append(settings, []string{zone.Zone, key + ": " + zone.Settings[key]})
		}
	}
	for _, job := range e.Jobs {
		for _, group := range job.Groups {
			groups = append(groups, []string{job.Job, group.Name, strconv.Itoa(group.Slots), strings.Join(group.Operators, ", ")})
		}
	}
	s.table([]string{"ZONE", "TASKMANAGER SETTING"}, settings)
	s.table([]string{"JOB", "GROUP", "SLOTS", "OPERATORS"}, groups)
}
