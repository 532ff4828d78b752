package ledger

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth-placement/berth/internal/overlay/party"
)

var risk, formula, rack = party.Named(party.Tenant, "risk"), party.Named(party.Tenant, "=cmd()"), party.Named(party.Server, "rack")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T) (*Ledger, string) {
	path := filepath.Join(t.TempDir(), "a ?#%ledger.db")
	l := must(Open(path))
	t.Cleanup(func() { l.Close() })
	return l, path
}

func period(number int64, transfers ...Transfer) Period {
	return Period{Number: number, Closed: time.Unix(0, 0), Transfers: transfers, State: []byte(`{}`)}
}

func TestAPeriodCommitsWholeAndOnce(t *testing.T) {
	l, _ := open(t)
	payment := Transfer{Payment, risk, 5}
	if err := l.Commit(period(1, payment, Transfer{Hosting, rack, 2})); err != nil {
		t.Fatal(err)
	}
	for name, p := range map[string]Period{
		"again":           period(1, payment),
		"after a gap":     period(3, payment),
		"failing halfway": period(2, Transfer{Rebate, risk, 1}, payment, payment),
	} {
		if l.Commit(p) == nil {
			t.Errorf("a period was committed %s", name)
		}
	}
	last, state, err := l.Last()
	if all := must(l.Statement("", 0)); err != nil || last != 1 || string(state) != "{}" || len(all.Entries) != 4 || all.Millionths.Sign() != 0 {
		t.Errorf("last period %d, state %s, %+v, %v", last, state, all, err)
	}
	if surplus := must(l.Statement(party.Bank, 1)).Millionths; surplus.Int64() != 3 {
		t.Errorf("the bank holds %v", surplus)
	}
}

func TestBalancesPassTheRangeOfOneEntry(t *testing.T) {
	l, _ := open(t)
	for number := range int64(8) {
		if err := l.Commit(period(number+1, Transfer{Payment, risk, 1 << 61})); err != nil {
			t.Fatal(err)
		}
	}
	if got := Decimal(must(l.Statement(risk, 0)).Millionths); got != "-18446744073709.551616" {
		t.Errorf("the balance is %s", got)
	}
}

func TestAuditFindsDamage(t *testing.T) {
	for damage, want := range map[string]string{
		`UPDATE entries SET amount = 6 WHERE amount = 5 AND period = 2`:              "period 2 does not balance",
		`DELETE FROM entries WHERE period = 2`:                                       "period 2 is incomplete",
		`DELETE FROM entries WHERE period = 1; DELETE FROM periods WHERE number = 1`: "period 1 is missing",
	} {
		l, _ := open(t)
		if err := errors.Join(l.Commit(period(1)), l.Commit(period(2, Transfer{Payment, risk, 5})), l.Audit()); err != nil {
			t.Fatal(err)
		}
		must(l.db.Exec(damage))
		if err := l.Audit(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after %s: %v", damage, err)
		}
	}
}

func TestCSVKeepsNamesAsText(t *testing.T) {
	l, _ := open(t)
	if err := l.Commit(period(1, Transfer{Payment, formula, 1500000})); err != nil {
		t.Fatal(err)
	}
	var csv strings.Builder
	want := `period,closed,repeated,role,name,other,kind,amount
1,1970-01-01T00:00:00Z,false,tenant,'=cmd(),bank,payment,-1.500000
1,1970-01-01T00:00:00Z,false,bank,bank,'=cmd(),payment,1.500000
`
	if err := must(l.Statement("", 1)).WriteCSV(&csv); err != nil || csv.String() != want {
		t.Errorf("got %s, %v", &csv, err)
	}
}

func TestEnrolment(t *testing.T) {
	l, _ := open(t)
	m, deliver := party.Member{Party: risk, Key: "U1"}, func() error { return nil }
	if l.Enroll(m, func() error { return os.ErrPermission }) == nil || len(must(l.Members())) != 0 {
		t.Error("a member was enrolled without its credentials")
	}
	if l.Enroll(m, deliver) != nil || l.Enroll(party.Member{Party: risk, Key: "U2"}, deliver) == nil || must(l.Members())[0] != m {
		t.Error("a name must be enrolled exactly once")
	}
	if l.Revoke(risk) != nil || l.Revoke(risk) == nil || len(must(l.Members())) != 0 {
		t.Error("a name must be revoked exactly once")
	}
}

func TestOtherFilesAreRefusedAndKept(t *testing.T) {
	for change, want := range map[string]string{
		`PRAGMA user_version = 99`:  "schema version 99",
		`PRAGMA application_id = 7`: "not a berth ledger",
		``:                          "not a database",
	} {
		l, path := open(t)
		must(l.db.Exec(change))
		l.Close()
		if change == "" {
			must(0, os.WriteFile(path, []byte(strings.Repeat("nodes: []\n", 50)), 0o600))
		}
		before := string(must(os.ReadFile(path)))
		if _, err := Open(path); err == nil || !strings.Contains(err.Error(), want) || string(must(os.ReadFile(path))) != before {
			t.Errorf("after %q: %v", change, err)
		}
	}
}

func TestALedgerThatCannotBeOpenedInPlaceIsReadFromACopy(t *testing.T) {
	live, backup := filepath.Join(t.TempDir(), "ledger.db"), filepath.Join(t.TempDir(), "ledger.db")
	l, err := Open(live)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	// The period is only in the write-ahead log. A link to nowhere in place of the index stops
	// SQLite as a read-only folder does, and stops root too.
	if err := errors.Join(l.Commit(Period{Number: 1, State: []byte("{}")}), copyIfThere(backup, live), copyIfThere(backup+"-wal", live+"-wal"),
		os.Symlink(filepath.Join(backup, "nowhere"), backup+"-shm")); err != nil {
		t.Fatal(err)
	}
	read, err := OpenToRead(backup)
	if err != nil {
		t.Fatal(err)
	}
	defer read.Close()
	if last, _, err := read.Last(); last != 1 || err != nil || read.copyDir == "" {
		t.Errorf("the last period is %d, from %q; error %v", last, read.copyDir, err)
	}
}
