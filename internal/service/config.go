// Package service is berth's HTTP API and its home page.
//
// The server admits a request, reads its body and passes the bytes to one of a few
// worker processes, which parses and solves it. A body of a hundred bytes can ask for
// gigabytes, and Go can neither meter nor stop a goroutine; a process can be held to a
// limit of memory and time, and its end costs one request.
package service

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"github.com/berth-placement/berth/model"
)

// The limits that have no setting.
const (
	maxConnections = 1024
	maxHeaderBytes = 64 << 10
	// transferTime bounds the reading of a request, and the writing of an answer.
	transferTime = time.Minute
	// stopTime is how long a worker that was told to stop has to answer.
	stopTime    = 5 * time.Second
	jobLifetime = time.Hour
	minMemory   = 64 << 20
	minToken    = 16
)

// Config says where a server listens, and what it may spend.
type Config struct {
	Address string
	// Token, if set, is the bearer token that clients must send.
	Token string
	// CertFile and KeyFile, if set, turn on TLS.
	CertFile, KeyFile string

	// Workers is how many requests are solved at once, and Queue how many may wait.
	Workers, Queue int
	// MaxBody bounds a request's body, and Memory each worker, in bytes.
	MaxBody, Memory int64
	// MaxTime bounds a request's time in a worker.
	MaxTime time.Duration
	// Jobs is how many finished jobs are kept.
	Jobs int
	// Drain is how long solves may go on once the server shuts down.
	Drain time.Duration

	// Worker is the command line of a program that calls Work.
	Worker  []string
	Version string
	Log     *slog.Logger
}

// Defaults returns a Config that lacks only Worker and Version.
func Defaults() Config {
	return Config{
		Address: "127.0.0.1:7480",
		Workers: min(runtime.GOMAXPROCS(0), 4), Queue: 32,
		MaxBody: 16 << 20, Memory: 1 << 30, MaxTime: 5 * time.Minute,
		Jobs: 256, Drain: 10 * time.Second,
		Log: slog.Default(),
	}
}

// Listen checks the settings, and only then takes the address.
func (c *Config) Listen() (net.Listener, error) {
	address, err := c.check()
	if err != nil {
		return nil, err
	}
	var certificate tls.Certificate
	if c.CertFile != "" {
		if certificate, err = tls.LoadX509KeyPair(c.CertFile, c.KeyFile); err != nil {
			return nil, invalidf("cannot load the TLS certificate: %v", err)
		}
	}
	socket, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, err
	}
	listener := netutil.LimitListener(socket, maxConnections)
	if c.CertFile != "" {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}})
	}
	return listener, nil
}

// check returns the address to take, resolved once so that it is the one judged.
func (c *Config) check() (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", c.Address)
	switch {
	case err != nil:
		return nil, invalidf("cannot listen on %q, which should be HOST:PORT: %v", c.Address, err)
	case c.Token == "" && !address.IP.IsLoopback():
		return nil, invalidf("%q is not a loopback address, so it needs a token: give --token-file or set BERTH_TOKEN", c.Address)
	case c.Token != "" && (len(c.Token) < minToken || strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' })):
		return nil, invalidf("the token must be %d or more printable ASCII characters, without spaces", minToken)
	case (c.CertFile == "") != (c.KeyFile == ""):
		return nil, invalidf("TLS needs both a certificate and its key")
	case c.Workers < 1 || c.Workers > maxConnections:
		return nil, invalidf("workers must be from 1 to %d", maxConnections)
	case c.Queue < 0 || c.Drain < 0:
		return nil, invalidf("queue and drain must not be negative")
	case c.MaxBody < 1 || c.MaxTime <= 0 || c.Jobs < 1:
		return nil, invalidf("max-body, max-time and jobs must be positive")
	case c.Memory < minMemory:
		return nil, invalidf("memory must be at least %s", size(minMemory))
	}
	return address, nil
}

// maxAnswer is the largest answer of a worker with that much memory.
func maxAnswer(memory int64) int64 { return memory / 8 }

// maxKept bounds the sum of the answers of finished jobs.
func maxKept(memory int64) int64 { return memory / 4 }

func invalidf(format string, args ...any) error {
	return &model.InputError{Cause: fmt.Sprintf(format, args...)}
}

func size(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d bytes", bytes)
	}
	return fmt.Sprintf("%.6g MiB", float64(bytes)/(1<<20))
}
