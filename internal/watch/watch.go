// Package watch keeps a placement up to date: it tells when files change, and whether
// the plan in force should then give way to another.
package watch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
)

// quiet is how long files must stay as they are before a change counts as complete.
const quiet = 150 * time.Millisecond

// Watcher follows a set of files by name. It listens to their folders, since an
// editor or a ConfigMap replaces a file instead of writing to it.
type Watcher struct {
	events *fsnotify.Watcher
	paths  []string
	list   func() []string
	seen   []stamp
}

// stamp tells one state of a file from another; info is nil if it is absent.
type stamp struct {
	path string
	info os.FileInfo
}

func (a stamp) equal(b stamp) bool {
	if a.path != b.path || a.info == nil || b.info == nil {
		return a == b
	}
	return os.SameFile(a.info, b.info) && a.info.Size() == b.info.Size() && a.info.Mode() == b.info.Mode() && a.info.ModTime().Equal(b.info.ModTime())
}

// New watches paths, which are files or folders. list returns the files among
// and in them that matter now.
func New(paths []string, list func() []string) (*Watcher, error) {
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("cannot watch files: %w", err)
	}
	w := &Watcher{events: events, paths: paths, list: list}
	if w.seen, err = w.look(); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close ends the watch.
func (w *Watcher) Close() { _ = w.events.Close() }

// look listens wherever a change could come from, and then stamps the files.
func (w *Watcher) look() ([]stamp, error) {
	folders := map[string]bool{}
	for _, path := range slices.Concat(w.paths, w.list()) {
		folders[nearestFolder(path)], folders[nearestFolder(filepath.Dir(filepath.Clean(path)))] = true, true
		if target, err := filepath.EvalSymlinks(path); err == nil {
			folders[nearestFolder(target)] = true
		}
	}
	for folder := range folders {
		if err := w.events.Add(folder); err != nil && !os.IsNotExist(err) {
			return nil, fmt.Errorf("cannot watch %s: %w", folder, err)
		}
	}
	var stamps []stamp
	for _, path := range w.list() {
		info, _ := os.Stat(path)
		stamps = append(stamps, stamp{path, info})
	}
	return stamps, nil
}

// nearestFolder returns path, or the nearest folder above it that exists.
func nearestFolder(path string) string {
	for path = filepath.Clean(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			break
		}
	}
	return path
}

// Wait returns once the files differ from what they were at the last return, or
// at New, and have stopped changing. It also returns if the file at needed, which is one
// of the paths or else empty, is absent. If ctx ends first, it returns that error.
func (w *Watcher) Wait(ctx context.Context, needed string) error {
	var settle <-chan time.Time // nil until an event comes
	previous := w.seen
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-w.events.Events:
		case err := <-w.events.Errors:
			if !errors.Is(err, fsnotify.ErrEventOverflow) { // lost events only call for a look
				return fmt.Errorf("cannot watch files: %w", err)
			}
		case <-settle:
			now, err := w.look()
			if err != nil {
				return err
			}
			settle = nil
			if slices.EqualFunc(now, w.seen, stamp.equal) {
				if _, err := os.Stat(needed); needed != "" && os.IsNotExist(err) {
					return nil
				}
				previous = now
				continue
			}
			if slices.EqualFunc(now, previous, stamp.equal) {
				w.seen = now
				return nil
			}
			previous = now
		}
		if settle == nil {
			settle = time.After(quiet)
		}
	}
}
