package service

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// guard keeps other origins' pages from using a browser to reach the server. Such a
// page either says where it is from, or has had its own name resolve to this machine,
// which shows in Host. Where a token is needed the second gains it nothing, and any
// name may be the server's own.
func (s *server) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		switch {
		case s.Token == "" && !isLoopbackHost(r.Host):
			failf(forbidden, "without a token this server answers only to localhost and loopback addresses").refuse(w)
		case origins.Check(r) != nil:
			failf(forbidden, "a page from another origin may not use this server").refuse(w)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isLoopbackHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// authorize asks for the token, if there is one.
func (s *server) authorize(next http.Handler) http.Handler {
	if s.Token == "" {
		return next
	}
	want := sha256.Sum256([]byte(s.Token)) // digests have one length, so timing tells nothing
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(strings.TrimSpace(token)))
		if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", `Bearer realm="berth"`)
			cause := "send this server's token in the header Authorization: Bearer TOKEN"
			if strings.EqualFold(scheme, "Bearer") && token != "" {
				cause = "the token is wrong"
			}
			failf(unauthorized, "%s", cause).refuse(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}
