package service

import (
	"net/http"
	"strings"
	"testing"
)

const token = "a-token-of-enough-length"

// The check alone is called, so no address is taken.
func TestOffLoopbackNeedsAToken(t *testing.T) {
	for address, loopback := range map[string]bool{
		"127.0.0.1:0": true, "[::1]:0": true, ":0": false, "0.0.0.0:0": false, "[::]:0": false, "192.0.2.1:0": false, "": false,
	} {
		config := Defaults()
		config.Address = address
		if _, err := config.check(); (err == nil) != loopback || err != nil && !strings.Contains(err.Error(), "needs a token") {
			t.Errorf("%q without a token: %v", address, err)
		}
		config.Token = token
		if _, err := config.check(); err != nil {
			t.Errorf("%q with a token: %v", address, err)
		}
	}
}

func TestTheTokenGuardsEveryRouteThatShowsWork(t *testing.T) {
	f := start(t, func(c *Config) { c.Token = token })
	for _, wrong := range []string{"", "Bearer", "Bearer " + token + "x", "Basic " + token} {
		f.header.Set("Authorization", wrong)
		for path, operations := range describe("").Paths {
			for method := range operations {
				if path != "/healthz" {
					f.do(f.request(strings.ToUpper(method), path, nil), 401)
				}
			}
		}
	}
	f.get("/healthz", 200)
	if strings.Contains(f.get("/", 200), token) {
		t.Error("the home page shows the token")
	}
	f.header = http.Header{"Authorization": {"bearer " + token}, "Host": {"berth.example"}}
	f.post("/v1/place", small, 200)
}

func TestAPageFromAnotherOriginCannotDriveTheServer(t *testing.T) {
	f := start(t, nil)
	for _, f.header = range []http.Header{
		{"Sec-Fetch-Site": {"cross-site"}},
		{"Sec-Fetch-Site": {"same-site"}}, // another port of this machine
		{"Origin": {"http://other.example"}},
		{"Origin": {"null"}},
		{"Host": {"rebound.example"}, "Origin": {"http://rebound.example"}, "Sec-Fetch-Site": {"same-origin"}},
	} {
		f.post("/v1/place", small, 403)
		f.post("/v1/jobs?task=place", small, 403)
	}
	f.get("/metrics", 403)
	for _, f.header = range []http.Header{{"Origin": {f.url}}, {"Host": {"localhost:7480"}}, {"Host": {"[::1]:7480"}}} {
		f.post("/v1/check", small, 204)
	}
}
