package output

import (
	"benchmatrix/internal/human"
	"benchmatrix/internal/present"
	"benchmatrix/internal/table"
	"benchmatrix/matrix"
)

// workerItems says who sends the load. It is empty for a single machine.
func workerItems(workers []matrix.WorkerInfo) []table.Item {
	if len(workers) == 0 {
		return nil
	}
	item := table.Item{Text: "Load from " + human.Plural(len(workers), "worker") + ":"}
	for _, worker := range workers {
		item.Details = append(item.Details, present.Worker(worker))
	}
	return []table.Item{item}
}

func workerList(workers []matrix.WorkerInfo) table.Document {
	if len(workers) == 0 {
		return nil
	}
	return table.Document{table.List{Items: workerItems(workers)}}
}
