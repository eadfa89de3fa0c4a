package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"benchmatrix/internal/human"
)

// ReadAll reads r to its end, which must come within limit bytes.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it is larger than the limit of %s", human.Bytes(limit))
	}
	return data, err
}

// ReadFile reads a file or a pipe of at most limit bytes. Its error names the path.
func ReadFile(path string, limit int64) (data []byte, err error) {
	// Without O_NONBLOCK, opening a FIFO would wait for a writer for ever.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		defer file.Close()
		if err = syscall.SetNonblock(int(file.Fd()), false); err == nil {
			data, err = ReadAll(file, limit)
		}
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", human.OneLine(path), err)
	}
	return data, nil
}
