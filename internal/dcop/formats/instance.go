// Package formats reads the WCSP and XCSP files of other solvers, and writes WCSP.
package formats

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/format/text"
)

// maxValues limits the sum of a file's domain sizes, which a few bytes can make huge.
const maxValues = 1 << 24

// Instance is a problem with what its file calls its parts.
type Instance struct {
	Problem *dcop.Problem
	// Maximize says that the file has utilities, of which Problem has the negatives.
	Maximize bool

	names    []string // by variable; nil if they are numbered
	values   [][]int  // by variable; nil if they are numbered
	decimals int      // a cost of 1 in the file is 10^decimals units
}

// pyDCOPKey finds a top-level key that every pyDCOP file has, and no WCSP file can.
var pyDCOPKey = regexp.MustCompile(`(?im)^["']?(domains|variables)["']?[ \t]*:`)

// Read reads XCSP if the file starts like XML, and otherwise WCSP. Its errors
// are *model.InputError.
func Read(file text.File) (*Instance, error) {
	read := readWCSP
	if bytes.HasPrefix(bytes.TrimSpace(file.Data), []byte("<")) {
		read = readXCSP
	}
	in, err := read(file)
	if err != nil && pyDCOPKey.Match(file.Data) {
		return nil, file.Errorf(0, "this is pyDCOP's YAML, which berth does not read; it reads WCSP and XCSP 2.1")
	} else if err != nil {
		return nil, err
	}
	if err := in.Problem.Validate(); err != nil {
		return nil, file.Errorf(0, "%v", err)
	}
	return in, nil
}

// Name returns a variable's name. In WCSP that is its number, from 0.
func (in *Instance) Name(id int) string {
	if in.names == nil {
		return strconv.Itoa(id)
	}
	return in.names[id]
}

// Value returns what the file calls a variable's value.
func (in *Instance) Value(id, value int) int {
	if in.values == nil {
		return value
	}
	return in.values[id][value]
}

// Amount writes a finite cost exactly, in the file's units and with its sign.
func (in *Instance) Amount(c dcop.Cost) string {
	sign := ""
	if c != 0 && (c < 0) != in.Maximize {
		sign = "-"
	}
	digits := fmt.Sprintf("%0*d", in.decimals+1, max(c, -c))
	point := len(digits) - in.decimals
	return sign + strings.TrimSuffix(digits[:point]+"."+strings.TrimRight(digits[point:], "0"), ".")
}
