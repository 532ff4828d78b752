package lower

import (
	"strconv"
	"strings"

	"github.com/berth-placement/berth/internal/pointer"
	"github.com/berth-placement/berth/model"
)

// listSource locates the items of rewritten lists at the items that they came from.
type listSource struct {
	model.Source
	origins map[pointer.Pointer][]int
}

func (s *listSource) Locate(at string) model.Position {
	steps := strings.Split(at, "/")
	for i, step := range steps {
		origins := s.origins[pointer.Pointer(strings.Join(steps[:i], "/"))]
		if item, err := strconv.Atoi(step); err == nil && item < len(origins) {
			steps[i] = strconv.Itoa(origins[item])
		}
	}
	return s.Source.Locate(strings.Join(steps, "/"))
}
