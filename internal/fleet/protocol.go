// Package fleet sends one job from several machines, over NATS.
//
// The controller asks and workers answer: a worker publishes nothing but
// replies, so it needs no right that would let it give orders. Every question
// can be asked again after a lost message, except for an order, which works once.
package fleet

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/internal/sender"
)

const (
	// Workers are found as a service of NATS's own services API.
	serviceName = "benchmatrix-worker"
	// protocolVersion tells apart two builds that both call themselves "devel".
	protocolVersion = "1.0.0"

	// WorkerSubjects is the prefix of the subjects that carry requests.
	WorkerSubjects = "benchmatrix.worker"
	// InboxSubjects is the prefix of the subjects that carry responses.
	InboxSubjects = "benchmatrix.inbox"

	// lease is how long a worker goes on without word from its controller.
	lease     = 4 * time.Second
	heartbeat = 500 * time.Millisecond
	// longestPoll is how long a worker holds back a reply that has no news.
	longestPoll = 200 * time.Millisecond

	// maxMessage bounds a job, and any message once it is decompressed.
	maxMessage = 250_000_000
)

var errTooLarge = errors.New("the job is larger than " + human.Bytes(maxMessage))

// verb is what a question asks for.
type verb string

const (
	// verbClock needs no claim. It renews the lease of a run that has one.
	verbClock   verb = "clock"
	verbClaim   verb = "claim"
	verbRelease verb = "release"
	verbLook    verb = "look"
	// verbUpload brings a piece of a job, and verbOrder the last piece.
	verbUpload verb = "upload"
	verbOrder  verb = "order"
	verbReady  verb = "ready"
	verbStart  verb = "start"
	verbPoll   verb = "poll"
	verbCancel verb = "cancel"
)

// workerTime is a reading of one worker's monotonic clock. No wall clock is
// involved anywhere, so the machines need not agree on the time of day.
type workerTime time.Duration

type question struct {
	Verb verb   `json:"verb"`
	Run  string `json:"run,omitempty"`
	// Expires is when the question becomes void.
	Expires workerTime `json:"expires,omitempty"`

	// Controller says who claims the worker, for its log and for others who try.
	Controller  string `json:"controller,omitempty"`
	Dial        string `json:"dial,omitempty"`
	Connections int    `json:"connections,omitempty"`

	// Order numbers a job. A worker takes only numbers above all that it has seen.
	Order int64 `json:"order,omitempty"`
	// Ended stops the job with this number or a lower one, in case its verbCancel was lost.
	Ended  int64      `json:"ended,omitempty"`
	Offset int        `json:"offset,omitempty"`
	Piece  []byte     `json:"piece,omitempty"`
	At     workerTime `json:"at,omitempty"`
	// Part comes beside the job, which is then the same for all workers.
	Part load.Part `json:"part,omitzero"`
	// Windows is the number of them that the controller has.
	Windows int `json:"windows,omitempty"`
}

type answer struct {
	Now       workerTime `json:"now"`
	LastOrder int64      `json:"last_order,omitempty"`
	// BusyWith names the controller of another run that holds the worker.
	BusyWith string `json:"busy_with,omitempty"`
	// Refusal is why the worker will not or cannot do it.
	Refusal string `json:"refusal,omitempty"`
	// Lapsed says that the worker has given up the run or the order.
	Lapsed bool `json:"lapsed,omitempty"`

	View *sender.ClientInfo `json:"view,omitempty"`

	// Ready says that the job is prepared, and waits for its start.
	Ready bool `json:"ready,omitempty"`

	Finished int64         `json:"finished,omitempty"`
	Good     int64         `json:"good,omitempty"`
	Windows  []load.Window `json:"windows,omitempty"`
	// WorkerResult comes when the job has ended and all its windows are delivered.
	Share   *sender.WorkerResult `json:"share,omitempty"`
	Started workerTime           `json:"started,omitempty"`
}

// encode compresses what is large, as NATS servers take 1 MB by default.
func encode[T question | answer](message *T) ([]byte, error) {
	data, err := json.Marshal(message)
	if err != nil || len(data) < 64<<10 {
		return data, err
	}
	return compress(data)
}

func decode[T question | answer](data []byte, into *T) (err error) {
	if data, err = expand(data); err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// encodeJob puts the body after a line of JSON, in which it would be large and slow.
func encodeJob(job load.Job) ([]byte, error) {
	body := job.Target.Body
	job.Target.Body = nil
	data, err := json.Marshal(job)
	if data = slices.Concat(data, []byte("\n"), body); err != nil || len(data) <= largestPiece {
		return data, err
	}
	return compress(data)
}

func decodeJob(data []byte) (job load.Job, err error) {
	if data, err = expand(data); err != nil {
		return job, err
	}
	head, body, _ := bytes.Cut(data, []byte("\n"))
	err = json.Unmarshal(head, &job)
	job.Target.Body = body
	return job, err
}

func compress(data []byte) ([]byte, error) {
	if len(data) > maxMessage {
		return nil, errTooLarge
	}
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // The level is valid.
	_, _ = writer.Write(data)                                 // Memory takes every write.
	err := writer.Close()
	return packed.Bytes(), err
}

func expand(data []byte) ([]byte, error) {
	if bytes.HasPrefix(data, []byte("{")) {
		return data, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if data, err = io.ReadAll(io.LimitReader(reader, maxMessage+1)); len(data) > maxMessage {
		return nil, errTooLarge
	}
	return data, err
}
