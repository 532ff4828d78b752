package cli

import (
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/overlay"
	"github.com/berth-placement/berth/internal/overlay/ledger"
	"github.com/berth-placement/berth/internal/overlay/party"
)

// inBankDir opens the bank's folder for a function.
func inBankDir(dir string, access overlay.Access, do func(*overlay.BankDir) error) error {
	bankDir, err := overlay.OpenBankDir(dir, access)
	if err != nil {
		return err
	}
	defer bankDir.Close()
	return do(bankDir)
}

// addPartyArgument has cmd take NAME and --server, and returns the party so named.
func addPartyArgument(cmd *cobra.Command) func(name string) (party.ID, error) {
	server := cmd.Flags().Bool("server", false, "NAME is a server, not a tenant")
	return func(name string) (party.ID, error) {
		if *server {
			return party.New(party.Server, name)
		}
		return party.New(party.Tenant, name)
	}
}

func newBankEnroll(dir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "enroll NAME",
		Short: "Issue credentials to a tenant or a server",
		Long: `Issue credentials to a tenant or a server.

They are a secret, of which the bank keeps no copy. A running bank admits them
within a second. For an existing NATS, run 'berth bank permissions' again.`,
		Args: cobra.ExactArgs(1),
	}
	var output outputPath
	cmd.Flags().VarP(resultPath{&output}, "output", "o", "write them to this new `file`, for its owner alone (default: standard output)")
	cmd.Flags().Bool("json", false, "write JSON, which credentials always are")
	named := addPartyArgument(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, err := named(args[0])
		if err != nil {
			return err
		}
		return inBankDir(*dir, overlay.Create, func(bankDir *overlay.BankDir) error {
			return bankDir.Issue(id, func(c party.Credentials) error {
				if output == "" {
					return c.Write(cmd.OutOrStdout())
				}
				return c.Save(string(output))
			})
		})
	}
	return cmd
}

func newBankRevoke(dir *string) *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME", Short: "Withdraw a tenant's or a server's credentials", Args: cobra.ExactArgs(1)}
	named := addPartyArgument(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		id, err := named(args[0])
		if err != nil {
			return err
		}
		return inBankDir(*dir, overlay.Change, func(bankDir *overlay.BankDir) error { return bankDir.Revoke(id) })
	}
	return cmd
}

func newBankPermissions(dir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "permissions",
		Short:   "Write everyone's public key and subjects for an existing NATS server",
		Example: `  berth bank permissions -o berth-users.conf && nats-server --signal reload`,
		Args:    cobra.NoArgs,
	}
	emit := addTextOutput(cmd, "nats")
	cmd.RunE = func(*cobra.Command, []string) error {
		return inBankDir(*dir, overlay.Read, func(bankDir *overlay.BankDir) error {
			users, err := bankDir.Users()
			if err != nil {
				return err
			}
			return emit(func(w io.Writer) error { return party.WriteUsers(w, users) })
		})
	}
	return cmd
}

func newBankStatement(dir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "statement [NAME]",
		Short: "Print a tenant's, a server's or a period's account",
		Long: `Print a tenant's, a server's or a period's account, or the whole ledger.

A credit is positive and a debit negative. It fails if the ledger does not balance.`,
		Example: `  berth bank statement risk --format csv
  berth bank statement --period 12`,
		Args: cobra.MaximumNArgs(1),
	}
	out, named := addOutput(cmd), addPartyArgument(cmd)
	out.format.allowed = append(out.format.allowed, "csv")
	cmd.Flags().Lookup("format").Usage = "the result's `format`: table, json, csv or yaml (default: by the -o name, otherwise a table)"
	period := cmd.Flags().Int64("period", 0, "only period `N` (default: all)")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		var account party.ID
		if len(args) > 0 {
			if account, err = named(args[0]); err != nil {
				return err
			}
		}
		return inBankDir(*dir, overlay.Read, func(bankDir *overlay.BankDir) error {
			statement, err := bankDir.Statement(account, *period)
			if err != nil {
				return err
			}
			return writeStatement(out, statement)
		})
	}
	return cmd
}

func writeStatement(out *output, statement *ledger.Statement) error {
	unchosen := out.format.value == "" && !out.json
	if out.format.value == "csv" || unchosen && strings.EqualFold(filepath.Ext(string(out.path)), ".csv") {
		return out.write(statement.WriteCSV)
	}
	if unchosen && !out.toFile() {
		out.format.value = "table"
	}
	return out.result(statement, func(s *screen) {
		s.table(statement.Table(func(name string) string { return name }))
		s.gap()
		s.linef("%d entries, balance %s", len(statement.Entries), ledger.Decimal(statement.Millionths))
	})
}
