package output_test

import (
	"log"
	"os"

	"benchmatrix/matrix"
	"benchmatrix/output"
)

func Example() {
	row := func(concurrency int, status matrix.Status, rps float64) matrix.Row {
		return matrix.Row{
			Identity: matrix.Identity{
				Matrix: "sweep", Target: "small", Requests: 10000, Concurrency: concurrency,
				Keepalive: true, Protocol: matrix.HTTP11,
			},
			Outcome: matrix.Outcome{Status: status, RPS: matrix.Known(rps)},
		}
	}
	result := &matrix.Result{Rows: []matrix.Row{
		row(10, matrix.StatusOK, 41250.3), row(100, matrix.StatusOK, 52800), row(1000, matrix.StatusFailed, 9100),
	}}

	options := output.Options{Format: output.FormatMarkdown, View: output.ViewGrid}
	if err := output.Write(os.Stdout, result, options); err != nil {
		log.Fatal(err)
	}
	// Output:
	// All cells: matrix sweep, small, 10,000 requests, keep-alive, http/1.1.
	//
	// ## Requests per second, by concurrency
	//
	// |      10 |     100 |   1,000 |
	// |--------:|--------:|--------:|
	// |  41,250 |  52,800 |  failed |
	//
	// 3 cells: 2 ok, 1 failed.
}
