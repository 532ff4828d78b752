// Package ledger is the bank's durable record, in SQLite: who is enrolled, and a
// double-entry account of every period, in millionths. A period commits whole
// or not at all, and once. Several processes may have a ledger open.
package ledger

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	_ "modernc.org/sqlite" // the driver

	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/model"
)

// Ledger is an open ledger.
type Ledger struct {
	db *sql.DB
	// copyDir, if set, is a temporary folder to remove on Close.
	copyDir string
}

// Open opens the ledger at path, and creates it, for its owner alone, if need be.
func Open(path string) (*Ledger, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// An existing file is not touched: closing it would drop this process's locks.
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	}
	name := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/"),
		RawQuery: "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)"}
	db, err := sql.Open("sqlite", name.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	l := &Ledger{db: db}
	if err := l.migrate(); err != nil {
		db.Close()
		return nil, &model.InputError{Position: model.Position{File: path}, Cause: err.Error()}
	}
	return l, nil
}

// OpenToRead opens a ledger that may lie in a read-only folder. SQLite needs to make files
// beside a ledger even to read it, so there it reads a private copy, with its write-ahead log.
func OpenToRead(path string) (*Ledger, error) {
	l, inPlace := Open(path)
	if inPlace == nil {
		return l, nil
	}
	dir, err := os.MkdirTemp("", "berth-ledger-")
	if err != nil {
		return nil, errors.Join(inPlace, err)
	}
	copied := filepath.Join(dir, "ledger.db")
	if errors.Join(copyIfThere(copied, path), copyIfThere(copied+"-wal", path+"-wal")) == nil {
		if l, err := Open(copied); err == nil {
			l.copyDir = dir
			return l, nil
		}
	}
	return nil, cmp.Or(os.RemoveAll(dir), inPlace)
}

func copyIfThere(to, from string) error {
	source, err := os.Open(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// Close releases the ledger.
func (l *Ledger) Close() error { return errors.Join(l.db.Close(), os.RemoveAll(l.copyDir)) }

func (l *Ledger) transact(do func(*sql.Tx) error) error {
	tx, err := l.db.Begin()
	if err != nil {
		return err
	}
	if err := do(tx); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

// each calls scan for each row of a query.
func (l *Ledger) each(scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := l.db.Query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Kind is the reason for a transfer.
type Kind string

// The kinds of transfer.
const (
	Payment Kind = "payment" // from a tenant to the bank
	Rebate  Kind = "rebate"  // from the bank to a tenant
	Hosting Kind = "hosting" // from the bank to a server
)

// Transfer moves an amount between a party and the bank, in the direction of its Kind.
type Transfer struct {
	Kind   Kind     `json:"kind"`
	Party  party.ID `json:"party"`
	Amount int64    `json:"amount"`
}

// Period is one commit.
type Period struct {
	// Number counts from 1, without gaps.
	Number int64
	Closed time.Time
	// Repeated says that no new plan was found, so the last one stood.
	Repeated bool
	// Transfers has at most one of each Kind for a party.
	Transfers []Transfer
	// State is JSON for Last to return.
	State []byte
}

// Commit records the period after the last, or nothing.
func (l *Ledger) Commit(p Period) error {
	return l.transact(func(tx *sql.Tx) error {
		var last int64
		if err := tx.QueryRow(`SELECT coalesce(max(number), 0) FROM periods`).Scan(&last); err != nil {
			return err
		}
		if p.Number != last+1 {
			return fmt.Errorf("period %d cannot follow period %d; is another bank using the ledger?", p.Number, last)
		}
		closed := p.Closed.UTC().Format(time.RFC3339)
		if _, err := tx.Exec(`INSERT INTO periods VALUES (?, ?, ?, ?)`, p.Number, closed, p.Repeated, 2*len(p.Transfers)); err != nil {
			return err
		}
		for _, t := range p.Transfers {
			credit := t.Amount
			if t.Kind == Payment {
				credit = -credit
			}
			if _, err := tx.Exec(`INSERT INTO entries VALUES (?1, ?2, ?3, ?4, ?5), (?1, ?3, ?2, ?4, -?5)`,
				p.Number, t.Party, party.Bank, t.Kind, credit); err != nil {
				return err
			}
		}
		_, err := tx.Exec(`REPLACE INTO state VALUES (1, ?)`, string(p.State))
		return err
	})
}

// Last returns the number and State of the last period; 0 and nil before the first.
func (l *Ledger) Last() (number int64, state []byte, err error) {
	err = l.db.QueryRow(`SELECT coalesce(max(number), 0), (SELECT json FROM state) FROM periods`).Scan(&number, &state)
	return number, state, err
}
