package format

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-placement/berth/model"
)

// slips finds the mistakes that show only in how a problem is written, since the model
// does not keep a quantity's suffix or tell a missing rate from 0. One value serves all
// the files of a problem. Problem.Validate finds the other slips.
type slips struct {
	// For each resource, its first capacity in a binary unit and its first amount in thousandths.
	binary, milli map[string]writtenAmount
	// Of the query being read: the line of its first stream without a rate, and whether another has one.
	unratedLine int32
	rated       bool
}

func newSlips() *slips {
	return &slips{binary: map[string]writtenAmount{}, milli: map[string]writtenAmount{}}
}

type writtenAmount struct {
	text string
	at   model.Position
}

// amountFields are the maps from a resource to an amount of it, as opposed to a price.
var amountFields = []string{"capacity", "demand", "load", "load_per_rate", "max_load"}

// checkSuffix refuses an amount such as 512m, which is about half a byte, of a resource
// whose capacity is written in a binary unit. The decoder is at that amount's path.
func (d *decoder) checkSuffix(written string, amount model.Quantity) error {
	// Kubernetes itself writes 1.2Gi as 1288490188800m.
	isMilli := strings.HasSuffix(written, "m") && 0 < amount && amount < 1<<10
	if !isMilli && !strings.HasSuffix(written, "i") {
		return nil
	}
	i := slices.IndexFunc(d.path[:len(d.path)-1], func(s step) bool { return slices.Contains(amountFields, s.key) })
	if i < 0 || d.path[i-1].index < 0 || !isMilli && d.path[i].key != "capacity" {
		return nil
	}
	resource, firsts := d.path[i+1].key, d.slips.binary
	if isMilli {
		firsts = d.slips.milli
	}
	if _, seen := firsts[resource]; seen {
		return nil
	}
	firsts[resource] = writtenAmount{strings.Clone(written), model.Position{File: d.file.Name, Line: int(d.path[len(d.path)-1].line)}}
	milli, hasMilli := d.slips.milli[resource]
	binary, hasBinary := d.slips.binary[resource]
	if !hasMilli || !hasBinary {
		return nil
	}
	return &model.InputError{Position: milli.at, Cause: fmt.Sprintf("%.60s: the m of %.40s means thousandths, but the capacity at %s is %.40s; write %.40sMi for mebibytes",
		resource, milli.text, binary.at, binary.text, strings.TrimSuffix(milli.text, "m"))}
}

// noteStream records whether the stream just read has a rate, or a selectivity in its place.
func (d *decoder) noteStream(rated bool) {
	if rated {
		d.slips.rated = true
	} else if d.slips.unratedLine == 0 {
		d.slips.unratedLine = d.path[len(d.path)-1].line
	}
}

// checkRates refuses a stream without a rate in the query just read, unless that query's
// streams serve only to limit its latency.
func (d *decoder) checkRates(query *model.Query) error {
	line, rated := d.slips.unratedLine, d.slips.rated
	d.slips.unratedLine, d.slips.rated = 0, false
	if line == 0 || !rated && query.MaxLatency != nil {
		return nil
	}
	return d.file.Errorf(int(line), "this stream of query %.60q has no rate, so its traffic would be free; give it a rate (0 if it carries nothing)", query.Name)
}
