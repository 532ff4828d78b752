package cli

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/format"
)

func newSchema() *cobra.Command {
	cmd := &cobra.Command{Use: "schema", Short: "Print the JSON Schema of problems, for editors", Args: cobra.NoArgs}
	out := addOutput(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		out.json = out.format.value != "yaml"
		return out.write(func(w io.Writer) error { return format.Write(w, json.RawMessage(format.Schema), out.syntax()) })
	}
	return cmd
}
