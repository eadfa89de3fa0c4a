package output

import (
	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// workerItems says who sends the load. It is empty for a single machine.
func workerItems(workers []matrix.WorkerInfo) []doc.Item {
	if len(workers) == 0 {
		return nil
	}
	item := doc.Item{Text: "Load from " + human.Plural(len(workers), "worker") + ":"}
	for _, worker := range workers {
		item.Details = append(item.Details, worker.String())
	}
	return []doc.Item{item}
}
