package instance

import "github.com/berth-placement/berth/model"

// Prepare validates the options, and compiles a problem as a re-placement of the old
// plan that they give, if any.
func Prepare(p *model.Problem, options model.Options) (*Instance, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	in, err := Compile(p)
	if err != nil {
		return nil, err
	}
	return in.Replacing(options.From, options.MaxMoves), nil
}
