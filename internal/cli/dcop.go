package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/dcop/formats"
	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/model"
)

func newDCOP() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dcop FILE",
		Short: "Solve a WCSP or XCSP file with the DPOP engine",
		Long: `Solve a WCSP or XCSP file with the DPOP engine.

FILE is in toulbar2's WCSP format or in extensional XCSP 2.1; - is standard
input. A problem beyond --memory or --work is refused with what it would need.`,
		Example: `  berth dcop pedigree.wcsp --memory 512Mi
  berth dcop frequencies.wcsp --variant a-dpop`,
		Args: cobra.ExactArgs(1),
	}
	out, options := addOutput(cmd), model.Options{}
	addEngineFlags(cmd, &options)
	cmd.Flags().IntVar(&options.Threads, "threads", 0, "use `N` cores (default: all)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := options.Validate(); err != nil {
			return err
		}
		file, err := text.Open(cmd.InOrStdin(), args[0])
		if err != nil {
			return err
		}
		in, err := formats.Read(file)
		if err != nil {
			return err
		}
		ctx, stop := interruptible(cmd)
		defer stop()
		started := time.Now()
		result, err := dcop.Solve(ctx, in.Problem, dcop.OptionsOf(options))
		if err != nil && ctx.Err() != nil {
			return errors.New("interrupted before there was a result")
		} else if err != nil {
			return dcop.Advise(err)
		}
		answer := newDCOPAnswer(in, result, time.Since(started))
		if err := out.result(answer, answer.show); err != nil {
			return err
		}
		switch answer.Status {
		case model.Infeasible:
			return noPlanError("no assignment is allowed")
		case model.Unknown:
			return noPlanError("found no allowed assignment; raise --memory, or try an exact --variant")
		}
		return nil
	}
	return cmd
}

// dcopAnswer is the result of berth dcop. Its amounts are exact, and utilities
// if the file maximises.
type dcopAnswer struct {
	Version    int          `json:"version"`
	Status     model.Status `json:"status"`
	Maximize   bool         `json:"maximize,omitzero"`
	Cost       json.Number  `json:"cost,omitzero"`
	Bound      json.Number  `json:"bound,omitzero"`
	Gap        *float64     `json:"gap,omitzero"`
	Seconds    float64      `json:"seconds"`
	Stats      model.Stats  `json:"stats"`
	Assignment namedValues  `json:"assignment,omitzero"`
}

func newDCOPAnswer(in *formats.Instance, r *dcop.Result, took time.Duration) *dcopAnswer {
	a := &dcopAnswer{
		Version: model.Version, Status: model.Infeasible, Maximize: in.Maximize,
		Seconds: took.Seconds(), Stats: r.Stats.Report(r.Variant),
	}
	if r.Bound != dcop.Forbidden {
		a.Status, a.Bound = model.Unknown, json.Number(in.Amount(r.Bound))
	}
	if r.Assignment == nil {
		return a
	}
	if a.Status = model.Feasible; r.Cost == r.Bound {
		a.Status = model.Optimal
	}
	a.Cost, a.Gap = json.Number(in.Amount(r.Cost)), new(solve.Gap(float64(r.Cost), float64(r.Bound)))
	a.Assignment = make(namedValues, len(r.Assignment))
	for id, value := range r.Assignment {
		a.Assignment[id] = namedValue{in.Name(id), in.Value(id, value)}
	}
	return a
}

func (a *dcopAnswer) show(s *screen) {
	headline := string(a.Status)
	if a.Cost != "" && a.Maximize {
		headline += ", utility " + a.Cost.String()
	} else if a.Cost != "" {
		headline += ", cost " + a.Cost.String()
	}
	if a.Bound != a.Cost {
		headline += ", bound " + a.Bound.String()
	}
	s.linef("%s", headline)
	s.linef("%s in %.2f s: width %d, %d messages, the largest of %s costs",
		string(a.Stats.Variant), a.Seconds, a.Stats.Width, a.Stats.Messages, number(a.Stats.LargestMessage))
	var rows [][]string
	for _, v := range a.Assignment {
		rows = append(rows, []string{v.name, strconv.Itoa(v.value)})
	}
	if rows != nil {
		s.gap()
		s.table([]string{"VARIABLE", "VALUE"}, rows)
	}
}

// namedValues is a JSON object that keeps the file's order of variables.
type namedValues []namedValue

type namedValue struct {
	name  string
	value int
}

// MarshalJSON implements json.Marshaler.
func (values namedValues) MarshalJSON() ([]byte, error) {
	object := []byte{'{'}
	for i, v := range values {
		name, err := json.Marshal(v.name)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			object = append(object, ',')
		}
		object = fmt.Appendf(object, "%s:%d", name, v.value)
	}
	return append(object, '}'), nil
}
