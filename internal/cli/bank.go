package cli

import (
	"context"
	"encoding/json"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/overlay"
)

func newBank() *cobra.Command {
	var o overlay.BankOptions
	cmd := group("bank", "Run the periods of a distributed market, and keep its ledger",
		newBankEnroll(&o.Dir), newBankRevoke(&o.Dir), newBankPermissions(&o.Dir), newBankStatement(&o.Dir))
	cmd.Long = cmd.Short + `.

The bank embeds a NATS server that admits whoever is enrolled, or uses --nats.
Each period it has the servers and agents solve the market, and commits the
payments to the ledger. If no round can finish, the last plan repeats for the
tenants that still bid their payment. After a period that was too wide, each
tenant has a cell of its own.`
	cmd.Example = `  berth bank enroll --server rack -o rack.creds
  berth bank enroll risk -o risk.creds
  berth bank --period 1m`
	cmd.FParseErrWhitelist.UnknownFlags = false
	cmd.PersistentFlags().StringVar(&o.Dir, "dir", "berth-bank", "the bank's `folder`, with the ledger and its own credentials")
	role := addRoleFlags(cmd, "", "use the existing NATS at these `URLs`, joined by commas (default: embed one)")
	addBankFlags(cmd, &o)
	var output outputPath
	cmd.Flags().VarP(&output, "output", "o", "keep the last period's report in this `file`, atomically")
	asJSON := cmd.Flags().Bool("json", false, "print each period's report as a line of JSON")
	from := addPlanFlag(cmd, "from", "the `plan` in force before the first period, with names as TENANT:QUERY/OPERATOR")
	o.Report = func(report *overlay.Report) error {
		if *asJSON {
			if err := json.NewEncoder(cmd.OutOrStdout()).Encode(report); err != nil {
				return err
			}
		}
		return save[any](output, report, format.Write)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		o.RandomSeeds = !cmd.Flags().Changed("seed")
		if o.Market.From, err = loadPlan(cmd, *from); err != nil {
			return err
		}
		return role.run(func(ctx context.Context, env overlay.Environment) error {
			o.Environment = env
			return overlay.RunBank(ctx, o)
		})
	}
	return cmd
}

func addBankFlags(cmd *cobra.Command, o *overlay.BankOptions) {
	flags := cmd.Flags()
	flags.StringVar(&o.Broker.Listen, "listen", defaultNATS, "the embedded NATS server's `host:port`; off loopback it needs TLS")
	flags.StringVar(&o.Broker.CertFile, "tls-cert", "", "the embedded server's certificate, a PEM `file`")
	flags.StringVar(&o.Broker.KeyFile, "tls-key", "", "that certificate's key, a PEM `file`")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	cmd.MarkFlagsMutuallyExclusive("nats", "listen")
	cmd.MarkFlagsMutuallyExclusive("nats", "tls-cert")
	flags.DurationVar(&o.Period, "period", time.Minute, "open a period this often")
	flags.DurationVar(&o.Timeout, "timeout", 10*time.Second, "leave out a party that is silent this long, beyond the work predicted")
	flags.Int64Var(&o.Periods, "periods", 0, "stop once the ledger has `N` periods (default: never)")
	flags.Uint64Var(&o.Market.Seed, "seed", 0, "draw the first period's order of cells with `N`, and the next with N+1 (default: at random)")
	flags.BoolVar(&o.KeepCells, "keep-cells", false, "do not go over to --cells each after a period that was too wide")
	addClearingFlags(cmd, &o.Market)
}
