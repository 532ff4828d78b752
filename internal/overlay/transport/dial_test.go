package transport

import (
	"bufio"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/berth-placement/berth/internal/overlay/party"
)

func TestDialWaitsOutFailuresThatMayPass(t *testing.T) {
	for err, passes := range map[error]bool{
		&net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}:  true,
		&net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}:           true,
		&net.OpError{Op: "read", Err: os.ErrDeadlineExceeded}:           true,
		&net.OpError{Op: "remote error", Err: errors.New("tls: alert")}: false,
		nats.ErrSecureConnWanted:                                        false,
	} {
		if unreachable(err) != passes {
			t.Errorf("%v: want %v", err, passes)
		}
	}
}

func TestAConnectionThatIsClosedForGoodIsLost(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	// This server admits the party, and answers its first message with an error that nats.go does not know.
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		fmt.Fprint(client, `INFO {"max_payload": 1024, "nonce": "n"}`+"\r\n")
		for lines := bufio.NewScanner(client); lines.Scan(); {
			if lines.Text() == "PING" {
				fmt.Fprint(client, "PONG\r\n")
			} else if strings.HasPrefix(lines.Text(), "PUB") {
				fmt.Fprint(client, "-ERR 'Something New'\r\n")
			}
		}
	}()
	credentials, err := party.Issue(party.Named(party.Tenant, "a"))
	if err != nil {
		t.Fatal(err)
	}
	conn, err := Dial(t.Context(), Address{URLs: "nats://" + listener.Addr().String()}, credentials, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := conn.Send(party.Bank, []byte("hello")); err != nil {
		t.Fatal(err)
	}
	if err := <-conn.Lost(); !errors.Is(err, ErrClosed) || !strings.Contains(err.Error(), "Something New") {
		t.Errorf("got %v", err)
	}
}
