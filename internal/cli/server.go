package cli

import (
	"context"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/overlay"
	"github.com/berth-placement/berth/internal/overlay/party"
)

func newServer() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "server NODES... [-- COMMAND...]",
		Short: "Offer nodes in a distributed market",
		Long: `Offer nodes in a distributed market.

The files hold the nodes, and any of the network; they are read again each
period. The server checks each plan against its own capacity and writes its part
to the -o file. After each change it runs COMMAND, without a shell, with
BERTH_PLAN and BERTH_PERIOD set.`,
		Example: `  berth server rack.yaml --credentials rack.creds -o plan.yaml -- ./apply plan.yaml`,
	}
	split := func(args []string) (files, command []string) {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			return args[:dash], args[dash:]
		}
		return args, nil
	}
	cmd.Args = func(_ *cobra.Command, args []string) error {
		files, _ := split(args)
		return rereadFiles(files)
	}
	flags, path, output := addPeerFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		o := overlay.ServerOptions{Output: string(*output)}
		if o.Files, o.Command = split(args); len(o.Command) > 0 {
			if o.Output == "" {
				return usagef("a command needs -o, the file in which it finds the plan")
			}
			if _, err := exec.LookPath(o.Command[0]); err != nil {
				return usagef("%v", err)
			}
		}
		if o.Credentials, err = party.Load(*path, party.Server); err != nil {
			return err
		}
		return flags.run(func(ctx context.Context, env overlay.Environment) error {
			o.Environment = env
			return overlay.RunServer(ctx, o)
		})
	}
	return cmd
}
