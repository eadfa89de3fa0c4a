package measure

import (
	"fmt"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// warmingCache notes that the later repeats were severalfold faster than the first.
func warmingCache(c *matrix.Cell, row *matrix.Row, measurements []*Measurement) string {
	speedUp, found := compare.FindSpeedUp(row)
	if delayed, _ := diagnose.ClientDelay(measurements[0].Findings); !found || delayed || c.Search != nil {
		return ""
	}
	figures := "%s rps and later ones %s"
	if speedUp.Metric == matrix.MetricP50 {
		figures = "a p50 of %s ms and later ones %s ms"
	}
	advice := "Put ${each.id} in the URL to measure without the cache, or set warmup to measure with it."
	if isReplay(c) {
		advice = "Set warmup to measure with the cache filled."
	}
	return fmt.Sprintf("a cache may be warming: the first repeat had "+figures+", and the cell's figures mix both. %s",
		human.Number(speedUp.First), human.Number(speedUp.Later), advice)
}
