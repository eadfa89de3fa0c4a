package store

import "benchmatrix/matrix"

// Import writes a finished run of rows that another tool measured, and returns
// its folder, still open. The journal holds their outcomes, with no samples.
func Import(dir string, info matrix.RunInfo, rows []matrix.Row) (*Folder, error) {
	var plan Plan
	for _, row := range rows {
		plan.Cells = append(plan.Cells, PlannedCell{Identity: IdentityColumns(row.Identity, nil)})
	}
	f, err := Create(dir, info, plan)
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		err = f.Append(Entry{Cell: i, Round: 1, Measurement: &Measurement{}, Outcome: OutcomeColumns(rows[i].Outcome)})
	}
	if err == nil {
		f.Finished = f.Started
		err = f.Save()
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
