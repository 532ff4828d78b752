package flink

import (
	"encoding/json"
	"html"
	"math"
	"regexp"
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
	if n.Description == "" {
		return n.Type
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
	ID    string     `json:"jid"`
	Name  string     `json:"name"`
	Nodes []planNode `json:"nodes"`
}

const running = "RUNNING"

// jobDetails is the answer to /jobs/ID. Times are in ms.
type jobDetails struct {
	ID       string          `json:"jid"`
	Name     string          `json:"name"`
	State    string          `json:"state"`
	Now      float64         `json:"now"`
	Vertices []vertexSummary `json:"vertices"`
	Plan     *jobPlan        `json:"plan"`
}

// job returns the graph, with the vertices' own names and parallelism.
func (d *jobDetails) job(name string) (*job, error) {
	names, parallelism := map[string]string{}, map[string]int{}
	for _, v := range d.Vertices {
		names[v.ID], parallelism[v.ID] = v.Name, v.Parallelism
	}
	var nodes []planNode
	if d.Plan != nil {
		for _, node := range d.Plan.Nodes {
			if p := parallelism[string(node.ID)]; p > 0 {
				node.Parallelism = p
			}
			nodes = append(nodes, node)
		}
	}
	return newJob(d.ID, name, nodes, names)
}

type vertexSummary struct {
	ID          string   `json:"id"`
	Name        string   `json:"name"`
	Parallelism int      `json:"parallelism"`
	Status      string   `json:"status"`
	Start       int64    `json:"start-time"`
	Duration    float64  `json:"duration"`
	Metrics     counters `json:"metrics"`
}

// counters are sums over a vertex's subtasks since they started: bytes, and ms.
type counters struct {
	Read          float64 `json:"read-bytes"`
	Written       float64 `json:"write-bytes"`
	Busy          gauge   `json:"accumulated-busy-time"`
	Idle          float64 `json:"accumulated-idle-time"`
	BackPressured float64 `json:"accumulated-backpressured-time"`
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

// clock returns the ms for which the average subtask had run when its counters
// were read, or 0 if that is not known. The JobManager serves counters from a
// cache, so the time of its answer does not tell their age.
func (v vertexSummary) clock() float64 {
	if !v.Metrics.Busy.known {
		return 0
	}
	return (v.Metrics.Busy.value + v.Metrics.Idle + v.Metrics.BackPressured) / float64(max(v.Parallelism, 1))
}

// subtask is an entry of /jobs/ID/vertices/ID.
type subtask struct {
	Index       int    `json:"subtask"`
	Status      string `json:"status"`
	TaskManager string `json:"taskmanager-id"`
}

// taskManager is an entry of /taskmanagers; /taskmanagers/ID adds Allocated.
type taskManager struct {
	ID        string    `json:"id"`
	Path      string    `json:"path"`
	Slots     int       `json:"slotsNumber"`
	Total     resources `json:"totalResource"`
	Allocated []struct {
		Job      string    `json:"jobId"`
		Resource resources `json:"resource"`
	} `json:"allocatedSlots"`
}

// resources are in cores and MiB.
type resources struct {
	CPU      float64            `json:"cpuCores"`
	Heap     int                `json:"taskHeapMemory"`
	OffHeap  int                `json:"taskOffHeapMemory"`
	Managed  int                `json:"managedMemory"`
	External map[string]float64 `json:"extendedResources"`
}
