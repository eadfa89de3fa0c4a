package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"benchmatrix/internal/human"
	"benchmatrix/internal/limit"
	"benchmatrix/internal/load"
	"benchmatrix/internal/sender"
	"benchmatrix/internal/weburl"
)

// Allowed is the addresses that a worker may connect to.
type Allowed []netip.Prefix

// ParseAllowed takes CIDR blocks and single addresses.
func ParseAllowed(texts []string) (Allowed, error) {
	var allowed Allowed
	for _, text := range texts {
		text = strings.TrimSpace(text)
		prefix, err := netip.ParsePrefix(text)
		if address, single := netip.ParseAddr(text); single == nil {
			prefix, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("--allow %q is neither an address nor a block such as 10.0.0.0/24", text)
		}
		if prefix != prefix.Masked() {
			return nil, fmt.Errorf("--allow %s is ambiguous: write %s for the whole block, or %s for the one address", text, prefix.Masked(), prefix.Addr())
		}
		if prefix.Addr().Is4In6() {
			prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
		}
		allowed = append(allowed, prefix)
	}
	if len(allowed) == 0 {
		return nil, errors.New("a worker needs --allow, with the addresses that it may send load to, such as 10.0.0.0/24")
	}
	return allowed, nil
}

func (a Allowed) String() string {
	texts := make([]string, len(a))
	for i, prefix := range a {
		texts[i] = prefix.String()
	}
	return strings.Join(texts, ", ")
}

// contains reports whether an address is allowed. The unspecified address never is,
// as the kernel would turn it into another.
func (a Allowed) contains(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	return !address.IsUnspecified() && slices.ContainsFunc(a, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

// forbiddenError is a refusal by the worker's own rules.
type forbiddenError struct{ error }

var errUnixSocket = forbiddenError{errors.New("a worker dials no Unix socket")}

// lookup returns the allowed addresses of a name. A worker dials no others, so a name
// cannot point elsewhere between the check and the load.
func (a Allowed) lookup(ctx context.Context, dial string) ([]netip.AddrPort, error) {
	if isUnix(dial) {
		return nil, errUnixSocket
	}
	found, err := sender.Lookup(ctx, dial)
	if err != nil {
		return nil, err
	}
	allowed := slices.DeleteFunc(slices.Clone(found), func(address netip.AddrPort) bool { return !a.contains(address.Addr()) })
	if len(allowed) == 0 {
		return nil, forbiddenError{fmt.Errorf("%s is outside its --allow %s", found[0].Addr(), a)}
	}
	return allowed, nil
}

func isUnix(dial string) bool {
	_, ok := weburl.UnixPath(dial)
	return ok
}

// permit checks a job against the caps, and gives it their deadline. Its addresses
// are checked by lookup, when the job is prepared.
func (w *Worker) permit(job *load.Job) error {
	dials, err := job.Target.Dials()
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(dials, isUnix):
		return errUnixSocket
	case job.Concurrency > limit.MaxConcurrency || job.Connections() > limit.MaxConcurrency:
		return errors.New("the job has more than " + human.Plural(limit.MaxConcurrency, "connection"))
	case job.Streams > limit.MaxStreams || job.Concurrency*job.Streams > limit.MaxConcurrency:
		return fmt.Errorf("the job has more than %s on a connection, or %s in all", human.Plural(limit.MaxStreams, "stream"), human.Count(limit.MaxConcurrency))
	case job.Part.Count > max(job.Concurrency, 1):
		// The engine would make the share larger than the caps take it for.
		return errors.New("the job has more parts than users")
	}
	if err := findPeak(job.Target.Replay); err != nil {
		return err
	}
	if refusal := w.Caps.Refusal(*job, job.Part); refusal != "" {
		return errors.New(refusal)
	}
	w.Caps.Bound(job)
	return nil
}
