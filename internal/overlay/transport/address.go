package transport

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/model"
)

// Address says how to reach NATS.
type Address struct {
	// URLs lists servers of one cluster, joined by commas.
	URLs string
	// CAFile holds the PEM certificates to trust; the system's if empty.
	CAFile string
	// InProcess, if set, is used instead.
	InProcess nats.InProcessConnProvider
}

// IsLoopback reports whether a host is this machine, without a look-up.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// needsTLS reports whether TLS is asked for, or a server is off loopback.
func (a Address) needsTLS() (bool, error) {
	needed := a.CAFile != ""
	for raw := range strings.SplitSeq(a.URLs, ",") {
		u, err := url.Parse(strings.TrimSpace(raw))
		if err != nil || !slices.Contains([]string{"nats", "tls"}, u.Scheme) || u.Hostname() == "" || u.User != nil {
			return false, &model.InputError{Cause: "--nats takes URLs such as nats://HOST:PORT or tls://HOST:PORT, joined by commas"}
		}
		needed = needed || u.Scheme == "tls" || !IsLoopback(u.Hostname())
	}
	return needed, nil
}

// option returns the way to connect: with TLS, or else to loopback only.
func (a Address) option() (nats.Option, error) {
	if a.InProcess != nil {
		return nats.InProcessServer(a.InProcess), nil
	}
	if needed, err := a.needsTLS(); err != nil || !needed {
		return nats.SetCustomDialer(loopbackDialer{}), err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if a.CAFile != "" {
		pem, err := os.ReadFile(a.CAFile)
		if err != nil {
			return nil, text.Unreadable(a.CAFile, err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, text.File{Name: a.CAFile}.Errorf(0, "the file holds no PEM certificate")
		}
	}
	return nats.Secure(config), nil
}

// loopbackDialer keeps a plain connection from following a cluster's gossip to
// another machine.
type loopbackDialer struct{}

func (loopbackDialer) Dial(network, address string) (net.Conn, error) {
	if host, _, err := net.SplitHostPort(address); err != nil || !IsLoopback(host) {
		return nil, fmt.Errorf("%s is not a loopback address, so it needs TLS", address)
	}
	return net.DialTimeout(network, address, 2*time.Second)
}
