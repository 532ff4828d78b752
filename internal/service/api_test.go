package service

import (
	"bufio"
	"errors"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/explain"
	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/model"
)

func TestPlaceGivesTheLibrarysPlanForEveryFormOfRequest(t *testing.T) {
	f, text := start(t, nil), largeProblem(t)
	problem, err := format.Parse("problem", []byte(text))
	must(t, err)
	want, err := berth.Place(t.Context(), problem, model.Options{Solver: "random", Seed: 5, Effort: 1})
	must(t, err)
	const query = "?solver=random&seed=5&effort=1"
	whole := `{"options": {"solver": "random", "seed": 5, "effort": 1}, "problem": ` + text + "}"
	conforms(t, []byte(whole), "paths", "/v1/place", "post", "requestBody", "content", jsonType, "schema")
	for _, c := range [][2]string{{query, text}, {query, object(map[string]string{"problem": text})}, {"", whole}, {"", "\ufeff" + whole}} {
		if got := decode[model.Plan](t, f.post("/v1/place"+c[0], c[1], 200)); !maps.Equal(got.Placement, want.Placement) || got.Cost != want.Cost {
			t.Errorf("%.40s: cost %v, want %v", c[1], got.Cost, want.Cost)
		}
	}
}

func TestCheckExplainAndReport(t *testing.T) {
	f := start(t, nil)
	f.post("/v1/check", small, 204)
	crowded := "placement: {q/x: a, q/y: a}"
	checked := decode[model.Plan](t, f.post("/v1/check", object(map[string]string{"problem": small, "plan": crowded}), 200))
	if checked.Status != model.Violated || checked.Violations[0].Subject != "a/cpu" {
		t.Errorf("check: %+v", checked)
	}
	replan := object(map[string]string{"problem": small, "from": crowded})
	if plan := decode[model.Plan](t, f.post("/v1/place", replan, 200)); len(plan.Moves) != 1 || plan.Cost != 7 {
		t.Errorf("from: %+v", plan)
	}
	if plan := decode[model.Plan](t, f.post("/v1/place?max_moves=0", replan, 200)); plan.Status.Usable() {
		t.Errorf("no moves: %+v", plan)
	}
	ask := func(query, body string) explain.Answer {
		return decode[explain.Answer](t, f.post("/v1/explain"+query, body, 200))
	}
	impossible := strings.Replace(small, "name: y,", "name: y, pin: a,", 1)
	if a := ask("", impossible); a.Conflict == nil || a.Conflict.Requirements[0].Line == 0 {
		t.Errorf("conflict: %+v", a)
	}
	if ask("", small).Costs == nil || len(ask("?operator=q/y", small).Replicas) != 1 || ask("?without=b", small).Loss.Fits {
		t.Error("an explanation lacks its part")
	}
	if page := f.post("/v1/report", small, 200); !strings.HasPrefix(page, "<!DOCTYPE html>") {
		t.Errorf("report: %.80s", page)
	}
	f.post("/v1/report", impossible, 422)
}

func TestLoadOptionsAndTheFrontier(t *testing.T) {
	f := start(t, nil)
	const loaded = `nodes: [{name: n, count: 4, capacity: {cpu: 4}, fixed_cost: 1}]
queries: [{name: q, operators: [{name: x, parallelism: 4, load: {cpu: 4}}]}]`
	for query, cost := range map[string]float64{"": 1, "scale=2": 2, "headroom=3": 4, "goal=throughput": 4, "goal=balance": 4} {
		if plan := decode[model.Plan](t, f.post("/v1/place?"+query, loaded, 200)); plan.Cost != cost {
			t.Errorf("%s: cost %v, want %v", query, plan.Cost, cost)
		}
	}
	replan := object(map[string]string{"problem": loaded, "from": "placement: {q/x#0: n-1, q/x#1: n-1, q/x#2: n-1, q/x#3: n-2}"})
	for query, moves := range map[string]int{"min_saving=0.6": 0, "min_saving=0.4": 1} {
		if plan := decode[model.Plan](t, f.post("/v1/place?"+query, replan, 200)); len(plan.Moves) != moves {
			t.Errorf("%s: %+v", query, plan.Moves)
		}
	}
	var points [][2]float64
	for _, point := range decode[model.Frontier](t, f.get(f.startJob("task=frontier", loaded)+"/result", 200)).Points {
		points = append(points, [2]float64{point.Headroom, point.Cost})
	}
	if !slices.Equal(points, [][2]float64{{1, 1}, {2, 2}, {4, 4}}) {
		t.Errorf("frontier: %v", points)
	}
	f.post("/v1/frontier", small, 400)
}

func TestMarketSettlesAndIsExplained(t *testing.T) {
	f := start(t, nil)
	const rivals = `nodes: [{name: a, capacity: {cpu: 1}}]
queries:
  - {name: high, value: 9, operators: [{name: x, demand: {cpu: 1}}]}
  - {name: low, value: 4, operators: [{name: x, demand: {cpu: 1}}]}`
	text := f.post("/v1/market", rivals, 200)
	if plan := decode[model.Plan](t, text); plan.Tenants["high"].Payment != 4 || !slices.Equal(plan.Rejected, []string{"low"}) {
		t.Errorf("market: %s", text)
	}
	if a := decode[explain.Answer](t, f.post("/v1/explain", object(map[string]string{"problem": rivals, "plan": text}), 200)); len(a.Rejections) != 1 {
		t.Errorf("explain: %+v", a)
	}
	changed := object(map[string]string{"problem": strings.Replace(rivals, "value: 9", "value: 7", 1), "plan": text})
	if a := decode[explain.Answer](t, f.post("/v1/explain", changed, 200)); a.Payments != nil || a.StalePayments != "the plan's welfare is 7, not 9 as it says" {
		t.Errorf("explain after a change: %+v", a)
	}
}

func TestFaultsNameTheirPlace(t *testing.T) {
	f := start(t, nil)
	typo := strings.Replace(small, "pin: a", "pin: c", 1)
	for _, c := range []struct {
		path, body, message, file string
		line                      int
	}{
		{"place", typo, `"c"`, "body", 7},
		{"place", object(map[string]string{"problem": typo}), `"c"`, "problem", 7},
		{"place", "{\"from\": null,\n\"problem\": {\n\"nodez\": []}}", "nodez", "body", 3},
		{"place", "{\"problem\": {},\n\"optoins\": {}}", "options", "body", 2},
		{"place", "{\"problem\": {},\n\n", "invalid JSON", "body", 3},
		{"place", `{"options": {}}`, "no problem", "body", 0},
		{"place", "", "empty", "body", 0},
		{"check", object(map[string]string{"problem": small, "plan": "placement:\n  q/z: a"}), "q/z", "plan", 2},
		{"place", object(map[string]string{"problem": small, "plan": "placement: {q/x: a}"}), `as "from"`, "body", 0},
		{"place?max-moves=1", small, "max_moves", "", 0},
		{"place?time=10", small, "such as 10s", "", 0},
		{"place?time=6m", small, "limit of 5m", "", 0},
		{"place?cells=2", small, "takes no option", "", 0},
		{"place?seed=1&seed=2", small, "more than once", "", 0},
		{"place?solver=serch", small, "search", "", 0},
		{"jobs?task=plaice", small, "place", "", 0},
	} {
		got := decode[failure](t, f.post("/v1/"+c.path, c.body, 400)).Error
		if got.Code != invalid || !strings.Contains(got.Message, c.message) || got.File != c.file || got.Line != c.line {
			t.Errorf("%s %.40q: got %+v, want %q at %s:%d", c.path, c.body, got, c.message, c.file, c.line)
		}
	}
	f.get("/v1/place", 405)
	f.get("/v2/place", 404)
	f.get("/v1/jobs/none", 404)
}

func TestAJobShowsProgressAndKeepsItsBestWhenCancelled(t *testing.T) {
	f := start(t, nil)
	path := f.startJob("task=place&"+endless, largeProblem(t))
	queued := f.startJob("task=place", small)
	if j := decode[job](t, f.post(queued+"/cancel", "", 200)); j.State != jobFailed && j.State != jobDone {
		t.Errorf("after its cancellation: %+v", j)
	}
	stream, err := http.DefaultClient.Do(f.request(http.MethodGet, path+"/events", nil))
	must(t, err)
	defer stream.Body.Close()
	var last job
	for lines := bufio.NewScanner(stream.Body); lines.Scan(); {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			conforms(t, []byte(data), "components", "schemas", "Job")
			if last = decode[job](t, data); last.Progress != nil && last.Progress.Cost != nil {
				f.post(path+"/cancel", "", 200)
			}
		}
	}
	plan := decode[model.Plan](t, f.get(path+"/result", 200))
	if last.State != jobDone || !last.Cancelled || !plan.Status.Usable() || plan.Cost != *last.Progress.Cost {
		t.Errorf("the last event is %+v, and the plan %s at %v", last, plan.Status, plan.Cost)
	}
}

func TestAFailedJobGivesTheFaultThatItsRouteWould(t *testing.T) {
	f := start(t, nil)
	path := f.startJob("task=check", "nodez: []")
	if got, want := f.get(path+"/result", 400), f.post("/v1/check", "nodez: []", 400); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if j := decode[job](t, f.get(path, 200)); j.State != jobFailed || j.Error.Line != 1 {
		t.Errorf("%+v", j)
	}
}

func TestTheDocumentsListEveryRoute(t *testing.T) {
	manual, err := os.ReadFile("../../docs/service.md")
	must(t, err)
	paths := decode[struct {
		Paths map[string]map[string]struct{}
	}](t, start(t, nil).get("/openapi.json", 200)).Paths
	for _, route := range (&server{Config: &Config{}, metrics: newMetricSet()}).routes() {
		if route.path == "/{$}" || route.path == "/openapi.json" {
			continue
		}
		if _, listed := paths[route.path][strings.ToLower(route.method)]; !listed || !strings.Contains(string(manual), route.method+" "+route.path+"`") {
			t.Errorf("%s is not documented", route.path)
		}
		delete(paths, route.path)
	}
	if len(paths) > 0 {
		t.Errorf("described, but not served: %v", slices.Collect(maps.Keys(paths)))
	}
	for name := range optionFields {
		if !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("the manual lacks the option %s", name)
		}
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(small)
	f.Add(object(map[string]string{"problem": small, "plan": "placement: {q/x: a}"}))
	f.Add(`{"problem": {"nodes": []}, "from": null, "options": {"without": ["a"], "time": "1s", "max_moves": 2}}`)
	f.Fuzz(func(t *testing.T, body string) {
		_, err := (&workRequest{Task: "explain", Body: []byte(body), MaxTime: time.Minute}).parse()
		if _, ok := errors.AsType[*model.InputError](err); err != nil && !ok {
			t.Errorf("not an input error: %v", err)
		}
	})
}
