package solve

import (
	"context"
	"errors"
)

// UnlessEnded returns err, or nil if all that it says is that ctx has ended,
// which for a Method is not an error.
func UnlessEnded(ctx context.Context, err error) error {
	if errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}
