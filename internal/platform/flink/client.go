package flink

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/parallel"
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
	http    *http.Client
	timeout time.Duration
	// poll is the pause between two looks at something that is awaited.
	poll time.Duration
	// job is the id that the address named, if it did.
	job string
}

// Connection says how to reach a JobManager. The files are PEM, and may be empty.
type Connection struct {
	// Timeout limits each request.
	Timeout time.Duration
	// CA holds the certificates to trust, in place of the system's.
	CA string
	// Cert and Key identify the client. Cert may hold both.
	Cert, Key string
}

func (c Connection) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CA != "" {
		file, err := text.Open(os.Stdin, c.CA)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(file.Data) {
			return nil, file.Errorf(0, "the file holds no PEM certificate; 'keytool -exportcert -rfc' writes one from a truststore")
		}
	}
	if c.Cert != "" || c.Key != "" {
		pair, err := tls.LoadX509KeyPair(c.Cert, cmp.Or(c.Key, c.Cert))
		if err != nil {
			return nil, inputf("--cert and --key must be a PEM certificate and its key: %v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

var jobInAddress = regexp.MustCompile(`/jobs?/(?:[a-z]+/)?([0-9a-f]{32})(?:/.*)?$`)

// IsAddress reports whether an argument is a URL, not a file.
func IsAddress(argument string) bool { return strings.Contains(argument, "://") }

// NewClient takes the address of a JobManager, or of a job in its REST API or
// web page.
func NewClient(address string, connection Connection) (*Client, error) {
	base, err := url.Parse(address)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" {
		return nil, inputf("the JobManager's address must look like http://host:8081")
	}
	if connection.Timeout <= 0 {
		return nil, inputf("the timeout must be above 0")
	}
	if base.Scheme == "http" && connection.CA+connection.Cert+connection.Key != "" {
		return nil, inputf("--cacert, --cert and --key need an address that begins with https://")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = parallelRequests
	if transport.TLSClientConfig, err = connection.tlsConfig(); err != nil {
		return nil, err
	}
	c := &Client{base: base, http: &http.Client{Transport: transport}, timeout: connection.Timeout, poll: pollInterval}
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
	response, err := c.http.Do(request)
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
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	parallel.For(parallelRequests, len(items), func(_, i int) {
		var err error
		if results[i], err = fetch(ctx, items[i]); err != nil {
			fail(err)
		}
	})
	return results, context.Cause(ctx)
}
