package party

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/berth-placement/berth/internal/testenv/property"
)

func TestAnyNameIsRefusedOrStaysOneToken(t *testing.T) {
	names := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"=cmd()", "a.b>*", "a b", "../x", `"$X"`, "%41", "all", "a:b"}))
	property.Check(t, func(t *rapid.T) {
		name := names.Draw(t, "name")
		id, err := New(Tenant, name)
		if err != nil {
			return
		}
		if !id.Valid() || id.Name() != name || id.Role() != Tenant || strings.ContainsAny(string(id), ".*> /\"$\\") {
			t.Fatalf("%q became %q", name, id)
		}
		if from, to := Ends(Subject(id, Bank)); from != id || to != Bank {
			t.Fatalf("the subject's ends are %q and %q", from, to)
		}
	})
	for _, name := range []string{"", "a\nb", "\x1b[2J", "\xff", strings.Repeat("a", maxName+1)} {
		if _, err := New(Tenant, name); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

func TestCredentialsAreSavedPrivatelyAndOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "risk.creds")
	issued, err := Issue(Named(Tenant, "risk"))
	if err != nil {
		t.Fatal(err)
	}
	if err := issued.Save(path); err != nil {
		t.Fatal(err)
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
	if err := (Credentials{}).Save(path); err == nil {
		t.Error("the file was replaced")
	}
	if loaded, err := Load(path, Tenant); err != nil || loaded != issued {
		t.Errorf("loaded other credentials: %v", err)
	}
	if _, err := Load(path, Server); err == nil || !strings.Contains(err.Error(), "of a tenant, not of a server") {
		t.Errorf("got %v", err)
	}
}

func FuzzCredentials(f *testing.F) {
	var seed strings.Builder
	issued, _ := Issue(Bank)
	_ = issued.Write(&seed)
	f.Add([]byte(seed.String()))
	f.Add([]byte(`{"version": 2}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := parse(data); err == nil {
			if _, err := c.Sign(data); err != nil {
				t.Fatal(err)
			}
		}
	})
}
