// Package broker embeds a NATS server that admits only enrolled parties, each
// with its own permissions.
package broker

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/internal/overlay/transport"
	"github.com/berth-placement/berth/model"
)

// Options say where and how a Broker listens.
type Options struct {
	// Listen is host:port. Port 0 picks a free one.
	Listen string
	// CertFile and KeyFile, in PEM, turn TLS on. They are required off loopback.
	CertFile, KeyFile string
}

// Broker is a running server.
type Broker struct {
	server  *server.Server
	options *server.Options
	members []party.Member
}

// Start returns once the server takes connections. members must not be empty,
// since NATS without users admits anyone.
func Start(o Options, members []party.Member, log *slog.Logger) (*Broker, error) {
	options, err := o.native()
	if err != nil {
		return nil, err
	}
	b := &Broker{options: options, members: members}
	if b.server, err = server.NewServer(b.admitting(members)); err != nil {
		return nil, err
	}
	fatal := make(chan error, 1)
	b.server.SetLogger(logger{log, fatal}, false, false)
	b.server.Start()
	select {
	case err = <-fatal:
	default:
		if b.server.ReadyForConnections(time.Minute) {
			return b, nil
		}
		err = errors.New("it did not start")
	}
	b.Close()
	return nil, fmt.Errorf("the NATS server on %s: %w", o.Listen, err)
}

func (o Options) native() (*server.Options, error) {
	host, port, err := net.SplitHostPort(o.Listen)
	number, badPort := strconv.ParseUint(port, 10, 16)
	if err != nil || badPort != nil {
		return nil, &model.InputError{Cause: fmt.Sprintf("cannot listen on %q: write host:port", o.Listen)}
	}
	options := &server.Options{
		Host: host, Port: int(number), NoSigs: true,
		// A party that is slow to read a large table must not be cut off for it.
		MaxPending: transport.MaxMessage, WriteDeadline: time.Minute,
		// Hundreds of parties may connect at once.
		AuthTimeout: 20, TLSTimeout: 20,
		MaxSubs: 16,
	}
	if number == 0 {
		options.Port = server.RANDOM_PORT
	}
	if o.CertFile == "" && o.KeyFile == "" {
		if !transport.IsLoopback(host) {
			return nil, &model.InputError{Cause: fmt.Sprintf("%s is not a loopback address, so it needs --tls-cert and --tls-key", o.Listen)}
		}
		return options, nil
	}
	certificate, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
	if err != nil {
		return nil, &model.InputError{Cause: fmt.Sprintf("--tls-cert and --tls-key: %v", err)}
	}
	options.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13}
	return options, nil
}

func (b *Broker) admitting(members []party.Member) *server.Options {
	options := b.options.Clone()
	for _, m := range members {
		p := m.Party.Permissions()
		options.Nkeys = append(options.Nkeys, &server.NkeyUser{Nkey: m.Key, Permissions: &server.Permissions{
			Publish:   &server.SubjectPermission{Allow: p.Publish, Deny: p.NeverPublish},
			Subscribe: &server.SubjectPermission{Allow: p.Subscribe},
		}})
	}
	return options
}

// Admit replaces the members, and disconnects those that are gone.
func (b *Broker) Admit(members []party.Member) error {
	if slices.Equal(members, b.members) {
		return nil
	}
	b.members = members
	return b.server.ReloadOptions(b.admitting(members))
}

// URL returns where clients connect.
func (b *Broker) URL() string { return b.server.ClientURL() }

// Server returns the server, for a connection within the process.
func (b *Broker) Server() *server.Server { return b.server }

// Close stops the server.
func (b *Broker) Close() {
	b.server.Shutdown()
	b.server.WaitForShutdown()
}

// logger passes on the server's warnings, among them each refused client,
// publication and subscription.
type logger struct {
	log   *slog.Logger
	fatal chan<- error
}

func (l logger) Warnf(format string, v ...any) {
	l.log.Warn("nats", "detail", fmt.Sprintf(format, v...))
}
func (l logger) Errorf(format string, v ...any) { l.Warnf(format, v...) }
func (logger) Noticef(string, ...any)           {}
func (logger) Debugf(string, ...any)            {}
func (logger) Tracef(string, ...any)            {}

func (l logger) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
	}
}
