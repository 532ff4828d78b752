package formats

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/berth-placement/berth/internal/dcop"
)

const (
	// maxTop is just below the largest cost that toulbar2 takes.
	maxTop = 5e17
	// maxTabulated limits the tuples of all relations that are not tables yet.
	maxTabulated = 1 << 26
)

// WCSP is a problem made ready for that format, which has only tables and no
// negative costs.
type WCSP struct {
	// Offset, added to a cost in the file, gives the problem's. It is 0 unless
	// the relations' least costs add up to less than 0.
	Offset dcop.Cost

	domains  []int
	tables   []*dcop.Table
	least    []dcop.Cost // taken from each table's costs
	constant dcop.Cost
	top      dcop.Cost
}

// NewWCSP prepares a valid problem. It fails if the costs or the tables are too large.
func NewWCSP(p *dcop.Problem) (*WCSP, error) {
	f := &WCSP{domains: p.Domains}
	tabulated := 0.0
	for _, r := range p.Relations {
		if _, ok := r.(*dcop.Table); !ok {
			tabulated += r.Scope().Cells()
		}
	}
	if tabulated > maxTabulated {
		return nil, fmt.Errorf("as tables, the limits would have %.3g tuples; at most %d are written", tabulated, maxTabulated)
	}
	var floor, spread dcop.Cost
	for _, r := range p.Relations {
		table, ok := r.(*dcop.Table)
		if !ok {
			table = dcop.Tabulate(r.Scope(), r.At)
		}
		least, most := dcop.Range(table)
		floor, spread = floor.Plus(least), spread.Plus(min(most-least, dcop.Limit))
		f.tables = append(f.tables, table)
		f.least = append(f.least, least)
	}
	f.Offset, f.constant = min(floor, 0), max(floor, 0)
	f.top = spread.Plus(f.constant).Plus(1)
	if p.Top != nil {
		f.top = max(min(f.top, min(*p.Top, dcop.Limit)-f.Offset), 0)
	}
	if f.top > maxTop {
		return nil, fmt.Errorf("%w: WCSP holds at most %.0e units", dcop.ErrOverflow, maxTop)
	}
	if f.top == 0 { // toulbar2 wants a positive bound
		f.top, f.constant = 1, 1
	}
	return f, nil
}

// Write writes the file. Its name gives the offset, as in berth_offset_-25.
func (f *WCSP) Write(to io.Writer) error {
	w := bufio.NewWriter(to)
	line := func(numbers []int, more ...dcop.Cost) {
		b := w.AvailableBuffer()
		for _, n := range numbers {
			b = append(strconv.AppendInt(b, int64(n), 10), ' ')
		}
		for _, n := range more {
			b = append(strconv.AppendInt(b, int64(n), 10), ' ')
		}
		_, _ = w.Write(append(b[:max(len(b)-1, 0)], '\n')) // Flush reports a fault
	}
	fmt.Fprintf(w, "berth_offset_%d ", f.Offset)
	line([]int{len(f.domains), slices.Max(append([]int{1}, f.domains...)), len(f.tables) + 1}, f.top)
	line(f.domains)
	line([]int{0}, min(f.constant, f.top), 0)
	for i, table := range f.tables {
		written := func(c dcop.Cost) dcop.Cost { return min(c.Plus(-f.least[i]), f.top) }
		otherwise, rows := commonest(table)
		head := []int{len(table.Scope())}
		for _, v := range table.Scope() {
			head = append(head, v.ID)
		}
		line(head, written(otherwise), dcop.Cost(rows))
		for tuple, cost := range table.Rows() {
			if cost != otherwise {
				line(tuple, written(cost))
			}
		}
	}
	return w.Flush()
}

// commonest returns a table's default cost, or else that of the majority of its
// tuples if there is one (Boyer and Moore's vote), and how many rows differ.
func commonest(table *dcop.Table) (otherwise dcop.Cost, rows int) {
	otherwise, sparse := table.Default()
	lead := 0
	for _, cost := range table.Rows() {
		switch {
		case sparse:
		case lead == 0 || cost == otherwise:
			otherwise, lead = cost, lead+1
		default:
			lead--
		}
	}
	for _, cost := range table.Rows() {
		if cost != otherwise {
			rows++
		}
	}
	return otherwise, rows
}
