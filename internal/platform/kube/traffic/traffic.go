// Package traffic reads how much the workloads of a cluster send to each other, from
// Prometheus or from a table. It knows them only by name.
package traffic

import (
	"strings"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/format/topology"
	"github.com/berth-placement/berth/model"
)

// Flow is the traffic between a client and a server, each named as NAME or NAMESPACE/NAME.
// Flows with the same ends and the same Reporter add up.
type Flow struct {
	From, To string
	// Rate is in GB a month.
	Rate  float64
	Names Naming
	// Reporter tells who counted, where both ends may count the same bytes.
	Reporter string
	// Reply says that the bytes went from the server to the client.
	Reply bool
	// Undirected says that From is only known to be the sender, not the client.
	Undirected bool
	// Position is the flow's row in a table.
	Position model.Position
}

// Naming says what the names of a flow's ends are.
type Naming uint8

// The namings.
const (
	Workloads Naming = iota
	Pods             // which may since have been replaced
	Owners           // whatever Kubernetes has as the pods' owner, or a Service
)

// ReadTable reads a table with the columns from, to and rate.
func ReadTable(file text.File) ([]Flow, error) {
	rows, err := topology.ReadRates(file)
	flows := make([]Flow, len(rows))
	for i, row := range rows { // Kubernetes' names have no capitals
		flows[i] = Flow{From: strings.ToLower(row.From), To: strings.ToLower(row.To), Rate: row.GB, Position: model.Position{File: file.Name, Line: row.Line}}
	}
	return flows, err
}
