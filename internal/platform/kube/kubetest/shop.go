package kubetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-placement/berth/internal/platform/kube/traffic"
	"github.com/berth-placement/berth/internal/testenv"
)

// shopCalls is who calls whom in Online Boutique, with invented bytes a second in each direction.
var shopCalls = []struct {
	client, server    string
	request, response float64
}{
	{"loadgenerator", "frontend", 2e4, 9e5},
	{"frontend", "productcatalogservice", 5e4, 6e5},
	{"frontend", "currencyservice", 9e4, 8e4},
	{"frontend", "cartservice", 3e4, 5e4},
	{"frontend", "recommendationservice", 2e4, 3e4},
	{"frontend", "adservice", 1e4, 2e4},
	{"frontend", "shippingservice", 6e3, 3e3},
	{"frontend", "checkoutservice", 4e3, 5e3},
	{"recommendationservice", "productcatalogservice", 1e4, 3e5},
	{"cartservice", "redis-cart", 6e4, 7e4},
	{"checkoutservice", "cartservice", 2e3, 2e3},
	{"checkoutservice", "productcatalogservice", 2e3, 8e3},
	{"checkoutservice", "currencyservice", 2e3, 2e3},
	{"checkoutservice", "shippingservice", 2e3, 1e3},
	{"checkoutservice", "paymentservice", 1e3, 1e3},
	{"checkoutservice", "emailservice", 4e3, 1e2},
}

// Shop is Online Boutique on six nodes of eight cores in three zones, and a Prometheus that
// scrapes a stand-in for the exporters of every preset.
type Shop struct {
	*Namespace
	// Prometheus is the server's URL.
	Prometheus string

	replicas int
	stops    []func()
}

// OpenShop applies the manifests with so many replicas of each Deployment, and returns once they
// are ready and measured. The cluster must have no other nodes, and its controllers must be
// running. The caller must call Close, unless the Shop is nil.
func (c *Cluster) OpenShop(ctx context.Context, name, manifests string, replicas int) (*Shop, error) {
	n, err := c.NewNamespace(ctx, name)
	if err != nil {
		return nil, err
	}
	s := &Shop{Namespace: n, replicas: replicas}
	for _, node := range []string{"a1", "a2", "b1", "b2", "c1", "c2"} {
		err = errors.Join(err, n.addNode(ctx, node, node[:1], nodeCores))
	}
	for _, args := range [][]string{{"create", "--validate=false", "-f", manifests}, {"scale", "deployments", "--all", "--replicas", strconv.Itoa(replicas)}} {
		if err == nil {
			_, err = c.Kubectl(ctx, append(args, "--namespace", name)...)
		}
	}
	if err == nil {
		err = s.AwaitRollouts(ctx)
	}
	if err == nil {
		err = s.startPrometheus(ctx)
	}
	return s, err
}

// Close ends the servers, and deletes the workloads and the nodes.
func (s *Shop) Close(ctx context.Context) error {
	for _, stop := range s.stops {
		stop()
	}
	return s.Namespace.Close(ctx)
}

// AwaitRollouts waits until every Deployment has only ready pods of its present template.
func (s *Shop) AwaitRollouts(ctx context.Context) error {
	return Await(ctx, func() error {
		list, err := s.api.AppsV1().Deployments(s.Name).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, d := range list.Items {
			if n := int32(s.replicas); d.Status.ObservedGeneration < d.Generation || d.Status.Replicas != n || d.Status.UpdatedReplicas != n {
				return fmt.Errorf("deployment %s has not rolled out: %+v", d.Name, d.Status)
			}
		}
		if pods := s.Pods(); len(pods) != s.replicas*len(list.Items) || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !ready(pod) }) {
			return errors.New("the pods are not all ready")
		}
		return nil
	})
}

// eachPair calls visit for each pair of pods that talk, with their bytes a second. A Service
// spreads each client's calls evenly.
func (s *Shop) eachPair(visit func(client, server *corev1.Pod, request, response float64)) {
	byApp := map[string][]*corev1.Pod{}
	for _, pod := range s.Pods() {
		byApp[pod.Labels["app"]] = append(byApp[pod.Labels["app"]], pod)
	}
	for _, call := range shopCalls {
		pairs := float64(len(byApp[call.client]) * len(byApp[call.server]))
		for _, client := range byApp[call.client] {
			for _, server := range byApp[call.server] {
				visit(client, server, call.request/pairs, call.response/pairs)
			}
		}
	}
}

// CrossZoneGB returns what crosses zones in a month as the pods lie now, counted without any of berth's code.
func (s *Shop) CrossZoneGB() (gb float64) {
	s.eachPair(func(client, server *corev1.Pod, request, response float64) {
		if s.zoneOf(client) != s.zoneOf(server) {
			gb += (request + response) * 730 * 3600 / 1e9
		}
	})
	return gb
}

// export writes the counters that each source would have after some seconds. Istio, Beyla
// and Caretta count at both ends, and Linkerd's proxies also count what comes in.
func (s *Shop) export(w io.Writer, now time.Time, seconds float64) {
	counters := map[string]float64{}
	s.eachPair(func(client, server *corev1.Pod, request, response float64) {
		from, to := client.Labels["app"], server.Labels["app"]
		add := func(rate float64, format string, args ...any) {
			counters[strings.ReplaceAll(fmt.Sprintf(format, args...), "NS", strconv.Quote(s.Name))] += rate * seconds
		}
		sent, returned := "istio_request_bytes_sum", "istio_response_bytes_sum"
		if to == "redis-cart" {
			sent, returned = "istio_tcp_received_bytes_total", "istio_tcp_sent_bytes_total"
		}
		for i, end := range []*corev1.Pod{client, server} {
			const istio = `%s{reporter=%q,source_workload=%q,source_workload_namespace=NS,destination_workload=%q,destination_workload_namespace=NS}`
			add(request, istio, sent, []string{"source", "destination"}[i], from, to)
			add(response, istio, returned, []string{"source", "destination"}[i], from, to)
			add(request+response, `caretta_links_observed{role="%d",client_name=%q,client_namespace=NS,server_name=%q,server_namespace=NS}`, i+1, from, to)
			if end == client || server.Spec.NodeName != client.Spec.NodeName { // one node counts a packet once
				const beyla = `beyla_network_flow_bytes_total{instance=%q,k8s_src_owner_name=%q,k8s_src_namespace=NS,k8s_dst_owner_name=%q,k8s_dst_namespace=NS}`
				add(request, beyla, end.Spec.NodeName, from, to)
				add(response, beyla, end.Spec.NodeName, to, from)
			}
		}
		const linkerd = `tcp_%s_bytes_total{direction="outbound",peer="dst",namespace=NS,pod=%q,dst_namespace=NS,dst_pod=%q}`
		add(request, linkerd, "write", client.Name, server.Name)
		add(response, linkerd, "read", client.Name, server.Name)
		add(request, `tcp_read_bytes_total{direction="inbound",peer="src",namespace=NS,pod=%q}`, server.Name)
	})
	for series, value := range counters {
		fmt.Fprintln(w, series, value, now.UnixMilli())
	}
}

func (s *Shop) startPrometheus(ctx context.Context) error {
	start := time.Now()
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		now := time.Now()
		s.export(w, now, now.Sub(start).Seconds())
	}))
	s.stops = append(s.stops, exporter.Close)
	ports, err := testenv.FreePorts(1)
	if err != nil {
		return err
	}
	config, address := s.path(s.Name+".yml"), fmt.Sprintf("%s:%d", loopback, ports[0])
	if err := errors.Join(
		os.WriteFile(config, fmt.Appendf(nil, "scrape_configs: [{job_name: shop, scrape_interval: 1s, honor_labels: true, static_configs: [{targets: [%q]}]}]",
			exporter.Listener.Addr()), 0o600),
		s.spawn("prometheus", "--config.file="+config, "--storage.tsdb.path="+s.path(s.Name), "--web.listen-address="+address),
	); err != nil {
		return err
	}
	server := s.processes[len(s.processes)-1]
	s.stops = append(s.stops, func() { kill(server) })
	s.Prometheus = "http://" + address
	return Await(ctx, func() error {
		const threeScrapes = `label_replace(count_over_time(up[1h]) * up >= 3, "from", "up", "", "")`
		_, _, err := traffic.Prometheus{URL: s.Prometheus, Query: threeScrapes, Timeout: time.Minute}.Measure(ctx)
		return err
	})
}
