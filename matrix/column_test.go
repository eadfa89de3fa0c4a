package matrix

import "testing"

func TestColumnsReadAndWrite(t *testing.T) {
	const refused = "refused"
	for _, test := range []struct{ column, text, want string }{
		{"requests", "1.00E+05", "100000"}, {"requests", "1.5", refused}, {"requests", "-1", refused}, {"requests", "", ""},
		{"duration_s", "1.14", "1.14"}, {"duration_s", "1e30", refused}, {"keepalive", "", "true"}, {"KeepAlive", "FALSE", "false"},
		{"protocol", "", "http/1.1"}, {"protocol", "h3", refused}, {"workers", "8", "8"}, {"ok", "0", "0"}, {"ok", "", ""},
		{"bytes", "9007199254740993", "9007199254740993"}, {"rps", "1234.56789", "1234.57"}, {"rps", "NaN", refused},
		{"rps_runs", "1  2.5", "1 2.5"}, {"cause", "Server_Down new_code", "server_down new_code"},
	} {
		column, err := FindColumn(Columns([]string{"workers"}), test.column)
		if err != nil {
			t.Fatal(err)
		}
		var row Row
		got := refused
		if column.Set(&row, test.text) == nil {
			got = column.Text(&row)
		}
		if got != test.want {
			t.Errorf("%s = %q: got %q, want %q", test.column, test.text, got, test.want)
		}
	}
}

func TestIdentityKey(t *testing.T) {
	a := Identity{Target: "t", Concurrency: 1, Axes: []AxisValue{{"x", "1"}, {"y", "2"}}}
	reordered, other := a, a
	reordered.Axes = []AxisValue{{"y", "2"}, {"z", ""}, {"x", "1"}}
	other.Concurrency = 2
	wantEqual(t, a.Key(), reordered.Key())
	wantEqual(t, a.Key("concurrency"), other.Key("concurrency"))
	if a.Key() == other.Key() {
		t.Error("different cells have one key")
	}
}
