package cli

import (
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/service"
)

func newServe() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Answer place, check, explain, frontier, market and report over HTTP",
		Long: `Answer place, check, explain, frontier, market and report over HTTP.

The home page solves an example that you can edit, and /openapi.json describes
the API. Off loopback a bearer token is required, from --token-file or the
variable BERTH_TOKEN. Ctrl-C lets the requests under way finish.`,
		Example: `  berth serve
  curl --data-binary @problem.yaml 'localhost:7480/v1/place?time=2s'`,
		Args: cobra.NoArgs,
	}
	config, flags := service.Defaults(), cmd.Flags()
	flags.StringVar(&config.Address, "listen", config.Address, "listen on this `host:port`; port 0 takes a free one")
	tokenFile := flags.String("token-file", "", "require the bearer token in this `file` (default: that in BERTH_TOKEN, if any)")
	flags.StringVar(&config.CertFile, "tls-cert", "", "serve HTTPS with the certificate in this PEM `file`")
	flags.StringVar(&config.KeyFile, "tls-key", "", "the PEM `file` of the certificate's key")
	flags.IntVar(&config.Workers, "workers", config.Workers, "solve `N` requests at once")
	flags.IntVar(&config.Queue, "queue", config.Queue, "let `N` more wait, and answer 429 to the rest")
	flags.Func("max-body", "refuse a body of more than this many `bytes` (default 16Mi)", setBytes(&config.MaxBody))
	flags.Func("memory", "let each worker take this many `bytes` (default 1Gi)", setBytes(&config.Memory))
	flags.DurationVar(&config.MaxTime, "max-time", config.MaxTime, "stop any request's work after this long")
	flags.IntVar(&config.Jobs, "jobs", config.Jobs, "keep the last `N` finished jobs")
	flags.DurationVar(&config.Drain, "drain", config.Drain, "on shutdown, let solves go on for this long")
	worker := flags.Bool("worker", false, "be a server's worker process")
	cobra.CheckErr(flags.MarkHidden("worker"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if *worker {
			return service.Work(cmd.InOrStdin(), cmd.OutOrStdout())
		}
		if config.Token, err = readToken(cmd, *tokenFile); err != nil {
			return err
		}
		return serve(cmd, &config)
	}
	return cmd
}

func serve(cmd *cobra.Command, config *service.Config) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	config.Worker, config.Version = []string{program, "serve", "--worker"}, version()
	config.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	listener, err := config.Listen()
	if err != nil {
		return err
	}
	ctx, stop := interruptible(cmd)
	defer stop()
	scheme := "http"
	if config.CertFile != "" {
		scheme = "https"
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "berth: serving on %s://%s\n", scheme, listener.Addr())
	return config.Serve(ctx, listener)
}

// readToken takes no token from a flag's value, which other users could see.
func readToken(cmd *cobra.Command, path string) (string, error) {
	if path == "" {
		return strings.TrimSpace(os.Getenv("BERTH_TOKEN")), nil
	}
	file, err := text.Open(cmd.InOrStdin(), path)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(file.Data))
	if token == "" {
		return "", file.Errorf(0, "the file holds no token")
	}
	return token, nil
}
