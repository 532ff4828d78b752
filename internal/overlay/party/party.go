// Package party says who takes part in a distributed market and what each may
// do: names, NATS subjects, credentials and permissions.
//
// A message from A to B travels on the subject berth.B.A. Only A may publish
// there and only B may subscribe, so the subject proves the sender.
package party

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/berth-placement/berth/model"
)

// ID names a party as it stands in a subject: "bank", "server:NAME" or
// "tenant:NAME", with the name escaped.
type ID string

// Role is the kind of a party.
type Role string

// The roles.
const (
	BankRole Role = "bank"
	Server   Role = "server"
	Tenant   Role = "tenant"
)

const (
	// Bank is the one party of its role.
	Bank ID = "bank"
	// Everyone is the address of public announcements. Tenants cannot send to it.
	Everyone ID = "all"
)

// maxName is the longest name, in bytes.
const maxName = 128

// New returns the ID of a server or a tenant, or refuses its name.
func New(role Role, name string) (ID, error) {
	unprintable := strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) })
	if name == "" || len(name) > maxName || !utf8.ValidString(name) || unprintable {
		return "", &model.InputError{Cause: fmt.Sprintf("the %s name %.140q must be 1 to %d bytes of printable text", role, name, maxName)}
	}
	return Named(role, name), nil
}

// Named is New for a name that is known to be good.
func Named(role Role, name string) ID { return role.With(Escape(name)) }

// With returns the ID of a name that is escaped already.
func (r Role) With(escaped string) ID { return ID(string(r) + ":" + escaped) }

// Escape writes each byte other than a letter, a digit, - and _ as %XX. The
// result means nothing in a subject, a path or a NATS configuration.
func Escape(name string) string {
	var escaped strings.Builder
	for _, b := range []byte(name) {
		if b < utf8.RuneSelf && (unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b))) || b == '-' || b == '_' {
			escaped.WriteByte(b)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", b)
		}
	}
	return escaped.String()
}

// Role returns the party's role.
func (id ID) Role() Role {
	role, _, _ := strings.Cut(string(id), ":")
	return Role(role)
}

// Name returns the name that the party was enrolled with; "" for the bank.
func (id ID) Name() string {
	_, escaped, _ := strings.Cut(string(id), ":")
	name, _ := url.PathUnescape(escaped) // "" if the ID is not Valid
	return name
}

// Valid reports whether the ID is Bank or one that New returns.
func (id ID) Valid() bool {
	if role := id.Role(); role == Server || role == Tenant {
		again, err := New(role, id.Name())
		return err == nil && again == id
	}
	return id == Bank
}

const prefix = "berth."

// Subject returns the subject of messages between two parties.
func Subject(from, to ID) string { return prefix + string(to) + "." + string(from) }

// Inbox returns the pattern of all subjects that lead to an address.
func Inbox(to ID) string { return Subject("*", to) }

// Ends returns the sender and the address in a subject.
func Ends(subject string) (from, to ID) {
	receiver, sender, _ := strings.Cut(strings.TrimPrefix(subject, prefix), ".")
	return ID(sender), ID(receiver)
}
