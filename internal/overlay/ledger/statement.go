package ledger

import (
	"database/sql"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/big"
	"strconv"
	"strings"

	"github.com/berth-placement/berth/internal/overlay/party"
)

// Entry is one side of a transfer.
type Entry struct {
	Period   int64  `json:"period"`
	Closed   string `json:"closed"`
	Repeated bool   `json:"repeated"`
	// Role and Name give the account, and Other the one across from it.
	Role  party.Role `json:"role"`
	Name  string     `json:"name"`
	Other string     `json:"other"`
	Kind  Kind       `json:"kind"`
	// Millionths are credited to the account; a debit is negative.
	Millionths int64 `json:"millionths"`
}

// Statement is a selection of entries.
type Statement struct {
	Version int     `json:"version"`
	Entries []Entry `json:"entries"`
	// Millionths is their sum.
	Millionths *big.Int `json:"millionths"`
}

// Statement returns the entries of an account, or of all if it is "", in a
// period, or in all if it is 0.
func (l *Ledger) Statement(account party.ID, period int64) (*Statement, error) {
	query := `SELECT period, closed, repeated, account, other, kind, amount FROM entries JOIN periods ON number = period WHERE 1`
	var args []any
	if account != "" {
		query = query + ` AND account = ?`
		args = append(args, account)
	}
	if period != 0 {
		query = query + ` AND period = ?`
		args = append(args, period)
	}
	s := &Statement{Version: 1, Entries: []Entry{}, Millionths: new(big.Int)}
	return s, l.each(func(rows *sql.Rows) error {
		var e Entry
		var own, other party.ID
		err := rows.Scan(&e.Period, &e.Closed, &e.Repeated, &own, &other, &e.Kind, &e.Millionths)
		e.Role, e.Name, e.Other = own.Role(), label(own), label(other)
		s.Entries = append(s.Entries, e)
		s.Millionths.Add(s.Millionths, big.NewInt(e.Millionths))
		return err
	}, query+` ORDER BY period, account DESC, other DESC, kind`, args...)
}

func label(id party.ID) string {
	if id == party.Bank {
		return string(id)
	}
	return id.Name()
}

// Decimal writes millionths as an exact amount.
func Decimal(millionths *big.Int) string {
	return new(big.Rat).SetFrac(millionths, big.NewInt(1e6)).FloatString(6)
}

// Table returns a header and a row for each entry, with names passed through quote.
func (s *Statement) Table(quote func(string) string) (header []string, rows [][]string) {
	for _, e := range s.Entries {
		rows = append(rows, []string{strconv.FormatInt(e.Period, 10), e.Closed, strconv.FormatBool(e.Repeated),
			string(e.Role), quote(e.Name), quote(e.Other), string(e.Kind), Decimal(big.NewInt(e.Millionths))})
	}
	return []string{"period", "closed", "repeated", "role", "name", "other", "kind", "amount"}, rows
}

// WriteCSV writes the Table. A name that a spreadsheet could take for a formula
// gets a leading apostrophe.
func (s *Statement) WriteCSV(w io.Writer) error {
	header, rows := s.Table(func(name string) string {
		if strings.IndexAny(strings.TrimSpace(name), "=+-@'＝＋－＠") == 0 {
			return "'" + name
		}
		return name
	})
	return csv.NewWriter(w).WriteAll(append([][]string{header}, rows...))
}

// Audit checks that periods have no gaps, that each has all of its entries, and
// that each entry has its opposite.
func (l *Ledger) Audit() error {
	var faults []error
	err := l.each(func(rows *sql.Rows) error {
		var period int64
		var fault string
		err := rows.Scan(&period, &fault)
		faults = append(faults, fmt.Errorf("the ledger is damaged: period %d %s", period, fault))
		return err
	}, `SELECT number - 1, 'is missing' FROM periods WHERE number > 1 AND number - 1 NOT IN (SELECT number FROM periods)
		UNION SELECT number, 'is incomplete' FROM periods WHERE entries != (SELECT count(*) FROM entries WHERE period = number)
		UNION SELECT period, 'does not balance' FROM entries a WHERE NOT EXISTS (SELECT 1 FROM entries b
			WHERE (b.period, b.account, b.other, b.kind, b.amount) = (a.period, a.other, a.account, a.kind, -a.amount))
		LIMIT 10`)
	return errors.Join(append(faults, err)...)
}
