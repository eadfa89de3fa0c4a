package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"

	"benchmatrix/internal/testbed"
)

// roundTrip fails if a key of the message is unknown, or is written back differently.
func roundTrip[T request | response](t *testing.T, message string) {
	t.Helper()
	var decoded T
	testbed.Must(t, decode([]byte(message), &decoded))
	got, err := encode(&decoded)
	testbed.Must(t, err)
	var want bytes.Buffer
	testbed.Must(t, json.Compact(&want, []byte(message)))
	if !bytes.Equal(got, want.Bytes()) {
		t.Errorf("got  %s\nwant %s", got, &want)
	}
}

func TestTheWireFormatIsThatOfRelease1(t *testing.T) {
	roundTrip[request](t, `{"verb": "order", "run": "r", "expires": 1, "controller": "c", "dial": "d", "connections": 2,
		"order": 3, "ended": 4, "offset": 5, "piece": "AA==", "at": 6, "part": {"Index": 7, "Count": 8}, "windows": 9}`)
	roundTrip[response](t, `{"now": 1, "last_order": 2, "busy_with": "b", "refusal": "r", "lapsed": true, "ready": true,
		"finished": 3, "good": 4, "started": 5}`)

	var resp response
	testbed.Must(t, decode([]byte(`{"view": {"unix_path": "p"}, "share": {"sample": {"ok": 1}}, "windows": [{"ok": 2}]}`), &resp))
	if resp.Client == nil || resp.Client.UnixPath != "p" || resp.Result == nil || resp.Result.Sample.OK != 1 || len(resp.Windows) != 1 {
		t.Errorf("the response was read as %+v", resp)
	}
	ops := fmt.Sprint([]op{opClock, opClaim, opRelease, opInspect, opUpload, opPrepare, opReady, opStart, opPoll, opCancel})
	if want := "[clock claim release look upload order ready start poll cancel]"; ops != want {
		t.Errorf("the ops are %s, want %s", ops, want)
	}
}
