package exec_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"benchmatrix/exec"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

// This loads a matrix file, runs it, and prints the result.
func Example() {
	plan, err := matrix.Load("testdata/bench.hcl", matrix.Options{})
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "results")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	result, err := exec.Run(context.Background(), plan, exec.Options{Out: filepath.Join(dir, "first")})
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range result.Rows {
		fmt.Printf("%s: %s, %d bytes\n", row.Identity, row.Status, row.Bytes.Value)
	}
	// The table has rates and latencies, which differ from run to run.
	if err := output.Write(os.Stderr, result, output.Options{}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// page, 100 requests, 1 connection: ok, 150000 bytes
	// page, 100 requests, 10 connections: ok, 150000 bytes
}
