package flink

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-placement/berth/model"
)

func TestVerify(t *testing.T) {
	plan := func(source, filter, join string) *model.Plan {
		plan := &model.Plan{Placement: map[string]string{"j/Source: in ~endpoint a": "~endpoint a"}}
		for vertex, nodes := range map[string]string{"Source: in": source, "filter": filter, "join -> out: Writer": join} {
			for i, node := range strings.Fields(nodes) {
				plan.Placement[fmt.Sprint("j/", vertex, "#", i)] = node
			}
		}
		return plan
	}
	zoned := plan("a a", "a a", "b b")
	rechained := []mockVertex{{name: "Source: in -> filter", hosts: "aa"}, {name: "join", inputs: "0", hosts: "bb"}, {name: "out: Writer", inputs: "1", hosts: "bb"}}
	waiting := []mockVertex{rechained[0], {name: "join -> out: Writer", inputs: "0", hosts: ".."}}
	for _, c := range []struct {
		name    string
		job     *mockJob
		plan    *model.Plan
		options Options
		faults  string
	}{
		{"j", &mockJob{vertices: rechained}, zoned, Options{}, ""},
		{"renamed", &mockJob{vertices: rechained}, zoned, Options{Job: "renamed"}, ""},
		{"renamed", &mockJob{vertices: rechained}, zoned, Options{}, ": no running job"},
		{"j", &mockJob{vertices: rechained}, zoned, Options{Zones: []string{"host-b=c"}}, "join: in the wrong zone"},
		{"j", diamond(), zoned, Options{}, "filter: in the wrong zone"},
		{"j", &mockJob{vertices: rechained[:2]}, zoned, Options{}, "out: Writer: not in the job"},
		{"j", &mockJob{vertices: waiting}, plan("a a", "a a", "c c"), Options{}, `join: 2 of 2 subtasks do not run; no TaskManager is in zone "c"`},
		{"j", &mockJob{vertices: waiting, state: "RESTARTING"}, plan("a a", "a a", "c c"), Options{}, `: the job is RESTARTING; no TaskManager is in zone "c"`},
		{"j", diamond(), plan("tm-a tm-a", "tm-b tm-a", "tm-b tm-b"), Options{}, ""},
		{"j", diamond(), plan("tm-a tm-a", "tm-a tm-b", "tm-b tm-b"), Options{Zones: []string{"*=z"}}, "filter: 2 of 2 subtasks are on the wrong TaskManager"},
		{"j", diamond(), plan("tm-a tm-a", "tm-b tm-a tm-a", "tm-b tm-b"), Options{}, "filter: has 2 subtasks, not 3"},
	} {
		client := (&mockFlink{jobs: map[string]*mockJob{c.name: c.job}}).start(t)
		verdict, faults := must(Verify(t.Context(), client, nil, c.plan, c.options)), ""
		for _, f := range verdict.Operators {
			if f.Fault != "" {
				faults += f.Operator + ": " + f.Fault + "\n"
			}
		}
		if verdict.Verified != (c.faults == "") || !strings.HasPrefix(faults, c.faults) {
			t.Errorf("verified is %v with the faults %q, want %q", verdict.Verified, faults, c.faults)
		}
	}
}
