package overlay

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/berth-placement/berth/internal/overlay/ledger"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/model"
)

// The files in a bank's folder.
const (
	ledgerFile      = "ledger.db"
	credentialsFile = "bank.creds"
	// URLFile holds the address of the embedded NATS server, once that listens.
	URLFile = "url"
)

// BankDir is a bank's folder, open.
type BankDir struct {
	*ledger.Ledger
	dir string
}

// Access says what will be done in a bank's folder.
type Access int

// The kinds of access.
const (
	Read   Access = iota // the folder may be read-only
	Change               // it must hold a ledger
	Create               // it is made if need be
)

// OpenBankDir opens a bank's folder.
func OpenBankDir(dir string, access Access) (*BankDir, error) {
	path := filepath.Join(dir, ledgerFile)
	if access == Create {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, &model.InputError{Cause: err.Error()}
		}
	} else if _, err := os.Stat(path); err != nil {
		return nil, &model.InputError{Position: model.Position{File: dir}, Cause: "there is no ledger here; name the bank's folder with --dir"}
	}
	open := ledger.Open
	if access == Read {
		open = ledger.OpenToRead
	}
	l, err := open(path)
	return &BankDir{l, dir}, err
}

// Issue enrols a party, and has deliver hand over its credentials.
func (d *BankDir) Issue(id party.ID, deliver func(party.Credentials) error) error {
	credentials, err := party.Issue(id)
	if err != nil {
		return err
	}
	member, err := credentials.Member()
	if err != nil {
		return err
	}
	return d.Enroll(member, func() error { return deliver(credentials) })
}

// credentials returns the bank's own, which it issues on first use.
func (d *BankDir) credentials() (party.Credentials, error) {
	path := filepath.Join(d.dir, credentialsFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		credentials, err := party.Issue(party.Bank)
		if err != nil {
			return credentials, err
		}
		return credentials, credentials.Save(path)
	}
	return party.Load(path, party.BankRole)
}

// Users returns everyone whom NATS must admit: the bank, and then the members.
func (d *BankDir) Users() ([]party.Member, error) {
	credentials, err := d.credentials()
	if err != nil {
		return nil, err
	}
	bank, err := credentials.Member()
	members, unread := d.Members()
	return append([]party.Member{bank}, members...), errors.Join(err, unread)
}

// Statement is the ledger's, once that has passed its audit. It refuses an
// account or a period that the ledger does not know.
func (d *BankDir) Statement(account party.ID, period int64) (*ledger.Statement, error) {
	last, _, err := d.Last()
	members, unread := d.Members()
	if err := errors.Join(err, unread, d.Audit()); err != nil {
		return nil, err
	}
	if period < 0 || period > last {
		return nil, &model.InputError{Cause: fmt.Sprintf("there is no period %d; the last is %d", period, last)}
	}
	if account != "" && !slices.ContainsFunc(members, func(m party.Member) bool { return m.Party == account }) {
		if all, err := d.Ledger.Statement(account, 0); err == nil && len(all.Entries) == 0 {
			return nil, &model.InputError{Cause: fmt.Sprintf("the %s %q is not enrolled, and has no entries", account.Role(), account.Name())}
		}
	}
	return d.Ledger.Statement(account, period)
}
