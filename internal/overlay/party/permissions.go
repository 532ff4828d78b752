package party

import (
	"fmt"
	"io"
	"strings"
)

// Permissions list the subjects that a party may use.
type Permissions struct {
	Publish, Subscribe []string
	// NeverPublish lists exceptions to Publish.
	NeverPublish []string
}

// Permissions returns what the party may do: send under its own name, and read
// its own inbox and the announcements. The bank has no wider rights.
func (id ID) Permissions() Permissions {
	p := Permissions{Publish: []string{Subject(id, "*")}, Subscribe: []string{Inbox(id), Inbox(Everyone)}}
	if id.Role() == Tenant {
		p.NeverPublish = []string{Inbox(Everyone)}
	}
	return p
}

// WriteUsers writes the members as the users of an account, in the syntax of a
// nats-server configuration file.
func WriteUsers(w io.Writer, members []Member) error {
	var conf strings.Builder
	conf.WriteString("# Written by 'berth bank permissions'. Include it in an account of its own:\n" +
		"#   accounts { BERTH { include \"this-file\" } }\nusers = [\n")
	for _, m := range members {
		p := m.Party.Permissions()
		fmt.Fprintf(&conf, "  {nkey: %q, permissions: {publish: {allow: %s, deny: %s}, subscribe: {allow: %s}}}\n",
			m.Key, list(p.Publish), list(p.NeverPublish), list(p.Subscribe))
	}
	_, err := io.WriteString(w, conf.String()+"]\n")
	return err
}

func list(subjects []string) string {
	return strings.ReplaceAll(fmt.Sprintf("%q", subjects), `" "`, `", "`)
}
