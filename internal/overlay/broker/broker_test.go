package broker

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/internal/overlay/transport"
)

var (
	quiet      = slog.New(slog.DiscardHandler)
	alice, odd = party.Named(party.Tenant, "alice"), party.Named(party.Tenant, "a.b>*")
	rack       = party.Named(party.Server, "rack")
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func enrol(ids ...party.ID) (map[party.ID]party.Credentials, []party.Member) {
	credentials, members := map[party.ID]party.Credentials{}, []party.Member{}
	for _, id := range ids {
		credentials[id] = must(party.Issue(id))
		members = append(members, must(credentials[id].Member()))
	}
	return credentials, members
}

func start(t *testing.T, o Options, members []party.Member) *Broker {
	o.Listen = "127.0.0.1:0"
	b := must(Start(o, members, quiet))
	t.Cleanup(b.Close)
	return b
}

// configured starts a plain server from what 'bank permissions' writes.
func configured(t *testing.T, members []party.Member) string {
	var users bytes.Buffer
	dir := t.TempDir()
	must(0, errors.Join(party.WriteUsers(&users, members), os.WriteFile(filepath.Join(dir, "users.conf"), users.Bytes(), 0o600),
		os.WriteFile(filepath.Join(dir, "nats.conf"), []byte("listen: \"127.0.0.1:-1\"\naccounts { BERTH { include \"users.conf\" } }"), 0o600)))
	options := must(server.ProcessConfigFile(filepath.Join(dir, "nats.conf")))
	options.NoSigs = true
	s := must(server.NewServer(options))
	s.Start()
	t.Cleanup(s.Shutdown)
	s.ReadyForConnections(time.Minute)
	return s.ClientURL()
}

func dial(t *testing.T, address transport.Address, c party.Credentials) *transport.Conn {
	conn := must(transport.Dial(t.Context(), address, c, quiet))
	t.Cleanup(conn.Close)
	return conn
}

func TestNobodySpeaksOrListensForAnother(t *testing.T) {
	credentials, members := enrol(party.Bank, alice, odd, rack)
	for name, url := range map[string]string{"embedded": start(t, Options{}, members).URL(), "configured": configured(t, members)} {
		if conn, err := nats.Connect(url); err == nil {
			conn.Close()
			t.Errorf("%s: a client without credentials was admitted", name)
		}
		bank := dial(t, transport.Address{URLs: url}, credentials[party.Bank])
		refusals := make(chan error, 1)
		conn := must(nats.Connect(url, nats.Nkey(members[2].Key, credentials[odd].Sign),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err })))
		refused := func(subject string) {
			if err := <-refusals; !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), subject) {
				t.Errorf("%s: %s: %v", name, subject, err)
			}
		}
		for _, subject := range []string{party.Subject(alice, party.Bank), party.Subject(party.Bank, alice), party.Subject(odd, party.Everyone)} {
			must(0, conn.Publish(subject, []byte("forged")))
			refused(subject)
		}
		for _, subject := range []string{party.Inbox(alice), party.Inbox(party.Bank), party.Subject(alice, rack), "berth.>", "berth.*.*", ">"} {
			must(conn.SubscribeSync(subject))
			refused(subject)
		}
		must(0, conn.Publish(party.Subject(odd, party.Bank), []byte("not a chunk")))
		if first := <-bank.Events(); first.From != odd || first.Err == nil {
			t.Errorf("%s: the bank first heard %+v", name, first)
		}
		conn.Close()
	}
}

func TestLargeMessagesPassWithinTheQuota(t *testing.T) {
	credentials, members := enrol(alice, rack)
	address := transport.Address{URLs: start(t, Options{}, members).URL()}
	sender, receiver := dial(t, address, credentials[alice]), dial(t, address, credentials[rack])
	table := make([]byte, transport.DefaultQuota+1)
	must(rand.Read(table[:2_500_000]))
	receiver.Allow(1 << 10)
	for _, fits := range []bool{true, false} {
		must(0, sender.Send(rack, table))
		if got := <-receiver.Events(); got.From != alice || (got.Err == nil) != fits || fits && !bytes.Equal(got.Data, table) {
			t.Fatalf("fits %v: got %d bytes from %s, %v", fits, len(got.Data), got.From, got.Err)
		}
	}
	if sent := sender.Sent(); sent.Messages != 6 || sent.Bytes > 5_200_000 {
		t.Errorf("sent %+v, want three compressed chunks twice", sent)
	}
}

func TestMembersComeAndGo(t *testing.T) {
	credentials, members := enrol(party.Bank, alice, odd)
	b := start(t, Options{}, members[:2])
	closed := make(chan struct{})
	must(nats.Connect(b.URL(), nats.Nkey(members[1].Key, credentials[alice].Sign), nats.NoReconnect(),
		nats.ClosedHandler(func(*nats.Conn) { close(closed) })))
	bank := dial(t, transport.Address{InProcess: b.Server()}, credentials[party.Bank])
	must(0, b.Admit([]party.Member{members[0], members[2]}))
	<-closed
	must(0, dial(t, transport.Address{URLs: b.URL()}, credentials[odd]).Send(party.Bank, []byte("hello")))
	if got := <-bank.Events(); got.From != odd || string(got.Data) != "hello" {
		t.Errorf("the bank heard %+v", got)
	}
}

func TestTLS(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	o := Options{CertFile: filepath.Join(t.TempDir(), "cert.pem"), KeyFile: filepath.Join(t.TempDir(), "key.pem")}
	for path, block := range map[string]*pem.Block{
		o.CertFile: {Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private))},
		o.KeyFile:  {Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))},
	} {
		must(0, os.WriteFile(path, pem.EncodeToMemory(block), 0o600))
	}
	credentials, members := enrol(party.Bank, alice)
	b := start(t, o, members)
	bank := dial(t, transport.Address{InProcess: b.Server()}, credentials[party.Bank])
	must(0, dial(t, transport.Address{URLs: b.URL(), CAFile: o.CertFile}, credentials[alice]).Send(party.Bank, []byte("hello")))
	if got := <-bank.Events(); string(got.Data) != "hello" {
		t.Errorf("the bank heard %+v", got)
	}
	if _, err := transport.Dial(t.Context(), transport.Address{URLs: b.URL()}, credentials[alice], quiet); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an unknown certificate gave %v", err)
	}
}

// Nothing listens: only the decision is tested.
func TestListeningOffLoopbackNeedsTLS(t *testing.T) {
	for _, listen := range []string{":1", "0.0.0.0:1", "[::]:1", "192.0.2.1:1", "bank.invalid:1"} {
		if _, err := (Options{Listen: listen}).native(); err == nil || !strings.Contains(err.Error(), "needs --tls-cert") {
			t.Errorf("%s: %v", listen, err)
		}
	}
}
