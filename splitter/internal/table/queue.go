package table

// queue gives a Source's rows without the blank ones, and can look ahead. Only rows that wait in it are copied.
type queue struct {
	source Source
	// rows have been read and not yet taken. The last is still the Source's own unless lastIsCopy.
	rows       []*Row
	lastIsCopy bool
	afterBlank bool
	// store takes the copies while the sample is read, and is nil afterwards.
	store *RowStore
	// err is what came after rows.
	err error
}

// read returns the Source's next row, or nil for a blank one.
func (q *queue) read() (*Row, error) {
	row, err := q.source.Next()
	if err != nil {
		q.err = err
		return nil, err
	}
	if row.IsBlank() {
		q.afterBlank = true
		return nil, nil
	}
	row.AfterBlank = row.AfterBlank || q.afterBlank
	q.afterBlank = false
	return row, nil
}

// take removes the next row and returns it. It is valid until the next call of take or extend.
func (q *queue) take() (*Row, error) {
	if len(q.rows) > 0 {
		row := q.rows[0]
		q.rows = q.rows[1:]
		return row, nil
	}
	for q.err == nil {
		if row, _ := q.read(); row != nil {
			return row, nil
		}
	}
	return nil, q.err
}

// maxBlankRows bounds how far extend looks for a row.
const maxBlankRows = 10_000

// extend reads one more row into the queue. It returns false at the end, at an error, and after very many blank rows.
func (q *queue) extend() bool {
	q.copyLast()
	for blank := 0; q.err == nil && blank < maxBlankRows; blank++ {
		if row, _ := q.read(); row != nil {
			q.rows = append(q.rows, row)
			q.lastIsCopy = false
			return true
		}
	}
	return false
}

func (q *queue) copyLast() {
	last := len(q.rows) - 1
	if last < 0 || q.lastIsCopy {
		return
	}
	if q.store != nil {
		q.rows[last] = q.store.Keep(q.rows[last])
	} else {
		q.rows[last] = q.rows[last].Clone()
	}
	q.lastIsCopy = true
}
