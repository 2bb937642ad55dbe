package query

// One evaluation may take baseSteps, plus stepsPerByte for each byte of the value. A step is about one byte read.
const (
	baseSteps     = 500_000_000
	stepsPerByte  = 100
	stepsPerChild = 16
)

// Exhausted reports whether the last Select or Holds ran out of steps. Select has then yielded only some of the values,
// and the result of Holds means nothing.
func (e *Evaluator) Exhausted() bool { return e.steps < 0 }

func (e *Evaluator) allowSteps(value []byte) { e.steps = baseSteps + stepsPerByte*int64(len(value)) }

func (e *Evaluator) spend(steps int) { e.steps -= int64(steps) }

// next moves to the next child. Once the steps are used up there are no more, which ends every loop.
func (e *Evaluator) next(c *children) bool {
	if e.Exhausted() || !c.next() {
		return false
	}
	e.spend(stepsPerChild + len(c.name) + len(c.value))
	return true
}

func (e *Evaluator) countChildren(v []byte) int {
	n := 0
	for c := childrenOf(v); e.next(&c); {
		n++
	}
	return n
}
