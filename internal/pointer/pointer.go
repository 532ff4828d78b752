// Package pointer builds JSON Pointers (RFC 6901) to the parts of a problem.
package pointer

import (
	"strconv"
	"strings"
)

// Pointer names a part of a document, as in "/queries/3/name".
type Pointer string

// Root is the whole document.
const Root Pointer = ""

var escaper = strings.NewReplacer("~", "~0", "/", "~1")

// Key returns the pointer to a member of the object at p.
func (p Pointer) Key(key string) Pointer { return p + "/" + Pointer(escaper.Replace(key)) }

// Item returns the pointer to item i of the list under key.
func (p Pointer) Item(key string, i int) Pointer { return p.Key(key) + "/" + Pointer(strconv.Itoa(i)) }
