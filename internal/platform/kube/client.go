package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/pager"

	"github.com/berth-placement/berth/model"
)

// Target says which cluster to use.
type Target struct {
	// Kubeconfig is a file. If empty, it is $KUBECONFIG or ~/.kube/config, and
	// failing those the pod's service account.
	Kubeconfig string
	// Context is the kubeconfig's current one if empty.
	Context string
}

// Config returns how to reach the target, and the namespace that it defaults to.
func (t Target) Config() (config *rest.Config, namespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = t.Kubeconfig, nil
	overrides := &clientcmd.ConfigOverrides{CurrentContext: t.Context}
	source := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	if t.Kubeconfig != "" { // a file that was named never gives way to the service account
		file, err := rules.Load()
		if err != nil {
			return nil, "", &model.InputError{Cause: "kubeconfig: " + err.Error()}
		}
		source = clientcmd.NewNonInteractiveClientConfig(*file, t.Context, overrides, rules)
	}
	if config, err = source.ClientConfig(); err == nil {
		namespace, _, err = source.Namespace()
	}
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, "", &model.InputError{Cause: "no cluster is configured; name one with --kubeconfig or $KUBECONFIG"}
	case err != nil:
		return nil, "", &model.InputError{Cause: "kubeconfig: " + err.Error()}
	}
	return config, namespace, nil
}

// Client speaks to the three API groups that berth uses. The full clientset
// would treble the size of the binary.
type Client struct {
	core, policy, coordination *rest.RESTClient
	host                       string
	timeout                    time.Duration
}

// NewClient returns a client each of whose requests, retries included, ends
// within timeout.
func NewClient(config *rest.Config, timeout time.Duration) (*Client, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), policyv1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	var failure error
	group := func(path string, version schema.GroupVersion) *rest.RESTClient {
		c := rest.CopyConfig(config)
		c.APIPath, c.GroupVersion, c.UserAgent = path, &version, "berth"
		c.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
		c.QPS = -1 // requests go one at a time, and the server's flow control paces them
		client, err := rest.RESTClientFor(c)
		if err != nil {
			failure = &model.InputError{Cause: "kubeconfig: " + err.Error()}
		}
		return client
	}
	c := &Client{
		core:         group("/api", corev1.SchemeGroupVersion),
		policy:       group("/apis", policyv1.SchemeGroupVersion),
		coordination: group("/apis", coordinationv1.SchemeGroupVersion),
		host:         config.Host,
		timeout:      timeout,
	}
	return c, failure
}

// do sends a request, and decodes the answer into result unless that is nil.
// what names the request in errors.
func (c *Client) do(ctx context.Context, what string, request *rest.Request, result runtime.Object) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	answer := request.Do(ctx)
	err := answer.Error()
	if err == nil && result != nil {
		err = answer.Into(result)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("%s at %s: no result within %v: %w", what, c.host, c.timeout, err)
	}
	return fmt.Errorf("%s at %s: %w", what, c.host, err)
}

// collection is all objects of one resource, in every namespace.
type collection struct {
	client   *Client
	group    *rest.RESTClient
	resource string
	selector string // of fields
	newList  func() runtime.Object
}

func (c *Client) nodes() collection {
	return collection{c, c.core, "nodes", "", func() runtime.Object { return &corev1.NodeList{} }}
}

func (c *Client) pods() collection {
	return collection{c, c.core, "pods", "status.phase!=Succeeded,status.phase!=Failed", func() runtime.Object { return &corev1.PodList{} }}
}

func (c *Client) volumes() collection {
	return collection{c, c.core, "persistentvolumes", "", func() runtime.Object { return &corev1.PersistentVolumeList{} }}
}

func (c *Client) budgets() collection {
	return collection{c, c.policy, "poddisruptionbudgets", "", func() runtime.Object { return &policyv1.PodDisruptionBudgetList{} }}
}

func (c collection) request(options metav1.ListOptions) *rest.Request {
	options.FieldSelector = c.selector
	return c.group.Get().Resource(c.resource).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

func (c collection) page(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	list := c.newList()
	if err := c.client.do(ctx, "listing "+c.resource, c.request(options), list); err != nil {
		return nil, err
	}
	return list, nil
}

// list fetches a collection in pages of 500.
func list[T runtime.Object](ctx context.Context, c collection) (objects []T, err error) {
	err = pager.New(c.page).EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		objects = append(objects, object.(T))
		return nil
	})
	return objects, err
}

// Snapshot lists the cluster's nodes and pods, and its volumes if a job uses any.
func (c *Client) Snapshot(ctx context.Context) (s *Snapshot, err error) {
	s = &Snapshot{}
	if s.Nodes, err = list[*corev1.Node](ctx, c.nodes()); err != nil {
		return nil, err
	}
	if s.Pods, err = list[*corev1.Pod](ctx, c.pods()); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(s.Pods, func(pod *corev1.Pod) bool { return jobName(pod) != "" && len(claims(pod)) > 0 }) {
		s.Volumes, err = list[*corev1.PersistentVolume](ctx, c.volumes())
	}
	return s, err
}
