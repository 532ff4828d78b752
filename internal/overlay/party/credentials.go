package party

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/nats-io/nkeys"

	"github.com/berth-placement/berth/internal/format/text"
)

const credentialsVersion = 1

// Credentials let one party connect. They are a secret.
type Credentials struct {
	Version int `json:"version"`
	Party   ID  `json:"party"`
	// Seed is the private half of a NATS user's NKey.
	Seed string `json:"seed"`
}

// Member is what the bank and NATS know of a party.
type Member struct {
	Party ID
	// Key is the public half of its NKey.
	Key string
}

// Issue makes new credentials.
func Issue(id ID) (Credentials, error) {
	pair, err := nkeys.CreateUser()
	if err != nil {
		return Credentials{}, err
	}
	seed, err := pair.Seed()
	return Credentials{credentialsVersion, id, string(seed)}, err
}

// Member returns the public side of the credentials.
func (c Credentials) Member() (Member, error) {
	pair, err := nkeys.FromSeed([]byte(c.Seed))
	if err != nil {
		return Member{}, err
	}
	key, err := pair.PublicKey()
	if err == nil && !nkeys.IsValidPublicUserKey(key) {
		err = nkeys.ErrInvalidSeed
	}
	return Member{c.Party, key}, err
}

// Sign answers a NATS server's challenge.
func (c Credentials) Sign(nonce []byte) ([]byte, error) {
	pair, err := nkeys.FromSeed([]byte(c.Seed))
	if err != nil {
		return nil, err
	}
	return pair.Sign(nonce)
}

// Write encodes the credentials as Load reads them.
func (c Credentials) Write(w io.Writer) error { return json.NewEncoder(w).Encode(c) }

// Save writes a new file that only its owner can read. It replaces none.
func (c Credentials) Save(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return text.File{Name: path}.Errorf(0, "the file exists, and credentials never replace one")
	} else if err != nil {
		return err
	}
	if err := errors.Join(c.Write(file), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// Load reads the credentials of a party in the given role.
func Load(path string, role Role) (Credentials, error) {
	file, err := text.Open(os.Stdin, path)
	if err != nil {
		return Credentials{}, err
	}
	c, err := parse(file.Data)
	switch {
	case err != nil:
		return c, file.Errorf(0, "%v", err)
	case c.Party.Role() != role:
		return c, file.Errorf(0, "these are the credentials of a %s, not of a %s", c.Party.Role(), role)
	}
	return c, nil
}

// parse gives errors that quote nothing of the data, which may be a secret.
func parse(data []byte) (c Credentials, err error) {
	err = json.Unmarshal(data, &c)
	if c.Version > credentialsVersion {
		return c, fmt.Errorf("the credentials have version %d, but this berth reads up to %d", c.Version, credentialsVersion)
	}
	if _, badSeed := c.Member(); err != nil || badSeed != nil || !c.Party.Valid() {
		return c, errors.New("not credentials from 'berth bank enroll'")
	}
	return c, nil
}
