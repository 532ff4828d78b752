package flink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

const (
	maxAnswerBytes = 64 << 20
	// parallelRequests is how many requests a JobManager gets at once.
	parallelRequests = 8
)

// Client reads a JobManager's REST API. It changes nothing.
type Client struct {
	base    *url.URL
	timeout time.Duration
	// job is the id that the address named, if it did.
	job string
}

var jobInAddress = regexp.MustCompile(`/jobs?/(?:[a-z]+/)?([0-9a-f]{32})(?:/.*)?$`)

// IsAddress reports whether an argument is a URL, not a file.
func IsAddress(argument string) bool { return strings.Contains(argument, "://") }

// NewClient takes the address of a JobManager, or of a job in its REST API or
// web page. timeout limits each request.
func NewClient(address string, timeout time.Duration) (*Client, error) {
	base, err := url.Parse(address)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" {
		return nil, inputf("the JobManager's address must look like http://host:8081")
	}
	if timeout <= 0 {
		return nil, inputf("the timeout must be above 0")
	}
	c := &Client{base: base, timeout: timeout}
	for _, part := range []*string{&base.Fragment, &base.Path} {
		if match := jobInAddress.FindStringSubmatch(*part); match != nil {
			c.job, *part = match[1], strings.TrimSuffix(*part, match[0])
		}
	}
	base.Fragment, base.RawQuery = "", ""
	return c, nil
}

func inputf(format string, args ...any) error {
	return &model.InputError{Cause: fmt.Sprintf(format, args...)}
}

// get decodes the answer at a path, each of whose elements stays one element.
func get[T any](ctx context.Context, c *Client, query url.Values, path ...string) (answer T, err error) {
	target := *c.base
	target.RawPath, target.Path = strings.TrimSuffix(target.EscapedPath(), "/"), strings.TrimSuffix(target.Path, "/")
	for _, element := range path {
		target.Path, target.RawPath = target.Path+"/"+element, target.RawPath+"/"+url.PathEscape(element)
	}
	target.RawQuery = query.Encode()
	body, err := c.fetch(ctx, target.String())
	if err == nil && json.Unmarshal(body, &answer) != nil {
		err = fmt.Errorf("the answer is not what Flink's REST API gives: %s", excerpt(string(body)))
	}
	if err != nil {
		return answer, fmt.Errorf("GET %s: %w", target.Redacted(), err)
	}
	return answer, nil
}

func (c *Client) fetch(ctx context.Context, address string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, fmt.Errorf("no answer within %v (--timeout)", c.timeout))
	defer cancel()
	plain := func(err error) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			return urlErr.Err
		}
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, plain(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, plain(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	switch {
	case err != nil:
		return nil, plain(err)
	case len(body) > maxAnswerBytes:
		return nil, fmt.Errorf("the answer is larger than the limit of %d MiB", maxAnswerBytes>>20)
	case response.StatusCode != http.StatusOK:
		var failure struct{ Errors []string }
		if json.Unmarshal(body, &failure) == nil && len(failure.Errors) > 0 {
			body = []byte(strings.Join(failure.Errors, " "))
		}
		return nil, fmt.Errorf("%s: %s", response.Status, excerpt(string(body)))
	}
	return body, nil
}

// excerpt quotes the start of a text, on one line.
func excerpt(text string) string {
	return fmt.Sprintf("%.200q", strings.Join(strings.Fields(text[:min(len(text), 1000)]), " "))
}

// each calls fetch for every item, several at a time, and keeps their order.
func each[T, R any](ctx context.Context, items []T, fetch func(context.Context, T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, item := range items {
		group.Go(func() (err error) {
			results[i], err = fetch(ctx, item)
			return err
		})
	}
	return results, group.Wait()
}

// jobEntry is an entry of /jobs/overview.
type jobEntry struct {
	ID    string `json:"jid"`
	Name  string `json:"name"`
	State string `json:"state"`
}

// jobs returns the graphs of the running jobs, by name; only those with the id
// or name wanted, if that is not empty.
func (c *Client) jobs(ctx context.Context, wanted string) ([]*job, error) {
	overview, err := get[struct{ Jobs *[]jobEntry }](ctx, c, nil, "jobs", "overview")
	if err != nil {
		return nil, err
	}
	if overview.Jobs == nil {
		return nil, fmt.Errorf("%s does not answer as a Flink JobManager: it lists no jobs", c.base.Redacted())
	}
	if wanted == "" {
		wanted = c.job
	}
	chosen, err := chooseJobs(*overview.Jobs, wanted)
	if err != nil {
		return nil, err
	}
	taken := namer{}
	for i := range chosen {
		chosen[i].Name = taken.unique(queryEscaper.Replace(chosen[i].Name))
	}
	return each(ctx, chosen, func(ctx context.Context, entry jobEntry) (*job, error) {
		details, err := c.details(ctx, entry.ID)
		if err != nil {
			return nil, err
		}
		return details.job(entry.Name)
	})
}

func chooseJobs(all []jobEntry, wanted string) ([]jobEntry, error) {
	var chosen, stopped []jobEntry
	var names []string
	for _, entry := range all {
		names = append(names, entry.Name)
		switch {
		case wanted != "" && wanted != entry.ID && wanted != entry.Name:
		case entry.State == running:
			chosen = append(chosen, entry)
		default:
			stopped = append(stopped, entry)
		}
	}
	switch {
	case len(chosen) > 0:
		slices.SortFunc(chosen, func(a, b jobEntry) int { return strings.Compare(a.Name+"\x00"+a.ID, b.Name+"\x00"+b.ID) })
		return chosen, nil
	case len(stopped) > 0:
		return nil, fmt.Errorf("no job is running: %q is %s", stopped[0].Name, stopped[0].State)
	case wanted != "":
		return nil, inputf("no job has the name or id %q%s", wanted, suggest.Hint(wanted, slices.Values(names)))
	}
	return nil, errors.New("no job is running")
}

func (c *Client) details(ctx context.Context, id string) (*jobDetails, error) {
	details, err := get[jobDetails](ctx, c, nil, "jobs", id)
	return &details, err
}

// subtasks returns those of each of the job's vertices, by index.
func (c *Client) subtasks(ctx context.Context, j *job) ([][]subtask, error) {
	return each(ctx, j.vertices, func(ctx context.Context, v *vertex) ([]subtask, error) {
		answer, err := get[struct{ Subtasks []subtask }](ctx, c, nil, "jobs", j.id, "vertices", v.id)
		if err == nil && len(answer.Subtasks) != v.parallelism {
			err = fmt.Errorf("%q has %d subtasks, not %d: the job is rescaling; try again", v.name, len(answer.Subtasks), v.parallelism)
		}
		slices.SortFunc(answer.Subtasks, func(a, b subtask) int { return a.Index - b.Index })
		return answer.Subtasks, err
	})
}

func (c *Client) taskManagers(ctx context.Context) ([]taskManager, error) {
	answer, err := get[struct{ TaskManagers []taskManager }](ctx, c, nil, "taskmanagers")
	return answer.TaskManagers, err
}

// The warnings about what pins do.
const (
	warnAdaptive = "this cluster uses the adaptive scheduler, which ignores pins without a word; set jobmanager.scheduler: default, and no scheduler-mode"
	warnFailover = "pins are hard: while a zone has no TaskManager with room, the job says RUNNING and every vertex waits. " +
		"Keep a spare TaskManager in each zone, and a build without pins to fall back on"
)

// schedulerWarnings reads the JobManager's settings, which a proxy may withhold.
func (c *Client) schedulerWarnings(ctx context.Context) []string {
	settings, err := get[[]struct{ Key, Value string }](ctx, c, nil, "jobmanager", "config")
	if err != nil {
		return []string{fmt.Sprintf("cannot tell whether the scheduler is the adaptive one, which ignores pins: %v", err)}
	}
	for _, s := range settings {
		if s.Key == "jobmanager.scheduler" && strings.EqualFold(s.Value, "adaptive") || s.Key == "scheduler-mode" && strings.EqualFold(s.Value, "reactive") {
			return []string{warnAdaptive}
		}
	}
	return nil
}
