package service

import (
	"bytes"
	"context"
	"reflect"
	"strings"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/report"
	"github.com/berth-placement/berth/model"
)

// task names a kind of work, after the command that does the same.
type task string

// tasks has a row for each route POST /v1/TASK.
var tasks = map[task]struct {
	summary   string
	run       func(context.Context, *request, model.Options) (*reply, error)
	answer    reflect.Type // nil for a page
	takesPlan bool
}{
	"place":    {"Find the cheapest placement within every limit", runPlace, reflect.TypeFor[model.Plan](), false},
	"market":   {"Place for the greatest welfare, with truthful payments", runMarket, reflect.TypeFor[model.Plan](), false},
	"check":    {"Validate a problem; with a plan, give its cost and violations", runCheck, reflect.TypeFor[model.Plan](), true},
	"explain":  {"Say why a plan is as it is, or why there is none", runExplain, reflect.TypeFor[berth.Explanation](), true},
	"frontier": {"List the least cost at each headroom", runFrontier, reflect.TypeFor[model.Frontier](), false},
	"report":   {"Draw a plan as a self-contained page", runReport, nil, true},
}

func runPlace(ctx context.Context, r *request, options model.Options) (*reply, error) {
	return planReply(berth.Place(ctx, r.Problem, options))
}

func runMarket(ctx context.Context, r *request, options model.Options) (*reply, error) {
	options.Progress = nil // its many solves have no one best cost
	return planReply(berth.Market(ctx, r.Problem, options))
}

func runCheck(ctx context.Context, r *request, options model.Options) (*reply, error) {
	return planReply(berth.Check(ctx, r.Problem, r.Plan, options))
}

func planReply(plan *model.Plan, err error) (*reply, error) {
	if err != nil || plan == nil {
		return &reply{}, err
	}
	var body bytes.Buffer
	err = format.WritePlan(&body, plan, format.JSON)
	return &reply{Type: jsonType, Body: body.Bytes()}, err
}

func runExplain(ctx context.Context, r *request, options model.Options) (*reply, error) {
	options.Progress = nil // as for a market
	answer, err := berth.Explain(ctx, r.Problem, berth.Question{Plan: r.Plan, Operator: r.Options.Operator, Without: r.Options.Without}, options)
	if err != nil {
		return nil, err
	}
	return jsonReply(answer), nil
}

func runFrontier(ctx context.Context, r *request, options model.Options) (*reply, error) {
	options.Progress = nil // as for a market
	frontier, err := berth.Frontier(ctx, r.Problem, options)
	if err != nil {
		return nil, err
	}
	return jsonReply(frontier), nil
}

func runReport(ctx context.Context, r *request, options model.Options) (_ *reply, err error) {
	page := report.Page{Problem: r.Problem, Plan: r.Plan, Options: options}
	if page.Plan == nil {
		if page.Plan, err = berth.Place(ctx, r.Problem, options); err != nil {
			return nil, err
		}
		if plan := page.Plan; !plan.Status.Usable() {
			return failf(unfinished, "there is no plan to draw (%s): %s", plan.Status, strings.Join(plan.Causes, "; ")), nil
		}
	}
	if r.Options.Frontier {
		if err := page.AddFrontier(ctx); err != nil {
			return nil, err
		}
	}
	var body bytes.Buffer
	err = report.Write(&body, page)
	return &reply{Type: htmlType, Body: body.Bytes()}, err
}
