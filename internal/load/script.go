package load

import (
	"net/http"
	"slices"

	"golang.org/x/net/http2/hpack"

	"benchmatrix/internal/http1"
)

// script is a job's target, prepared so that sending a request builds as little as it can.
// A pass through its stages counts as one request: a URL or a mix is one stage, a page is
// the document and then its assets, and each step is a stage.
type script struct {
	stages    []stage
	endpoints []*endpoint
	// byOrigin has all that the file names, with nil for one that may not be dialled.
	byOrigin map[string]*endpoint
	// isSetup says that the stages are the steps that are sent once.
	isSetup bool

	// kinds names the tallies of Sample.Requests. byPath finds a path's, if they are paths.
	kinds  []string
	byPath map[string]int
	// hasSeveralURLs says that failures are counted for each URL.
	hasSeveralURLs bool

	target   *Target
	protocol protocolSpec
	// captures names the values of a session.
	captures []string
}

// stage is what a user fetches before going on to the next stage.
type stage struct {
	resources []*resource
	// together says that all resources are fetched, side by side. Otherwise one is drawn.
	together bool
	// weights, if set, has for each resource the sum of the weights up to its own.
	weights []float64
}

// resource is one URL: the request for it, and what a good reply looks like.
type resource struct {
	endpoint *endpoint
	// name is the URL without its password, and step the name of its step.
	name, step string
	// kind is an index into the script's kinds, if it has any.
	kind int

	// An HTTP/1 request is head and then body. A small body is part of head.
	head, body []byte
	// fields take the place of head for HTTP/2, and request for a transport that is built on net/http.
	fields  []hpack.HeaderField
	request *http.Request
	// form takes the place of those, if each request has to be filled in.
	form *form
	// draft is set in the resource that results from that.
	draft *draft

	isHead, idempotent bool
	size               *int64
	statuses           []int
	// logged is a further good status.
	logged   int
	text     *http1.Needle
	captures []capture
	// readsFields and readsBody say that cookies or captures need those parts of the reply.
	readsFields, readsBody bool
}

func (r *resource) expects(status int) bool {
	if len(r.statuses) > 0 {
		return slices.Contains(r.statuses, status)
	}
	return status/100 == 2 || status == r.logged
}

// size returns the number of resources that one pass fetches.
func (s *stage) size() int32 {
	if s.together {
		return int32(len(s.resources))
	}
	return 1
}

// draw returns the resource for the job's nth request. The draw depends on nothing
// but the seed and n, so any number of loops and machines send the same mix.
func (s *stage) draw(seed, n int64) *resource {
	if len(s.resources) == 1 {
		return s.resources[0]
	}
	hash := mix(mix(uint64(seed)) + uint64(n))
	if s.weights == nil {
		return s.resources[hash%uint64(len(s.resources))]
	}
	i, _ := slices.BinarySearch(s.weights, fraction(hash)*s.weights[len(s.weights)-1])
	return s.resources[i]
}

// mix is the SplitMix64 hash.
func mix(x uint64) uint64 {
	x *= 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// fraction turns a hash into a number above 0 and up to 1.
func fraction(hash uint64) float64 { return float64(hash>>11+1) / (1 << 53) }
