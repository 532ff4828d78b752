package format

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteFile replaces the file at path with what write produces. If write or
// the system fails, the old file stays whole. A symbolic link is followed, and
// a device or a pipe is written in place.
func WriteFile(path string, write func(io.Writer) error) error {
	err := writeFile(path, write)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write %s: %w", path, pathErr.Err) // not the temporary file's name
	}
	return err
}

func writeFile(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		device, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(writeBuffered(device, write), device.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return replace(path, write)
}

// replace writes a hidden file beside path, and renames it once it is on disk. The new file
// takes the old one's permissions. The usual library for this, renameio, lacks Windows.
func replace(path string, write func(io.Writer) error) error {
	permissions := fs.FileMode(0o666) // less the umask
	old, absent := os.Stat(path)
	if absent == nil {
		permissions = old.Mode().Perm()
	}
	draft, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".berth-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }() // it is gone already if all went well
	if absent == nil {
		_ = draft.Chmod(permissions) // undoes the umask, on the file systems that have permissions
	}
	if err := cmp.Or(writeBuffered(draft, write), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func writeBuffered(w io.Writer, write func(io.Writer) error) error {
	buffered := bufio.NewWriter(w)
	if err := write(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}
