package service

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

var errNoRoom = errors.New("the upload was cut off to make room")

// uploads are the bodies that are still arriving. A body takes its place in the queue only
// once it is whole, so a client that stalls keeps nobody out. Until then it is charged for the
// bytes that it has sent, and when room runs out the upload that has been silent longest ends.
type uploads struct {
	// room returns the bytes that all uploads may hold.
	room func() int64

	mutex  sync.Mutex
	active []*upload // the one that has been silent longest first
	held   int64
}

type upload struct {
	all        *uploads
	body       io.Reader
	connection *http.ResponseController
	held       int64
}

// read returns a request's whole body, or errNoRoom, or the body's own error.
func (u *uploads) read(w http.ResponseWriter, body io.Reader) ([]byte, error) {
	next := &upload{all: u, body: body, connection: http.NewResponseController(w)}
	u.mutex.Lock()
	u.active = append(u.active, next)
	u.mutex.Unlock()
	data, err := io.ReadAll(next)
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if !u.remove(next) {
		return nil, errNoRoom
	}
	return data, err
}

// remove reports whether the upload was active. The caller holds the mutex.
func (u *uploads) remove(gone *upload) bool {
	i := slices.Index(u.active, gone)
	if i >= 0 {
		u.active = slices.Delete(u.active, i, i+1)
		u.held -= gone.held
	}
	return i >= 0
}

// Read implements io.Reader.
func (up *upload) Read(buffer []byte) (int, error) {
	n, err := up.body.Read(buffer)
	u := up.all
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if !u.remove(up) {
		return 0, errNoRoom
	}
	up.held += int64(n)
	u.held += up.held
	u.active = append(u.active, up)
	for u.held > u.room() {
		_ = u.active[0].connection.SetReadDeadline(time.Now()) // fails only with the connection
		u.remove(u.active[0])
	}
	return n, err
}
