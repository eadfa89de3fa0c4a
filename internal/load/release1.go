package load

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
)

// UnmarshalJSON reads a failure from a journal or a worker, of this release or of release 1.
func (f *Failure) UnmarshalJSON(data []byte) error {
	type fields Failure
	if err := json.Unmarshal(data, (*fields)(f)); err != nil {
		return err
	}
	if f.Quote[0] < 0 || f.Quote[1] > len(f.Reason) {
		return errors.New("a failure's quote lies outside its reason")
	}
	if f.Status == 0 && f.Quote == [2]int{} {
		f.upgrade()
	}
	return nil
}

// upgrade recovers the facts that release 1 kept only in the reason's text. Its
// wording is repeated here, so that today's is free to change.
func (f *Failure) upgrade() {
	switch {
	case f.Reason == "for other reasons" || f.Reason == "the socket's accept queue is full":
	case f.Fault == FaultStatus:
		f.Status, _ = strconv.Atoi(strings.TrimPrefix(f.Reason, "status "))
	case f.Fault == FaultBody && f.Reason == "body without the expected text":
		f.Fault = FaultContent
	case f.Fault == FaultOther:
		f.Quote = [2]int{0, len(f.Reason)}
	case f.Fault == FaultTLS:
		for _, prefix := range []string{"TLS failure: ", "the TLS certificate is not valid: ", "the TLS certificate is not for "} {
			if quote, ok := strings.CutPrefix(f.Reason, prefix); ok {
				quote = strings.TrimSuffix(quote, " (set server_name in the tls block)")
				f.Quote = [2]int{len(prefix), len(prefix) + len(quote)}
			}
		}
	}
}
