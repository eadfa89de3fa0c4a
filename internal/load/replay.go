package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"time"

	"benchmatrix/internal/accesslog"
)

// Replay is an access log to send again.
type Replay struct {
	// File is the log's path, of which the first Size bytes count, as it may be growing.
	// A worker is sent Log in its place, and never opens a file.
	File string `json:"-"`
	Size int64  `json:"-"`
	Log  []byte

	Speed   float64
	Methods []string
	// Summary is that of the whole log. Its busiest paths get a tally of their own.
	accesslog.Summary
}

// Open returns the log's content.
func (r *Replay) Open() (io.ReadCloser, error) {
	if r.File == "" {
		return io.NopCloser(bytes.NewReader(r.Log)), nil
	}
	file, err := os.Open(r.File)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{&exactReader{file, r.Size}, file}, nil
}

// exactReader reads so many bytes, and fails if there are fewer.
type exactReader struct {
	io.Reader
	left int64
}

func (r *exactReader) Read(into []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	n, err := r.Reader.Read(into[:min(int64(len(into)), r.left)])
	if r.left -= int64(n); errors.Is(err, io.EOF) {
		err = errors.New("the file has become shorter since the run began")
	}
	return n, err
}

// AtSpeed returns how long a stretch of the log takes.
func (r *Replay) AtSpeed(logged time.Duration) time.Duration {
	return time.Duration(math.Min(float64(logged)/r.Speed, float64(never/2)))
}

const (
	// The reader stays this many entries ahead, which bridges the time that it takes over a busy second.
	replayBatch, replayBatches = 256, 64
)

// replayFeed is the schedule of a replay. A goroutine reads the log, so that the loop waits for no disk.
type replayFeed struct {
	batches chan feedBatch
	cancel  context.CancelFunc
	reading sync.WaitGroup

	// entry is that of request seq, with its time at the replay's speed. batch has those after it.
	entry accesslog.Entry
	seq   int64
	batch feedBatch
	// end and err are those of the last batch, once the loop has come to it.
	end instant
	err error
}

type feedBatch struct {
	entries []accesslog.Entry
	// isLast says that the job ends after these. end is when the log's next request would be due.
	isLast bool
	end    instant
	err    error
}

func openReplay(job *Job) (*replayFeed, error) {
	log, err := job.Target.Replay.Open()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	f := &replayFeed{batches: make(chan feedBatch, replayBatches), cancel: cancel, seq: -1}
	f.reading.Go(func() {
		defer log.Close()
		f.read(ctx, job, log)
	})
	f.due(0) // The clock must not start before the first entry is there.
	return f, nil
}

// read sends on the entries of the job's part.
func (f *replayFeed) read(ctx context.Context, job *Job, log io.Reader) {
	replay := job.Target.Replay
	reader, err := accesslog.NewReader(log, replay.Methods)
	var batch feedBatch
	for n := int64(0); !batch.isLast && ctx.Err() == nil; n++ {
		var entry accesslog.Entry
		if err == nil {
			entry, err = reader.Next()
		}
		at := replay.AtSpeed(entry.At)
		switch {
		case errors.Is(err, io.EOF):
			batch.isLast, batch.end = true, replay.AtSpeed(replay.Length)
		case err != nil:
			batch.isLast, batch.err = true, fmt.Errorf("reading the log to replay: %w", err)
		case n == job.maxRequests() || job.Duration > 0 && at >= job.Duration:
			batch.isLast, batch.end = true, at
		default:
			if entry.At = at; n%int64(max(job.Part.Count, 1)) == int64(job.Part.Index) {
				batch.entries = append(batch.entries, entry)
			}
		}
		if job.Duration > 0 {
			batch.end = min(batch.end, job.Duration)
		}
		if batch.isLast || len(batch.entries) == replayBatch {
			select {
			case f.batches <- batch:
			case <-ctx.Done():
			}
			batch.entries = make([]accesslog.Entry, 0, replayBatch)
		}
	}
}

func (f *replayFeed) due(seq int64) instant {
	for f.seq < seq {
		switch {
		case len(f.batch.entries) > 0:
			f.seq, f.entry, f.batch.entries = f.seq+1, f.batch.entries[0], f.batch.entries[1:]
		case f.batch.isLast:
			f.end, f.err = f.batch.end, f.batch.err
			return never
		default:
			f.batch = <-f.batches
		}
	}
	return f.entry.At
}

func (*replayFeed) dueBefore(instant) int64 { return 0 }

func (f *replayFeed) close() {
	f.cancel()
	f.reading.Wait()
}
