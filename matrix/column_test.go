package matrix

import (
	"reflect"
	"slices"
	"testing"
)

func TestColumnsReadAndWrite(t *testing.T) {
	const refused = "refused"
	for _, test := range []struct{ column, text, want string }{
		{"requests", "1.00E+05", "100000"}, {"requests", "1.5", refused}, {"requests", "-1", refused}, {"requests", "", ""},
		{"duration_s", "1.14", "1.14"}, {"duration_s", "1e30", refused}, {"keepalive", "", "true"}, {"KeepAlive", "FALSE", "false"},
		{"protocol", "", "http/1.1"}, {"protocol", "h4", refused}, {"workers", "8", "8"}, {"ok", "0", "0"}, {"ok", "", ""},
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

func TestZeroColumn(t *testing.T) {
	var column Column
	if text, err := column.Text(&Row{}), column.Set(&Row{}, "1"); text != "" || err == nil {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestEachFieldOfIdentityTellsCellsApart(t *testing.T) {
	columnTexts := func(id Identity) (texts []string) {
		for _, column := range IdentityColumns([]string{StreamsAxis, "x"}) {
			texts = append(texts, column.Text(&Row{Identity: id}))
		}
		return texts
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Identity]()) {
		var zero, changed Identity
		switch value := reflect.ValueOf(&changed).Elem().FieldByIndex(field.Index); {
		case field.Name == "Axes":
			changed.Axes = []AxisValue{{"x", "1"}}
		case value.Kind() == reflect.String:
			value.SetString("x")
		case value.Kind() == reflect.Bool:
			value.SetBool(true)
		default:
			value.Set(reflect.ValueOf(2).Convert(field.Type))
		}
		if changed.cellKey() == zero.cellKey() && field.Name != "Axes" {
			t.Errorf("cellKey lacks %s", field.Name)
		}
		if changed.Key() == zero.Key() {
			t.Errorf("Key lacks %s", field.Name)
		}
		if slices.Equal(columnTexts(changed), columnTexts(zero)) {
			t.Errorf("no column has %s", field.Name)
		}
	}
}

func TestEachCombinationOfAxesIsACell(t *testing.T) {
	source, want := someLoad+"load {}\nload {}\n", []string{"a, 100 requests, 10 connections"}
	for _, axis := range []string{"v", "w", "x", "y", "z"} {
		source += "axis \"" + axis + "\" { values = [1, 2] }\n"
		var longer []string
		for _, name := range want {
			longer = append(longer, name+", "+axis+"=1", name+", "+axis+"=2")
		}
		want = longer
	}
	wantEqual(t, want, namesOf(mustLoad(t, inMatrix(source), Options{})))
}
