package flink

import (
	"cmp"
	"encoding/json"
	"html"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The documents of Flink's REST API, and of StreamGraph.getStreamingPlanAsJSON,
// as far as berth reads them.

// nodeID is a number in a StreamGraph, and hex digits in the REST dialect.
type nodeID string

func (id *nodeID) UnmarshalJSON(data []byte) error {
	var n int64
	if json.Unmarshal(data, &n) == nil {
		*id = nodeID(strconv.FormatInt(n, 10))
		return nil
	}
	return json.Unmarshal(data, (*string)(id))
}

type planInput struct {
	ID       nodeID `json:"id"`
	Strategy string `json:"ship_strategy"`
}

// planNode is a node of either dialect.
type planNode struct {
	ID          nodeID `json:"id"`
	Parallelism int    `json:"parallelism"`

	Type         string      `json:"type"` // StreamGraph: the operator's name
	Predecessors []planInput `json:"predecessors"`

	Description string      `json:"description"` // REST: the chain as a tree, in HTML
	Inputs      []planInput `json:"inputs"`

	summary vertexSummary // where the answer to /jobs/ID gives one
}

func (n planNode) inputs() []planInput {
	if n.Inputs != nil {
		return n.Inputs
	}
	return n.Predecessors
}

var (
	treeBranch = regexp.MustCompile(`^[ :]*[+:]- `)
	// SQL describes the operator Calc[17] as "[17]:Calc(...)", and the operator
	// "Source: bids[16]" as "[16]:TableSourceScan(table=[[catalog, db, bids]]...".
	sqlScan     = regexp.MustCompile(`^(\[\d+\]):TableSourceScan\(table=\[\[[^,]*, [^,]*, ([^,\]]*)`)
	sqlSink     = regexp.MustCompile(`^(\[\d+\]):Sink\(table=\[(?:[^.\]]*\.)*([^\]]*)`)
	sqlOperator = regexp.MustCompile(`^(\[\d+\]):(\w+)\(`)
)

// name returns the node's operators as Flink names a chain without forks.
func (n planNode) name() string {
	if n.summary.Name != "" || n.Description == "" {
		return cmp.Or(n.summary.Name, n.Type)
	}
	var names []string
	for line := range strings.SplitSeq(n.Description, "<br/>") {
		line = treeBranch.ReplaceAllString(html.UnescapeString(line), "")
		if match := sqlScan.FindStringSubmatch(line); match != nil {
			line = "Source: " + match[2] + match[1]
		} else if match := sqlSink.FindStringSubmatch(line); match != nil {
			line = "Sink: " + match[2] + match[1]
		} else if match := sqlOperator.FindStringSubmatch(line); match != nil {
			line = match[2] + match[1]
		}
		if line != "" {
			names = append(names, line)
		}
	}
	return strings.Join(names, " -> ")
}

type jobPlan struct {
	Name  string     `json:"name"`
	Type  string     `json:"type"` // STREAMING or BATCH
	Nodes []planNode `json:"nodes"`
}

// The states of a job or a subtask that berth tells apart.
const (
	running  = "RUNNING"
	finished = "FINISHED"
)

// isUp reports whether a subtask, or all of a vertex, does or has done its work.
func isUp(status string) bool { return status == running || status == finished }

// hasEnded reports whether a job in this state will never run again.
func hasEnded(state string) bool {
	return state == finished || state == "FAILED" || state == "CANCELED"
}

// jobDetails is the answer to /jobs/ID. Its vertices are in topological order.
type jobDetails struct {
	ID       string          `json:"jid"`
	Name     string          `json:"name"`
	State    string          `json:"state"`
	Vertices []vertexSummary `json:"vertices"`
	Plan     *jobPlan        `json:"plan"`
}

// job returns the graph, with the vertices' own names and parallelism. Namesakes are
// numbered in Flink's order of vertices, by which the agent tells them apart too.
func (d *jobDetails) job(name string) (*job, error) {
	var nodes []planNode
	if d.Plan != nil {
		nodes = slices.Clone(d.Plan.Nodes)
	}
	rank := map[nodeID]int{}
	for i, v := range d.Vertices {
		rank[nodeID(v.ID)] = i
	}
	for i := range nodes {
		if k, ok := rank[nodes[i].ID]; ok {
			nodes[i].summary = d.Vertices[k]
			nodes[i].Parallelism = cmp.Or(max(d.Vertices[k].Parallelism, 0), nodes[i].Parallelism)
		}
	}
	slices.SortStableFunc(nodes, func(a, b planNode) int { return rank[a.ID] - rank[b.ID] })
	return newJob(d.ID, name, nodes)
}

type vertexSummary struct {
	ID             string   `json:"id"`
	Name           string   `json:"name"`
	Group          string   `json:"slotSharingGroupId"`
	Parallelism    int      `json:"parallelism"`
	MaxParallelism int      `json:"maxParallelism"`
	Status         string   `json:"status"`
	Duration       float64  `json:"duration"` // ms
	Metrics        counters `json:"metrics"`
}

// counters have grown since a subtask started; a vertex has their sums. Times are in ms.
type counters struct {
	Read          float64 `json:"read-bytes"`
	Written       float64 `json:"write-bytes"`
	RecordsIn     float64 `json:"read-records"`
	RecordsOut    float64 `json:"write-records"`
	Busy          gauge   `json:"accumulated-busy-time"`
	Idle          float64 `json:"accumulated-idle-time"`
	BackPressured float64 `json:"accumulated-backpressured-time"`
}

// clock returns the ms for which a subtask had run when its counters were read, or 0
// if that is not known. The JobManager serves counters from a cache, so the time of
// its answer does not tell their age.
func (c counters) clock() float64 {
	if !c.Busy.known {
		return 0
	}
	return c.Busy.value + c.Idle + c.BackPressured
}

// gauge is a number that may be absent or the string "NaN".
type gauge struct {
	value float64
	known bool
}

func (g *gauge) UnmarshalJSON(data []byte) error {
	value, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64)
	if *g = (gauge{}); err == nil && !math.IsNaN(value) && !math.IsInf(value, 0) {
		*g = gauge{value, true}
	}
	return nil
}

// subtask is an entry of /jobs/ID/vertices/ID.
type subtask struct {
	Index       int      `json:"subtask"`
	Status      string   `json:"status"`
	TaskManager string   `json:"taskmanager-id"`
	Start       int64    `json:"start-time"`
	Metrics     counters `json:"metrics"`
	Durations   struct {
		Deploying    int64 `json:"DEPLOYING"`
		Initializing int64 `json:"INITIALIZING"`
	} `json:"status-duration"`
}

// taskManager is an entry of /taskmanagers; /taskmanagers/ID adds Allocated.
type taskManager struct {
	ID       string    `json:"id"`
	Path     string    `json:"path"`
	Slots    int       `json:"slotsNumber"`
	Total    resources `json:"totalResource"`
	Hardware struct {
		Cores float64 `json:"cpuCores"`
	} `json:"hardware"`
	Allocated []allocatedSlot `json:"allocatedSlots"`
}

type allocatedSlot struct {
	Job      string    `json:"jobId"`
	Resource resources `json:"resource"`
}

// resources are in cores and MiB.
type resources struct {
	CPU      float64            `json:"cpuCores"`
	Heap     int                `json:"taskHeapMemory"`
	OffHeap  int                `json:"taskOffHeapMemory"`
	Managed  int                `json:"managedMemory"`
	External map[string]float64 `json:"extendedResources"`
}
