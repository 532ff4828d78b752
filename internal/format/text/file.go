// Package text opens the files that users give, and reads them as tokens.
// Every fault that it reports is a *model.InputError.
package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/berth-placement/berth/model"
)

// MaxBytes is the size limit of any input file.
const MaxBytes = 1 << 30

// Stdin is the path that stands for standard input.
const Stdin = "-"

// File is an input held in memory, without a byte order mark. If the mark said
// UTF-16, Data has been converted to UTF-8.
type File struct {
	Name string
	Data []byte
}

// Open reads the file at path, or stdin if path is Stdin.
func Open(stdin io.Reader, path string) (File, error) {
	if path == Stdin {
		return Read("<stdin>", stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return File{}, Unreadable(path, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return File{}, Unreadable(path, err)
	}
	return read(path, file, info.Size())
}

// Read reads all of r. name stands for it in errors.
func Read(name string, r io.Reader) (File, error) { return read(name, r, 0) }

func read(name string, r io.Reader, size int64) (File, error) {
	if size <= MaxBytes {
		buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		if _, err := buffer.ReadFrom(io.LimitReader(r, MaxBytes+1)); err != nil {
			return File{}, Unreadable(name, err)
		}
		if buffer.Len() <= MaxBytes {
			return Decode(name, buffer.Bytes())
		}
	}
	return File{}, File{Name: name}.Errorf(0, "the file is larger than the limit of %d MiB", MaxBytes>>20)
}

// Decode makes a File of bytes that are already in memory, and may share them.
func Decode(name string, data []byte) (File, error) {
	if len(data) == 0 || data[0] < 0xef { // every byte order mark starts higher
		return File{Name: name, Data: data}, nil
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return File{}, Unreadable(name, err)
	}
	return File{Name: name, Data: decoded}, nil
}

// Unreadable reports a file or folder that cannot be read.
func Unreadable(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return File{Name: name}.Errorf(0, "%v", err)
}

// Errorf reports a fault on a line of the file, or in all of it if line is 0.
func (f File) Errorf(line int, format string, args ...any) error {
	return &model.InputError{
		Position: model.Position{File: f.Name, Line: line},
		Cause:    fmt.Sprintf(format, args...),
	}
}

// LineAt returns the line, from 1, that holds the byte at offset. It takes
// time in proportion to offset.
func (f File) LineAt(offset int) int {
	return 1 + bytes.Count(f.Data[:min(offset, len(f.Data))], []byte{'\n'})
}
