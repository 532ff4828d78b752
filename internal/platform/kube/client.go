package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for kubeconfigs with auth-provider: oidc
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/pager"

	"github.com/berth-placement/berth/internal/format/text"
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

// Client speaks to the API groups that berth uses.
type Client struct {
	core, apps, policy, coordination *rest.RESTClient
	host                             string
	timeout                          time.Duration
}

// NewClient returns a client each of whose requests, retries included, ends
// within timeout.
func NewClient(config *rest.Config, timeout time.Duration) (*Client, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), policyv1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	var failure error
	group := func(path string, version schema.GroupVersion) *rest.RESTClient {
		c := rest.CopyConfig(config)
		c.APIPath, c.GroupVersion, c.UserAgent = path, &version, "berth"
		c.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
		if version == coordinationv1.SchemeGroupVersion { // the elector sets no limit of its own
			c.Timeout = timeout
		}
		c.QPS = -1 // requests go one at a time, and the server's flow control paces them
		client, err := rest.RESTClientFor(c)
		if err != nil {
			failure = &model.InputError{Cause: "kubeconfig: " + err.Error()}
		}
		return client
	}
	c := &Client{
		core:         group("/api", corev1.SchemeGroupVersion),
		apps:         group("/apis", appsv1.SchemeGroupVersion),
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

func (c *Client) services() collection {
	return collection{c, c.core, "services", "", func() runtime.Object { return &corev1.ServiceList{} }}
}

func (c *Client) deployments() collection {
	return collection{c, c.apps, "deployments", "", func() runtime.Object { return &appsv1.DeploymentList{} }}
}

func (c *Client) statefulSets() collection {
	return collection{c, c.apps, "statefulsets", "", func() runtime.Object { return &appsv1.StatefulSetList{} }}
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
func list[T interface {
	runtime.Object
	metav1.Object
}](ctx context.Context, c collection) (objects []T, err error) {
	err = pager.New(c.page).EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		object, ok := item.(T)
		if !ok {
			return fmt.Errorf("listing %s at %s: the result holds a %T", c.resource, c.client.host, item)
		}
		trim(object)
		objects = append(objects, object)
		return nil
	})
	return objects, err
}

// Snapshot lists what berth reads of a cluster. It does without owners and Services, and
// says so, if it may not list them.
func (c *Client) Snapshot(ctx context.Context) (s *Snapshot, err error) {
	s = &Snapshot{}
	if s.Nodes, err = list[*corev1.Node](ctx, c.nodes()); err != nil {
		return nil, err
	}
	if s.Pods, err = list[*corev1.Pod](ctx, c.pods()); err != nil {
		return nil, err
	}
	var failure error
	optional := func(without string) {
		if apierrors.IsForbidden(failure) || apierrors.IsNotFound(failure) {
			s.Warnings = append(s.Warnings, fmt.Sprintf("%s: %v", without, failure))
		} else if err == nil {
			err = failure
		}
	}
	s.Services, failure = list[*corev1.Service](ctx, c.services())
	optional("every Service is taken to spread its traffic evenly")
	if slices.ContainsFunc(s.Pods, func(p *corev1.Pod) bool { return len(claims(p)) > 0 }) {
		s.Volumes, failure = list[*corev1.PersistentVolume](ctx, c.volumes())
		optional("the zones of volumes are unknown")
	}
	const fromPods = "workloads are known by their pods alone"
	s.Deployments, failure = list[*appsv1.Deployment](ctx, c.deployments())
	optional(fromPods)
	s.StatefulSets, failure = list[*appsv1.StatefulSet](ctx, c.statefulSets())
	optional(fromPods)
	if slices.ContainsFunc(s.Pods, func(p *corev1.Pod) bool { return isTaskManager(p.Labels) }) {
		s.Flink, failure = c.listFlink(ctx)
		optional("TaskManagers are known by their pods alone")
	}
	return s, err
}

// listFlink lists a resource whose Go types berth does not link.
func (c *Client) listFlink(ctx context.Context) ([]*FlinkDeployment, error) {
	var raw runtime.Unknown
	if err := c.do(ctx, "listing flinkdeployments", c.core.Get().AbsPath("/apis", flinkAPI, "flinkdeployments"), &raw); err != nil {
		return nil, err
	}
	s, err := Read(text.File{Name: "flinkdeployments", Data: raw.Raw})
	return orZero(s).Flink, err
}

// liftGate removes berth's gate from a pod that has not changed, and returns the pod.
func (c *Client) liftGate(ctx context.Context, p *corev1.Pod, annotations map[string]string, affinity *corev1.NodeAffinity) (*corev1.Pod, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
		Spec struct {
			Gates    []corev1.PodSchedulingGate `json:"schedulingGates"`
			Affinity *corev1.Affinity           `json:"affinity,omitempty"`
		} `json:"spec"`
	}
	patch.Metadata.ResourceVersion = p.ResourceVersion
	// null clears what a pod that was copied from another has inherited.
	patch.Metadata.Annotations = map[string]*string{KeyNode: nil, KeyUnplanned: nil, keyNarrowed: nil}
	for key, value := range annotations {
		patch.Metadata.Annotations[key] = &value
	}
	patch.Spec.Gates = slices.DeleteFunc(slices.Clone(p.Spec.SchedulingGates), isGate)
	if affinity != nil {
		patch.Spec.Affinity = &corev1.Affinity{NodeAffinity: affinity}
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	lifted := &corev1.Pod{}
	request := c.core.Patch(types.MergePatchType).Namespace(p.Namespace).Resource("pods").Name(p.Name).Body(body)
	return lifted, c.do(ctx, fmt.Sprintf("lifting the gate of %s/%s", p.Namespace, p.Name), request, lifted)
}
