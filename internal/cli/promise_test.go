package cli

import (
	"fmt"
	"slices"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/explain"
	"github.com/berth-placement/berth/internal/overlay"
	"github.com/berth-placement/berth/internal/overlay/ledger"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/internal/platform/flink"
	"github.com/berth-placement/berth/internal/platform/kube"
	"github.com/berth-placement/berth/internal/testenv/promise"
)

func TestCommandsAndFlagsStay(t *testing.T) {
	lines := append(commandLines(newRoot()),
		fmt.Sprint("exit ", exitDone, " done"), fmt.Sprint("exit ", exitNoPlan, " no plan"),
		fmt.Sprint("exit ", exitBadInput, " bad input"), fmt.Sprint("exit ", exitUnfinished, " unfinished"))
	for _, solver := range berth.Solvers() {
		lines = append(lines, "solver "+solver)
	}
	for _, name := range []string{
		kube.Gate, kube.KeyJob, kube.KeyOperator, kube.KeyPods, kube.KeyStreams, kube.KeyEndpoints,
		kube.KeyMaxLatency, kube.KeyLatency, kube.KeyMoveCost, kube.KeyNode, kube.KeyUnplanned,
	} {
		lines = append(lines, "pod "+name)
	}
	promise.Hold(t, "commands.txt", lines)
}

func commandLines(cmd *cobra.Command) []string {
	lines := []string{cmd.CommandPath()}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		line := cmd.CommandPath() + " --" + flag.Name
		if flag.NoOptDefVal == "" {
			line += " VALUE"
		}
		if lines = append(lines, line); flag.Shorthand != "" {
			lines = append(lines, cmd.CommandPath()+" -"+flag.Shorthand)
		}
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, commandLines(sub)...)
	}
	return lines
}

func TestResultsFieldsStay(t *testing.T) {
	promise.Hold(t, "results.txt", slices.Concat(
		promise.JSON[validProblem]("check"), promise.JSON[explain.Answer]("explain"), promise.JSON[dcopAnswer]("dcop"),
		promise.JSON[wrappedText]("export"), promise.JSON[flink.Enforcement]("export-flink"),
		promise.JSON[flink.Audit]("flink-audit"), promise.JSON[flink.Verdict]("flink-verify"),
		promise.JSON[flink.Steps]("flink-steer"), promise.JSON[flink.Handover]("export-flink-plans"),
		promise.JSON[overlay.Report]("bank"), promise.JSON[ledger.Statement]("bank-statement"), promise.JSON[party.Credentials]("bank-enroll"),
	))
}

func TestEveryCommandWithAResultTakesOutputAndJSON(t *testing.T) {
	resultless := []string{"berth bank revoke", "berth serve", "berth kube", "berth server", "berth agent"}
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
		lacks := cmd.Flags().ShorthandLookup("o") == nil || cmd.Flags().Lookup("json") == nil
		if lacks && !cmd.HasSubCommands() && !slices.Contains(resultless, cmd.CommandPath()) {
			t.Errorf("%s lacks -o or --json", cmd.CommandPath())
		}
	}
	visit(newRoot())
}
