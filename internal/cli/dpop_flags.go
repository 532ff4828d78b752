package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/model"
)

// addDPOPFlags gives a command that may solve a problem by DPOP the engine's
// flags and --encoding.
func addDPOPFlags(cmd *cobra.Command, options *model.Options) {
	addEngineFlags(cmd, options)
	addEncodingFlag(cmd, options)
}

func addEncodingFlag(cmd *cobra.Command, options *model.Options) {
	cmd.Flags().StringVar((*string)(&options.Encoding), "encoding", "",
		"the `encoding` of capacity for DPOP: clique, helpers or counters (default: the one with the least work)")
	completeWith(cmd, "encoding", string(model.CliqueEncoding), string(model.HelpersEncoding), string(model.CountersEncoding))
}

// addEngineFlags gives a command --variant, --memory and --work.
func addEngineFlags(cmd *cobra.Command, options *model.Options) {
	flags := cmd.Flags()
	flags.Func("variant", "the `form` of DPOP: dpop, h-dpop, mb-dpop, o-dpop or a-dpop (default: an exact one that fits)", func(name string) (err error) {
		options.Variant, err = dcop.ParseVariant(name)
		return err
	})
	completeWith(cmd, "variant", string(dcop.Auto), string(dcop.Plain), string(dcop.Hard), string(dcop.MemoryBounded), string(dcop.Open), string(dcop.Approximate))
	flags.Func("memory", "let DPOP's messages take this many `bytes` (default 2Gi)", setBytes(&options.Memory))
	flags.Func("work", "let DPOP join this many table `cells` (default 1e11)", func(text string) error {
		cells, err := model.ParseQuantity(text)
		if err == nil && cells < 1 {
			return errors.New("give a positive number, as in 1e12")
		}
		options.Work = float64(cells)
		return err
	})
}
