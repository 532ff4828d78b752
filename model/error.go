package model

import "fmt"

// Position is a place in an input file. Line is 0 if it is not known.
type Position struct {
	File string `json:"file,omitzero"`
	Line int    `json:"line,omitzero"`
}

// String returns "file:line", or as much of that as is known.
func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Source finds the parts of a problem in the files that it was read from.
type Source interface {
	// Locate takes a JSON Pointer into the merged problem, such as
	// "/queries/3/operators/0/pin". If the files lack that part, it returns the
	// position of the nearest one that encloses it.
	Locate(pointer string) Position
}

// Locate returns the position of a part of the problem, given as for
// Source.Locate, or the zero Position if the problem has no Source.
func (p *Problem) Locate(pointer string) Position {
	if p.Source == nil {
		return Position{}
	}
	return p.Source.Locate(pointer)
}

// InputError is a fault in what the user gave: a problem, a plan or an option.
type InputError struct {
	Position Position
	Cause    string
}

// Error returns "file:line: cause", or as much of that as is known.
func (e *InputError) Error() string {
	if at := e.Position.String(); at != "" {
		return at + ": " + e.Cause
	}
	return e.Cause
}
