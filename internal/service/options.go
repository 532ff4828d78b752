package service

import (
	"errors"
	"maps"
	"net/url"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

// options are what a query string, or a request's "options", may hold. The tag
// "for" lists the tasks that take one.
type options struct {
	Solver       string           `json:"solver,omitzero" for:"place market explain report frontier" doc:"A solver's name, or several joined by commas."`
	Time         time.Duration    `json:"time,omitzero" for:"place market explain report frontier" doc:"Stop after this long, such as 10s. If absent, effort bounds the work."`
	Effort       int              `json:"effort,omitzero" for:"place market explain report frontier" doc:"Units of work, each about 1 ms of one core."`
	Seed         uint64           `json:"seed,omitzero" for:"place market explain report frontier" doc:"Seeds the random choices."`
	Threads      int              `json:"threads,omitzero" for:"place market explain report frontier" doc:"The most cores to use."`
	Gap          float64          `json:"gap,omitzero" for:"place explain report frontier" doc:"Stop once the plan is proved within this share of optimal."`
	MaxMoves     *int             `json:"max_moves,omitzero" for:"place check explain report frontier" doc:"How many replicas may leave their node in from."`
	MinSaving    *float64         `json:"min_saving,omitzero" for:"place explain report" doc:"The share of the cost that moves must save, where no operator has a move_cost; 0.01 if absent."`
	Scale        float64          `json:"scale,omitzero" for:"place market check explain report frontier" doc:"Multiply every rate and load first."`
	Headroom     float64          `json:"headroom,omitzero" for:"place check explain report frontier" doc:"Require that every rate and load can grow by this factor."`
	Goal         model.Goal       `json:"goal,omitzero" for:"place check explain report" doc:"What the plan is best at; cost if absent."`
	Relaxation   model.Relaxation `json:"relaxation,omitzero" for:"place explain report frontier" doc:"What the solver rounding rounds."`
	Schedule     model.Schedule   `json:"schedule,omitzero" for:"place explain report frontier" doc:"How long the solver anneal cools."`
	Variant      model.Variant    `json:"variant,omitzero" for:"place market explain report frontier" doc:"The form of DPOP."`
	Encoding     model.Encoding   `json:"encoding,omitzero" for:"place market explain report frontier" doc:"How DPOP sees capacity."`
	Cells        cells            `json:"cells,omitzero" for:"market" doc:"Clear the tenants in this many cells, which take turns; each gives every tenant its own."`
	Redistribute bool             `json:"redistribute,omitzero" for:"market" doc:"Pay each cell's surplus to the tenants of later cells."`
	Frontier     bool             `json:"frontier,omitzero" for:"report" doc:"Also find and draw the least cost at each headroom."`
	Operator     string           `json:"operator,omitzero" for:"explain" doc:"Say why this query/name is where it is."`
	Without      []string         `json:"without,omitzero" for:"explain" doc:"Say whether everything fits without these nodes or sites."`
}

// cells is a number, or "each".
type cells int

// optionFields holds the fields of options by their name in a request.
var optionFields = func() map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for field := range reflect.TypeFor[options]().Fields() {
		fields[jsonName(field)] = field
	}
	return fields
}()

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

func takesOption(t task, field reflect.StructField) bool {
	return slices.Contains(strings.Fields(field.Tag.Get("for")), string(t))
}

// parseOptions refuses what the task does not take, so that no slip goes unseen.
func parseOptions(t task, values url.Values, maxTime time.Duration) (o options, err error) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		field, known := optionFields[name]
		switch {
		case !known:
			return o, invalidf("unknown option %.60q%s", name, suggest.Hint(name, maps.Keys(optionFields)))
		case !takesOption(t, field):
			return o, invalidf("%s takes no option %q", t, name)
		case len(values[name]) > 1 && field.Type.Kind() != reflect.Slice:
			return o, invalidf("the option %q is given more than once", name)
		}
		for _, text := range values[name] {
			if err := setOption(reflect.ValueOf(&o).Elem().FieldByIndex(field.Index), text); err != nil {
				return o, invalidf("the option %q must be %v, not %.40q", name, err, text)
			}
		}
	}
	if o.Time > maxTime {
		return o, invalidf("a time of %v is over this server's limit of %v", o.Time, maxTime)
	}
	return o, nil
}

// setOption returns an error that says what the text should have been.
func setOption(field reflect.Value, text string) (err error) {
	want := "a whole number"
	switch target := field.Addr().Interface().(type) {
	case *time.Duration:
		want = "a duration such as 10s or 500ms"
		*target, err = time.ParseDuration(text)
	case *int:
		*target, err = strconv.Atoi(text)
	case **int:
		*target = new(int)
		**target, err = strconv.Atoi(text)
	case *uint64:
		want = "a whole number from 0"
		*target, err = strconv.ParseUint(text, 10, 64)
	case *float64:
		want = "a number"
		*target, err = strconv.ParseFloat(text, 64)
	case **float64:
		want, *target = "a number", new(float64)
		**target, err = strconv.ParseFloat(text, 64)
	case *cells:
		want = "a whole number, or each"
		*(*int)(target), err = model.ParseCells(text)
	case *bool:
		want = "true or false"
		*target, err = strconv.ParseBool(text)
	case *[]string:
		*target = append(*target, text)
	default:
		field.SetString(text)
	}
	if err != nil {
		return errors.New(want)
	}
	return nil
}

// within returns the library's options for a worker with that much memory. DPOP's
// messages get half of it, which leaves room for their inputs and for garbage.
func (o options) within(memory int64) model.Options {
	return model.Options{
		Solver: o.Solver, Time: o.Time, Effort: o.Effort, Seed: o.Seed, Gap: o.Gap, MaxMoves: o.MaxMoves,
		MinSaving: o.MinSaving, Scale: o.Scale, Headroom: o.Headroom, Goal: o.Goal,
		Threads:    min(o.Threads, runtime.GOMAXPROCS(0)),
		Relaxation: o.Relaxation, Schedule: o.Schedule, Variant: o.Variant, Encoding: o.Encoding,
		Memory: memory / 2,
		Market: model.MarketOptions{Cells: int(o.Cells), Redistribute: o.Redistribute},
	}
}
