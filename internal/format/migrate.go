package format

import (
	"bytes"
	"slices"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/model"
)

// A link with no cost beside priced ones is a slip in a file that a person typed. But berth
// has written such links, copied from a user's network, and what berth wrote must open as it
// did. Such a file is known by being, byte for byte, what berth writes for its content.

// noteFreeLinks records the links from first on, which came from a file, if berth wrote that.
func (m *merger) noteFreeLinks(file text.File, first int) {
	network := m.problem.Network
	if network == nil || network.Default != nil || m.problem.Version == 0 ||
		!slices.ContainsFunc(network.Links[first:], func(link model.Link) bool { return link.Cost == nil }) {
		return
	}
	alone := newMerger()
	if alone.decode(file) != nil {
		return
	}
	for _, syntax := range []Syntax{YAML, JSON} {
		var written bytes.Buffer
		if WriteProblem(&written, alone.problem, syntax) == nil && bytes.Equal(written.Bytes(), file.Data) {
			for link := first; link < len(network.Links); link++ {
				m.freeLinks = append(m.freeLinks, link)
			}
		}
	}
}

// finish returns the merged problem, in which the noted links that have no cost, and no
// default to take one from, cost 0.
func (m *merger) finish() *model.Problem {
	for _, i := range m.freeLinks {
		if network := m.problem.Network; network.Default == nil && network.Links[i].Cost == nil {
			network.Links[i].Cost = new(model.Quantity(0))
		}
	}
	return m.problem
}
