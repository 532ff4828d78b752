package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/overlay"
	"github.com/berth-placement/berth/internal/overlay/party"
)

func newAgent() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent QUERIES...",
		Short: "Bid for one tenant in a distributed market",
		Long: `Bid for one tenant in a distributed market.

The files hold the tenant's queries, and are read again each period. Their
values, costs and utilities leave this process only inside UTIL messages and
what it tells the bank. Stop the agent to leave the market.`,
		Example: `  berth agent risk.yaml --credentials risk.creds -o placement.yaml`,
		Args:    func(_ *cobra.Command, args []string) error { return rereadFiles(args) },
	}
	flags, path, output := addPeerFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		credentials, err := party.Load(*path, party.Tenant)
		if err != nil {
			return err
		}
		return flags.run(func(ctx context.Context, env overlay.Environment) error {
			return overlay.RunAgent(ctx, overlay.AgentOptions{Environment: env, Credentials: credentials, Files: args, Output: string(*output)})
		})
	}
	return cmd
}
