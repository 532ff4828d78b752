// Package kubetest runs a real Kubernetes control plane on loopback, for tests
// and benchmarks. It has no kubelet: nodes are plain objects, and pods are bound
// and may be marked ready, but never start.
package kubetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/berth-placement/berth/internal/platform/kube"
	"github.com/berth-placement/berth/internal/testenv"
)

// Programs lists what a Cluster needs on PATH.
var Programs = []string{"etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl", "prometheus"}

const loopback = "127.0.0.1"

// Cluster is a running control plane.
type Cluster struct {
	// Admin is a kubeconfig that may do anything. Berth is one for the service
	// account of deploy/rbac.yaml.
	Admin, Berth string

	dir, server string
	api         *kubernetes.Clientset
	processes   []*exec.Cmd
}

// Start runs etcd, kube-apiserver and kube-scheduler with their files in dir,
// and applies rbac.yaml from the folder deploy. The caller must call Stop.
func Start(ctx context.Context, dir, deploy string) (*Cluster, error) {
	c := &Cluster{dir: dir, Admin: filepath.Join(dir, "admin.yaml"), Berth: filepath.Join(dir, "berth.yaml")}
	for _, step := range []func() error{
		c.startServers,
		func() error { return c.connect(ctx) },
		func() error { return c.spawnClient("kube-scheduler") },
		func() error { return c.addAccount(ctx, deploy) },
	} {
		if err := step(); err != nil {
			c.Stop()
			return nil, err
		}
	}
	return c, nil
}

// Stop ends every server.
func (c *Cluster) Stop() {
	for _, cmd := range slices.Backward(c.processes) {
		kill(cmd)
	}
}

// kill ends a process, unless it has ended.
func kill(cmd *exec.Cmd) {
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
}

// StartControllers runs the controllers of Deployments and disruption budgets, until
// stop or Stop is called.
func (c *Cluster) StartControllers() (stop func(), err error) {
	if err := c.spawnClient("kube-controller-manager", "--controllers=deployment,replicaset,disruption"); err != nil {
		return nil, err
	}
	cmd := c.processes[len(c.processes)-1]
	return func() { kill(cmd) }, nil
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *Cluster) spawn(program string, args ...string) error {
	log, err := os.Create(c.path(program + ".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr, cmd.Env = log, log, []string{"HOME=" + c.dir}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.processes = append(c.processes, cmd)
	return nil
}

func (c *Cluster) spawnClient(program string, args ...string) error {
	return c.spawn(program, append(args, "--kubeconfig="+c.Admin, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=1000")...)
}

func (c *Cluster) startServers() error {
	ports, err := testenv.FreePorts(3)
	if err != nil {
		return err
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	address := func(scheme string, port int) string { return fmt.Sprintf("%s://%s:%d", scheme, loopback, port) }
	etcd, peer, token := address("http", ports[0]), address("http", ports[1]), rand.Text()
	c.server = address("https", ports[2])
	if err := errors.Join(
		os.WriteFile(c.path("accounts.key"), pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600),
		os.WriteFile(c.path("tokens.csv"), []byte(token+",admin,admin,system:masters\n"), 0o600),
		c.writeConfig(c.Admin, token, corev1.NamespaceDefault),
		c.spawn("etcd", "--data-dir="+c.path("etcd"), "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
			"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer),
	); err != nil {
		return err
	}
	return c.spawn("kube-apiserver", "--etcd-servers="+etcd, "--bind-address="+loopback, "--advertise-address="+loopback,
		"--secure-port="+strconv.Itoa(ports[2]), "--cert-dir="+c.dir, "--token-auth-file="+c.path("tokens.csv"), "--authorization-mode=RBAC",
		"--service-account-key-file="+c.path("accounts.key"), "--service-account-signing-key-file="+c.path("accounts.key"),
		"--service-account-issuer="+c.server, "--service-cluster-ip-range=10.0.0.0/24", "--endpoint-reconciler-type=none",
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
}

func (c *Cluster) writeConfig(path, token, namespace string) error {
	return clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{"local": {Server: c.server, CertificateAuthority: c.path("apiserver.crt")}},
		AuthInfos:      map[string]*api.AuthInfo{"local": {Token: token}},
		Contexts:       map[string]*api.Context{"local": {Cluster: "local", AuthInfo: "local", Namespace: namespace}},
		CurrentContext: "local",
	}, path)
}

// connect waits for the API server to write its certificate and become ready.
func (c *Cluster) connect(ctx context.Context) error {
	err := Await(ctx, func() error {
		config, _, err := kube.Target{Kubeconfig: c.Admin}.Config()
		if err != nil {
			return err
		}
		config.QPS = -1
		if c.api, err = kubernetes.NewForConfig(config); err != nil {
			return err
		}
		return c.api.CoreV1().RESTClient().Get().AbsPath("/readyz").Timeout(time.Minute).Do(ctx).Error()
	})
	if err != nil {
		log, _ := os.ReadFile(c.path("kube-apiserver.log"))
		return fmt.Errorf("kube-apiserver: %w\n%s", err, log[max(0, len(log)-2000):])
	}
	return nil
}

func (c *Cluster) addAccount(ctx context.Context, deploy string) error {
	if _, err := c.Kubectl(ctx, "create", "--validate=false", "-f", filepath.Join(deploy, "rbac.yaml")); err != nil {
		return err
	}
	token, err := c.Kubectl(ctx, "create", "token", "berth", "-n", "berth-system")
	if err != nil {
		return err
	}
	return c.writeConfig(c.Berth, strings.TrimSpace(token), "berth-system")
}

// patienceLimit is the longest wait for anything.
const patienceLimit = 2 * time.Minute

// Await calls check until it returns nil, and gives up with its last error after
// patienceLimit.
func Await(ctx context.Context, check func() error) error {
	limit := time.Now().Add(patienceLimit)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		if err := check(); err == nil || ctx.Err() != nil || time.Now().After(limit) {
			return err
		}
		time.Sleep(pause)
	}
}

// Kubectl runs kubectl as the administrator, and returns what it prints.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "kubectl", append([]string{"--kubeconfig=" + c.Admin, "--cache-dir=" + c.path("cache")}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return string(out), err
}

// Create adds nodes, or pods in the namespace default.
func Create[T *corev1.Node | *corev1.Pod](ctx context.Context, c *Cluster, objects ...T) error {
	for _, object := range objects {
		path := "nodes"
		if _, isPod := any(object).(*corev1.Pod); isPod {
			path = "namespaces/default/pods"
		}
		if err := c.api.CoreV1().RESTClient().Post().Suffix(path).Body(object).Do(ctx).Error(); err != nil {
			return err
		}
	}
	return nil
}

// Pods lists the pods of the namespace default that a field selector matches.
func (c *Cluster) Pods(ctx context.Context, fields string) ([]corev1.Pod, error) {
	list, err := c.api.CoreV1().Pods(corev1.NamespaceDefault).List(ctx, metav1.ListOptions{FieldSelector: fields})
	return list.Items, err
}

// AwaitBound waits until the scheduler has bound every pod or, if refusals is
// set, has refused the rest.
func (c *Cluster) AwaitBound(ctx context.Context, refusals bool) error {
	return Await(ctx, func() error {
		pods, err := c.Pods(ctx, "spec.nodeName=")
		for _, pod := range pods {
			refused := func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }
			if !refusals || !slices.ContainsFunc(pod.Status.Conditions, refused) {
				return fmt.Errorf("pod %s is not bound: %+v", pod.Name, pod.Status.Conditions)
			}
		}
		return err
	})
}

// MarkReady reports of a pod what its kubelet would.
func (c *Cluster) MarkReady(ctx context.Context, pod *corev1.Pod) error {
	const patch = `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`
	_, err := c.api.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
	return err
}

var atOnce = metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}

// DeletePods empties the namespace default.
func (c *Cluster) DeletePods(ctx context.Context) error {
	return c.api.CoreV1().Pods(corev1.NamespaceDefault).DeleteCollection(ctx, atOnce, metav1.ListOptions{})
}
