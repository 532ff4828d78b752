package cli

import (
	"context"
	"io"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/overlay"
	"github.com/berth-placement/berth/internal/overlay/telemetry"
	"github.com/berth-placement/berth/internal/overlay/transport"
)

// defaultNATS is where a bank listens, and its parties look for it.
const defaultNATS = "127.0.0.1:4222"

// roleFlags are those that the bank, a server and an agent have in common.
type roleFlags struct {
	cmd        *cobra.Command
	nats       transport.Address
	metrics    string
	level      slog.Level
	supervised bool
}

func addRoleFlags(cmd *cobra.Command, nats, natsUsage string) *roleFlags {
	f, flags := &roleFlags{cmd: cmd}, cmd.Flags()
	flags.StringVar(&f.nats.URLs, "nats", nats, natsUsage)
	flags.StringVar(&f.nats.CAFile, "tls-ca", "", "use TLS, and trust the certificates in this PEM `file` (default: the system's)")
	flags.StringVar(&f.metrics, "metrics", "", "serve Prometheus metrics at `host:port`/metrics")
	flags.TextVar(&f.level, "log-level", slog.LevelInfo, "log from this `level` up: debug, info, warn or error")
	flags.BoolVar(&f.supervised, "supervised", false, "stop when standard input closes")
	return f
}

// run calls a role with its logs, its metrics and a context that a signal ends.
func (f *roleFlags) run(role func(context.Context, overlay.Environment) error) error {
	ctx, stop := interruptible(f.cmd)
	defer stop()
	if f.supervised {
		go func() {
			_, _ = io.Copy(io.Discard, f.cmd.InOrStdin()) // a failure ends the input too
			stop()
		}()
	}
	stderr, options := f.cmd.ErrOrStderr(), &slog.HandlerOptions{Level: f.level}
	env := overlay.Environment{NATS: f.nats, Log: slog.New(slog.NewJSONHandler(stderr, options)), Metrics: telemetry.New()}
	if isTerminal(stderr) {
		env.Log = slog.New(slog.NewTextHandler(stderr, options))
	}
	if f.metrics != "" {
		address, stop, err := env.Metrics.Serve(f.metrics)
		if err != nil {
			return err
		}
		defer stop()
		env.Log.Info("serving metrics", "address", address)
	}
	return role(ctx, env)
}

// addPeerFlags gives a server or an agent its flags, and returns where its
// credentials and its placement are.
func addPeerFlags(cmd *cobra.Command) (f *roleFlags, credentials *string, output *outputPath) {
	credentials, output = cmd.Flags().String("credentials", "", "the `file` from 'berth bank enroll'"), new(outputPath)
	cobra.CheckErr(cmd.MarkFlagRequired("credentials"))
	cmd.Flags().VarP(output, "output", "o", "keep the placement in this `file`, atomically; JSON if it ends in .json")
	return addRoleFlags(cmd, "nats://"+defaultNATS, "the `URLs` of NATS, joined by commas"), credentials, output
}

// rereadFiles refuses the files of a party if they cannot be read each period.
func rereadFiles(files []string) error {
	if len(files) == 0 || slices.Contains(files, text.Stdin) {
		return usagef("name files or folders; they are read again each period, so standard input will not do")
	}
	return nil
}
