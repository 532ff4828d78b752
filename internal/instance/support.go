package instance

import (
	"fmt"

	"github.com/berth-placement/berth/model"
)

// Support is what a method, an encoder or a decomposition declares about features. It is
// a list of what is allowed, so a feature that is added later is refused until it is named.
type Support struct {
	// Exact features are modelled with the evaluator's costs and limits.
	Exact Features
	// Relaxed features are ignored or loosened, so that no plan looks dearer than it is. A
	// bound still holds, but nothing is proved about the method's own plan.
	Relaxed Features
}

// Models reports whether every feature of an instance is modelled exactly.
func (s Support) Models(in *Instance) bool { return !in.Features().Has(^s.Exact) }

// Admits reports whether every feature of an instance is modelled exactly or relaxed.
func (s Support) Admits(in *Instance) bool { return !in.Features().Has(^(s.Exact | s.Relaxed)) }

// Refuse returns an error that names the features which are not admitted, or nil if there
// are none. who is the subject of its sentence, such as "solver dpop".
func (s Support) Refuse(who string, in *Instance) error {
	if s.Admits(in) {
		return nil
	}
	return &model.InputError{Cause: fmt.Sprintf("%s does not support: %v", who, in.Features()&^(s.Exact|s.Relaxed))}
}
