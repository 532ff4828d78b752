package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-placement/berth/internal/platform/kube"
	"github.com/berth-placement/berth/internal/platform/kube/kubetest"
	kubetraffic "github.com/berth-placement/berth/internal/platform/kube/traffic"
)

func (b *bench) kubeAudit(args ...string) (audit kube.Audit, used outcome, err error) {
	if used, err = b.berth(append([]string{"kube", "audit", "--json"}, args...)...); err == nil {
		err = json.Unmarshal(used.stdout, &audit)
	}
	return audit, used, err
}

func runKubeSaving(b *bench, s *section) error {
	s.textf("Online Boutique, with no annotation, on six nodes of eight cores in three zones: real etcd, kube-apiserver, kube-scheduler, " +
		"kube-controller-manager and Prometheus. A stand-in exporter gives invented rates in each preset's metrics. Three commands run: " +
		"`berth kube audit --best`, `berth export kube` and `kubectl apply --server-side`. The figures are GB a month between zones; " +
		"the actual ones are counted from where the scheduler bound the pods, with each Service spreading its calls evenly.")
	k, err := startKube(b, "saving")
	if err != nil {
		return err
	}
	defer k.cluster.Stop()
	if _, err := k.cluster.StartControllers(); err != nil {
		return err
	}
	var rows [][]string
	for _, single := range []bool{false, true} {
		for i, preset := range kubetraffic.Presets() {
			name := fmt.Sprint(preset, "-", single)
			if !b.wants(name) {
				continue
			}
			row, err := k.save(name, preset, 3+i, single)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			rows = append(rows, row)
		}
	}
	s.table("Preset | Replicas | One zone allowed | Before: audit | Before: actual | After: predicted | After: actual | Saved", rows)
	return nil
}

func (k kubeBench) save(name, preset string, replicas int, single bool) (row []string, err error) {
	shop, err := k.cluster.OpenShop(k.ctx, name, k.data("boutique", "kubernetes-manifests.yaml"), replicas)
	if shop != nil {
		defer func() { err = errors.Join(err, shop.Close(k.ctx)) }()
	}
	if err != nil {
		return nil, err
	}
	plan, patches, before := k.scratch("best.yaml"), k.scratch("patches.yaml"), shop.CrossZoneGB()
	audit, _, err := k.kubeAudit("--kubeconfig", k.cluster.Admin, "--prometheus", shop.Prometheus, "--preset", preset,
		"--price", "0.02", "--move-cost", "0.01", "--allow-single-zone="+strconv.FormatBool(single), "--best", plan)
	if err != nil {
		return nil, err
	}
	if _, err := k.berth("export", "kube", "--kubeconfig", k.cluster.Admin, "--plan", plan, "-o", patches); err != nil {
		return nil, err
	}
	if _, err := k.cluster.Kubectl(k.ctx, "apply", "--server-side", "--field-manager", "berth", "--force-conflicts", "-f", patches); err != nil {
		return nil, err
	}
	err = shop.AwaitRollouts(k.ctx)
	after := shop.CrossZoneGB()
	return []string{
		preset, strconv.Itoa(replicas), map[bool]string{false: "no", true: "yes"}[single],
		amount(audit.Now.CrossZoneGB), amount(before), amount(audit.Best.CrossZoneGB), amount(after), percent(1 - after/before),
	}, err
}

func runKubeScale(b *bench, s *section) error {
	s.textf("Generated clusters, read from JSON files and a table of traffic. Each node holds 20 pods, which request 78%% of its cores. " +
		"Deployments have 2 to 38 replicas, and one in five has a soft zone spread. Each calls three others: nine times in ten in " +
		"its own namespace of 25, and otherwise in a namespace that all share.")
	var rows [][]string
	for _, nodes := range []int{500, 5000} {
		if !b.wants(strconv.Itoa(nodes)) {
			continue
		}
		cluster, table := b.scratch("cluster.json"), b.scratch("traffic.csv")
		size, err := writeLargeCluster(cluster, table, nodes)
		if err != nil {
			return err
		}
		imported, err := b.berth("import", "kube", cluster, "--traffic", table, "-o", b.scratch("problem.json"))
		if err != nil {
			return err
		}
		audit, used, err := b.kubeAudit(cluster, "--traffic", table)
		if err != nil {
			return err
		}
		rows = append(rows, []string{
			amount(float64(nodes)), amount(float64(nodes * podsPerNode)), mebibytes(size), seconds(imported.wall), seconds(used.wall), mebibytes(used.peakBytes),
			percent(1 - audit.MultiZone.Cost/audit.Now.Cost), percent(1 - audit.SingleZone.Cost/audit.Now.Cost),
		})
	}
	s.table("Nodes | Pods | File | `import kube` | `kube audit` | Its memory | Saving | With one zone allowed", rows)
	return nil
}

const podsPerNode = 20

// writeLargeCluster returns the size of the cluster's file.
func writeLargeCluster(clusterPath, tablePath string, nodes int) (size int64, err error) {
	const namespaceSize, calls = 25, 3
	file, err := os.Create(clusterPath)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	out, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 0))
	separator, encoder := `{"kind": "List", "items": [`, json.NewEncoder(out)
	write := func(object metav1.Object) {
		_, _ = out.WriteString(separator) // out keeps its first error for Flush
		err = errors.Join(err, encoder.Encode(object))
		separator = ","
	}
	nodeName := func(i int) string { return fmt.Sprint("node-", i%nodes) }
	for i := range nodes {
		node := kubetest.Node(nodeName(i), fmt.Sprint("zone-", i%3), 16)
		node.Kind = "Node"
		write(node)
	}
	namespace := func(workload int) string { return fmt.Sprint("team-", workload/namespaceSize) }
	workloads := 0
	for pods := 0; pods < nodes*podsPerNode; workloads++ {
		for i := range min(2+random.IntN(37), nodes*podsPerNode-pods) {
			pod := kubetest.Replica(fmt.Sprint("service-", workloads), i, 625, nodeName(pods))
			pod.Kind, pod.Namespace = "Pod", namespace(workloads)
			addUsualBulk(pod)
			if workloads%5 == 0 {
				pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
					MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
				}}
			}
			write(pod)
			pods++
		}
	}
	_, _ = out.WriteString("]}")
	table := []byte("from,to,rate\n")
	for i := range workloads * calls {
		from, to := i/calls, random.IntN(namespaceSize)
		if random.IntN(10) > 0 {
			to = min(workloads-1, from-from%namespaceSize+to)
		}
		table = fmt.Appendf(table, "%s/service-%d,%s/service-%d,%.2f\n", namespace(from), from, namespace(to), to, 500*math.Exp(1.5*random.NormFloat64()))
	}
	err = errors.Join(err, out.Flush(), os.WriteFile(tablePath, table, 0o600))
	size, seekErr := file.Seek(0, io.SeekCurrent)
	return size, errors.Join(err, seekErr)
}

// addUsualBulk gives a pod the fields that make up most of a real one's size.
func addUsualBulk(pod *corev1.Pod) {
	container := &pod.Spec.Containers[0]
	for i := range 20 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_NUMBER_", i), Value: "service.namespace.svc.cluster.local:8080"})
	}
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations,
			corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300))})
	}
	pod.Status.Phase = corev1.PodRunning
	for _, kind := range []corev1.PodConditionType{corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Unix(1e9, 0)})
	}
	image := "registry.example.com/team/service@sha256:" + strings.Repeat("0123456789abcdef", 4)
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: container.Name, Ready: true, Image: image, ImageID: image}}
}
