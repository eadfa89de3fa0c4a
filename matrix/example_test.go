package matrix_test

import (
	"fmt"
	"log"

	"benchmatrix/matrix"
)

func ExampleLoad() {
	plan, err := matrix.Load("../examples/quickstart.hcl", matrix.Options{BaseURL: "http://127.0.0.1:8080"})
	if err != nil {
		log.Fatal(err)
	}
	if plan, err = plan.Filter([]string{"target=small"}); err != nil {
		log.Fatal(err)
	}
	for _, cell := range plan.Matrices[0].Cells {
		fmt.Println(cell.ID)
	}
	// Output:
	// small, 2,000 requests, 1 connection
	// small, 2,000 requests, 10 connections
	// small, 2,000 requests, 100 connections
}
