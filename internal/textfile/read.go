package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"benchmatrix/internal/human"
)

// patience is how long a pipe may take.
const patience = 5 * time.Second

// ReadAll reads r to its end, which must come within limit bytes.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it is larger than the limit of %s", human.Bytes(limit))
	}
	return data, err
}

// ReadFile reads at most limit bytes, from a pipe too, and never waits for long.
func ReadFile(path string, limit int64) ([]byte, error) {
	data, err := readFile(path, limit)
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", human.OneLine(path), err)
	}
	return data, nil
}

func readFile(path string, limit int64) ([]byte, error) {
	// Without O_NONBLOCK, opening a FIFO waits for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	_ = file.SetReadDeadline(time.Now().Add(patience)) // A regular file takes none, and needs none.
	data, err := ReadAll(file, limit)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, errors.New("it did not end within the limit of " + human.Duration(patience))
	case err == nil && len(data) == 0 && info.Mode()&fs.ModeNamedPipe != 0:
		return nil, errors.New("it is a pipe that nothing writes to")
	default:
		return data, err
	}
}
