package ledger

import (
	"database/sql"
	"fmt"

	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/model"
)

// Enroll adds a member, unless deliver, which hands over its credentials, fails.
func (l *Ledger) Enroll(m party.Member, deliver func() error) error {
	return l.transact(func(tx *sql.Tx) error {
		result, err := tx.Exec(`INSERT OR IGNORE INTO members VALUES (?, ?)`, m.Party, m.Key)
		if err := changedOne(result, err, m.Party, "is enrolled already; revoke it first to issue new credentials"); err != nil {
			return err
		}
		return deliver()
	})
}

// Revoke removes a member. Its entries stay.
func (l *Ledger) Revoke(id party.ID) error {
	result, err := l.db.Exec(`DELETE FROM members WHERE party = ?`, id)
	return changedOne(result, err, id, "is not enrolled")
}

func changedOne(result sql.Result, err error, id party.ID, otherwise string) error {
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n == 1 {
		return err
	}
	return &model.InputError{Cause: fmt.Sprintf("the %s %q %s", id.Role(), id.Name(), otherwise)}
}

// Members lists who is enrolled, in order of ID.
func (l *Ledger) Members() (members []party.Member, err error) {
	err = l.each(func(rows *sql.Rows) error {
		members = append(members, party.Member{})
		m := &members[len(members)-1]
		return rows.Scan(&m.Party, &m.Key)
	}, `SELECT party, key FROM members ORDER BY party`)
	return members, err
}
