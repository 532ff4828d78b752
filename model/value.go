package model

// Quantity is an amount. In a file it may carry a Kubernetes suffix, as in
// 500m or 8Gi.
type Quantity float64

// Millis is a latency in milliseconds. In a file it may be a duration, as in
// 1.5s.
type Millis float64

// OtherNodes is the key of Figure.ByNode that covers every node not named.
const OtherNodes = "*"

// Figure is an amount that may depend on the node. In a file it is a number or
// a map from node name to number.
type Figure struct {
	// Value holds on every node if ByNode is nil.
	Value Quantity
	// ByNode covers every node that the operator may use.
	ByNode map[string]Quantity
}

// On returns the figure on a node, and whether the figure covers that node.
func (f Figure) On(node string) (Quantity, bool) {
	if f.ByNode == nil {
		return f.Value, true
	}
	if value, ok := f.ByNode[node]; ok {
		return value, true
	}
	value, ok := f.ByNode[OtherNodes]
	return value, ok
}

// Values lists the accepted values of a label. In a file one value needs no
// list around it.
type Values []string

// Expression is source text in the expr language (https://expr-lang.org).
type Expression string

// Location is a node's name, or Dropped.
type Location string

// Dropped matches an operator that does not run. In a file it is null.
const Dropped Location = ""
