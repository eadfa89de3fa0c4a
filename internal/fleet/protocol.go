// Package fleet sends one job from several machines, over NATS.
//
// The controller sends requests and workers respond. A worker publishes nothing but
// responses, so it needs no permission that would let it start load elsewhere. After a
// lost message any request can be repeated, except a job's upload: a job runs only once.
package fleet

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"net/netip"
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
	protocolVersion = "1.2.0"

	// WorkerSubjects is the prefix of the subjects that carry requests.
	WorkerSubjects = "benchmatrix.worker"
	// InboxSubjects is the prefix of the subjects that carry responses.
	InboxSubjects = "benchmatrix.inbox"

	// lease is how long a worker goes on without a request from its controller.
	lease     = 4 * time.Second
	heartbeat = 500 * time.Millisecond
	// maxPollWait is how long a worker holds back a response while it has nothing new.
	maxPollWait = 200 * time.Millisecond

	// maxMessage bounds a job, and any message once it is decompressed.
	maxMessage = 250_000_000
)

var errTooLarge = errors.New("the job is larger than " + human.Bytes(maxMessage))

// op is what a request asks for. Its values and the JSON keys below are the wire format.
type op string

const (
	// opClock needs no claim. It renews the lease of a run that has one.
	opClock   op = "clock"
	opClaim   op = "claim"
	opRelease op = "release"
	opInspect op = "look"
	// opUpload brings a chunk of a job. opPrepare brings the last, and sets the job up.
	opUpload  op = "upload"
	opPrepare op = "order"
	opReady   op = "ready"
	opStart   op = "start"
	opPoll    op = "poll"
	opCancel  op = "cancel"
)

// workerTime is a reading of one worker's monotonic clock. No wall clock is
// involved anywhere, so the machines need not agree on the time of day.
type workerTime time.Duration

// request is a message from the controller to a worker.
type request struct {
	Op  op     `json:"verb"`
	Run string `json:"run,omitempty"`
	// Expires is when the request becomes void.
	Expires workerTime `json:"expires,omitempty"`

	// Controller says who claims the worker, for its log and for others who try.
	Controller  string       `json:"controller,omitempty"`
	Dial        string       `json:"dial,omitempty"`
	Connections int          `json:"connections,omitempty"`
	Sources     []netip.Addr `json:"sources,omitempty"`

	// JobID numbers a job. A worker takes only IDs above all that it has seen.
	JobID int64 `json:"order,omitempty"`
	// EndedJobID stops the job with this ID or a lower one, in case its opCancel was lost.
	EndedJobID int64      `json:"ended,omitempty"`
	Offset     int        `json:"offset,omitempty"`
	Chunk      []byte     `json:"piece,omitempty"`
	At         workerTime `json:"at,omitempty"`
	// Part comes beside the job, which is then the same for all workers.
	Part load.Part `json:"part,omitzero"`
	// Windows is the number of windows that the controller has received.
	Windows int `json:"windows,omitempty"`
}

// response is a worker's reply to a request.
type response struct {
	Now       workerTime `json:"now"`
	LastJobID int64      `json:"last_order,omitempty"`
	// BusyWith names the controller of another run that holds the worker.
	BusyWith string `json:"busy_with,omitempty"`
	// Refusal is why the worker will not or cannot do it.
	Refusal string `json:"refusal,omitempty"`
	// Expired says that the request, the claim or the job is no longer valid.
	Expired bool `json:"lapsed,omitempty"`

	Client *sender.ClientInfo `json:"view,omitempty"`

	// Ready says that the job is prepared, and waits for its start.
	Ready bool `json:"ready,omitempty"`

	Finished int64         `json:"finished,omitempty"`
	Good     int64         `json:"good,omitempty"`
	Windows  []load.Window `json:"windows,omitempty"`
	// Result comes when the job has ended and all its windows are delivered.
	Result  *sender.WorkerResult `json:"share,omitempty"`
	Started workerTime           `json:"started,omitempty"`
}

// encode returns a message as JSON, compressed if it is large, as NATS servers take 1 MB by default.
func encode[T request | response](message *T) ([]byte, error) {
	data, err := json.Marshal(message)
	if err != nil || len(data) < 64<<10 {
		return data, err
	}
	return compress(data)
}

func decode[T request | response](data []byte, into *T) (err error) {
	if data, err = decompress(data); err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// encodeJob returns a line of JSON and then the target's body, which would be large and slow in JSON.
func encodeJob(job load.Job) ([]byte, error) {
	body := job.Target.Body
	job.Target.Body = nil
	data, err := json.Marshal(job)
	if data = slices.Concat(data, []byte("\n"), body); err != nil || len(data) <= maxChunk {
		return data, err
	}
	return compress(data)
}

func decodeJob(data []byte) (job load.Job, err error) {
	if data, err = decompress(data); err != nil {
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

func decompress(data []byte) ([]byte, error) {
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
