package kube_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/berth-placement/berth/internal/platform/kube"
	"github.com/berth-placement/berth/internal/platform/kube/kubetest"
)

func TestLongListsArePaged(t *testing.T) {
	const total = 1203
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if strings.HasSuffix(r.URL.Path, "/pods") {
			_, _ = w.Write([]byte(`{"kind": "PodList", "apiVersion": "v1"}`))
			return
		}
		if !strings.HasSuffix(r.URL.Path, "/nodes") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		from, _ := strconv.Atoi(r.FormValue("continue"))
		if r.FormValue("limit") != "500" {
			t.Errorf("unpaged request %s", r.URL)
		}
		page := corev1.NodeList{TypeMeta: metav1.TypeMeta{Kind: "NodeList", APIVersion: "v1"}}
		for i := from; i < min(from+500, total); i++ {
			page.Items = append(page.Items, *kubetest.Node(strconv.Itoa(i), "a", 1))
		}
		if from+500 < total {
			page.Continue = strconv.Itoa(from + 500)
		}
		_ = json.NewEncoder(w).Encode(page)
	}))
	defer server.Close()
	client, err := kube.NewClient(&rest.Config{Host: server.URL}, time.Minute)
	must(t, err)
	s, err := client.Snapshot(t.Context())
	must(t, err)
	if len(s.Nodes) != total || s.Nodes[0].Name != "0" || s.Nodes[total-1].Name != "1202" {
		t.Errorf("%d nodes, want %d in order", len(s.Nodes), total)
	}
	if warnings := strings.Join(s.Warnings, "\n"); !strings.Contains(warnings, "listing services") {
		t.Errorf("Services may not be listed, but the warnings are %q", warnings)
	}
}

func TestFailingServersGiveClearErrors(t *testing.T) {
	for name, c := range map[string]struct {
		serve   http.HandlerFunc
		timeout time.Duration
		want    string
	}{
		"silent": {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, 50 * time.Millisecond, "no result within 50ms"},
		"stalling": {func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}, 50 * time.Millisecond, "no result within 50ms"},
		"erroring":   {func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "etcd is down", 500) }, time.Minute, "etcd is down"},
		"hanging up": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, 50 * time.Millisecond, "listing nodes"},
		"a web site": {func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>")) }, time.Minute, "text/html"},
	} {
		server := httptest.NewServer(c.serve)
		client, err := kube.NewClient(&rest.Config{Host: server.URL}, c.timeout)
		must(t, err)
		_, importErr := client.Snapshot(t.Context())
		for _, err := range []error{importErr, (&kube.Controller{Client: client}).Run(t.Context())} {
			if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), server.URL) {
				t.Errorf("%s: %v, want %s", name, err, c.want)
			}
		}
		server.Close()
	}
}

func TestAnEmptyKubeconfigNamesNoServer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config")
	must(t, os.WriteFile(path, nil, 0o600))
	if config, _, err := (kube.Target{Kubeconfig: path}).Config(); err == nil || !strings.Contains(err.Error(), "no cluster is configured") {
		t.Errorf("%v, %v", config, err)
	}
}

func TestAKubeconfigMayUseOIDC(t *testing.T) {
	// The token is not signed, and expires in the year 5138.
	token := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":99999999999}`)) + ".x"
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "saw "+r.Header.Get("Authorization"), http.StatusInternalServerError)
	}))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "config")
	must(t, os.WriteFile(path, fmt.Appendf(nil, `
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: u, user: {auth-provider: {name: oidc, config: {client-id: berth, idp-issuer-url: %[1]q, id-token: %q}}}}]
`, server.URL, token), 0o600))
	config, _, err := kube.Target{Kubeconfig: path}.Config()
	must(t, err)
	client, err := kube.NewClient(config, time.Minute)
	must(t, err)
	if _, err := client.Snapshot(t.Context()); err == nil || !strings.Contains(err.Error(), "saw Bearer "+token) {
		t.Errorf("the token was not sent: %v", err)
	}
}
