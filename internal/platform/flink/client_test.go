package flink

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestBadEndpointsGiveTheirCause(t *testing.T) {
	for cause, handler := range map[string]http.HandlerFunc{
		"no answer within 200ms": func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		},
		`503 Service Unavailable: "leader election"`: func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"errors":["leader\nelection"]}`, http.StatusServiceUnavailable)
		},
		"not what Flink's REST API gives":    func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in") },
		"does not answer as a Flink":         func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") },
		"larger than the limit of 64 MiB":    func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, maxAnswerBytes+1)) },
		"/jobs/overview: dial tcp 127.0.0.1": nil,
	} {
		t.Run(cause, func(t *testing.T) {
			server := httptest.NewServer(handler)
			defer server.Close()
			timeout := time.Minute
			if handler == nil {
				server.Close()
			} else if strings.HasPrefix(cause, "no answer") {
				timeout = 200 * time.Millisecond
			}
			_, err := Live(t.Context(), must(NewClient(strings.Replace(server.URL, "//", "//me:secret@", 1), Connection{Timeout: timeout})), quick())
			if wantError(t, err, cause); strings.Contains(fmt.Sprint(err), "secret") {
				t.Errorf("the password is in %q", err)
			}
		})
	}
}

func TestAddressMayNameAJob(t *testing.T) {
	id := strings.Repeat("a1", 16)
	for _, tail := range []string{"/jobs/" + id, "/jobs/" + id + "/plan", "#/job/running/" + id + "/overview"} {
		if c := must(NewClient("http://flink.example/proxy"+tail, Connection{Timeout: time.Second})); c.job != id || c.base.String() != "http://flink.example/proxy" {
			t.Errorf("%s gives job %q at %s", tail, c.job, c.base)
		}
	}
}

func TestPrivateCAAndClientCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer((&mockFlink{}).handler())
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	write := func(name string, blocks ...*pem.Block) string {
		path, content := filepath.Join(t.TempDir(), name), []byte{}
		for _, block := range blocks {
			content = append(content, pem.EncodeToMemory(block)...)
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	certBlock := &pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}
	keyBlock := &pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey))}
	cert, key, both := write("cert", certBlock), write("key", keyBlock), write("both", certBlock, keyBlock)
	for connection, cause := range map[Connection]string{
		{CA: cert, Cert: cert, Key: key}: "",
		{CA: cert, Cert: both}:           "",
		{Cert: both}:                     "certificate",
		{CA: cert}:                       "GET https",
		{CA: key}:                        "no PEM certificate",
		{CA: cert, Cert: cert}:           "--cert and --key",
	} {
		connection.Timeout = time.Minute
		client, err := NewClient(server.URL, connection)
		if err == nil {
			_, err = client.taskManagers(t.Context())
		}
		if cause != "" {
			wantError(t, err, cause)
		} else if err != nil {
			t.Errorf("%+v: %v", connection, err)
		}
	}
}
