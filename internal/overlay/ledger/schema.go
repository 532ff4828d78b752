package ledger

import (
	"database/sql"
	"errors"
	"fmt"
)

// applicationID marks a SQLite file as a ledger: "brth".
const applicationID = 0x62727468

// migrations[v] takes a ledger from schema version v to v+1. A release only
// appends to the list, so every older ledger opens.
var migrations = []string{`
CREATE TABLE members (party TEXT PRIMARY KEY, key TEXT NOT NULL UNIQUE) STRICT;

CREATE TABLE periods (
	number   INTEGER PRIMARY KEY,
	closed   TEXT NOT NULL,    -- RFC 3339
	repeated INTEGER NOT NULL, -- 1 if no new plan was found
	entries  INTEGER NOT NULL  -- how many rows of entries it has
) STRICT;

-- Each transfer is two rows, with account and other swapped and amount negated.
CREATE TABLE entries (
	period  INTEGER NOT NULL REFERENCES periods,
	account TEXT NOT NULL,
	other   TEXT NOT NULL,
	kind    TEXT NOT NULL,
	amount  INTEGER NOT NULL, -- millionths, credited to account
	PRIMARY KEY (period, account, other, kind)
) STRICT, WITHOUT ROWID;
CREATE INDEX entries_by_account ON entries (account, period);

-- What the bank needs to go on after the last period.
CREATE TABLE state (only INTEGER PRIMARY KEY CHECK (only = 1), json TEXT NOT NULL) STRICT;
`}

var errForeign = errors.New("not a berth ledger")

// migrate brings the schema up to date. It writes nothing if it is.
func (l *Ledger) migrate() error {
	if version, err := schemaVersion(l.db.QueryRow); err != nil || version == len(migrations) {
		return err
	}
	if _, err := l.db.Exec(`PRAGMA journal_mode = WAL`); err != nil {
		return err
	}
	return l.transact(func(tx *sql.Tx) error {
		version, err := schemaVersion(tx.QueryRow) // another process may have come first
		if err != nil {
			return err
		}
		for _, migration := range migrations[version:] {
			if _, err := tx.Exec(migration); err != nil {
				return err
			}
		}
		_, err = tx.Exec(fmt.Sprintf(`PRAGMA application_id = %d; PRAGMA user_version = %d`, applicationID, len(migrations)))
		return err
	})
}

func schemaVersion(queryRow func(string, ...any) *sql.Row) (version int, err error) {
	var application, tables int
	err = queryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&application, &version, &tables)
	switch {
	case err != nil:
		return 0, err
	case version < 0, application != applicationID && (tables > 0 || version > 0):
		return 0, errForeign
	case version > len(migrations):
		return 0, fmt.Errorf("the ledger has schema version %d, but this berth reads up to %d", version, len(migrations))
	}
	return version, nil
}
