package query

import (
	"regexp"
	"strconv"
	"unicode/utf8"
)

// nodes is what a condition can learn of a query's result.
type nodes struct {
	count int
	last  []byte
}

// Holds reports whether v passes the filter. A Rooted filter has its meaning only within Select.
func (e *Evaluator) Holds(f *Filter, v []byte) bool {
	e.allowSteps(v)
	return e.holds(f, v)
}

func (e *Evaluator) holds(f *Filter, v []byte) bool {
	mark := len(e.scratch)
	verdict := e.test(f.condition, v)
	e.scratch = e.scratch[:mark]
	return verdict
}

func (e *Evaluator) test(x *expr, v []byte) bool {
	switch x.op {
	case opNot:
		return !e.test(x.args[0], v)
	case opAnd, opOr:
		decisive := x.op == opOr
		for _, arg := range x.args {
			if e.test(arg, v) == decisive {
				return decisive
			}
		}
		return !decisive
	case opQuery:
		return e.find(x, v).count > 0
	case opMatch, opSearch, opLike:
		return e.matches(x, v)
	}
	a, b := e.value(x.args[0], v), e.value(x.args[1], v)
	switch x.op {
	case opEqual:
		return e.equal(a, b)
	case opIn:
		for c := childrenOf(b); !c.object && e.next(&c); {
			if e.equal(a, c.value) {
				return true
			}
		}
		return false
	}
	order, ordered := e.order(a, b)
	if !ordered {
		return x.op == opLessOrEqual && e.equal(a, b)
	}
	return order < 0 || order == 0 && x.op == opLessOrEqual
}

func (e *Evaluator) value(x *expr, v []byte) []byte {
	switch x.op {
	case opQuery:
		return e.find(x, v).last
	case opValue:
		if found := e.find(x.args[0], v); found.count == 1 {
			return found.last
		}
	case opCount:
		return e.number(e.find(x.args[0], v).count)
	case opLength:
		switch of := e.value(x.args[0], v); {
		case isString(of):
			e.spend(len(of))
			return e.number(utf8.RuneCount(e.characters(of)))
		case isArray(of) || isObject(of):
			return e.number(e.countChildren(of))
		}
	}
	return x.text
}

func (e *Evaluator) number(n int) []byte {
	mark := len(e.scratch)
	e.scratch = strconv.AppendInt(e.scratch, int64(n), 10)
	return e.scratch[mark:]
}

func (e *Evaluator) find(q *expr, v []byte) nodes {
	if !q.rooted {
		return e.findFrom(q, v)
	}
	found, known := e.fromRoot[q]
	if !known {
		found = e.findFrom(q, e.root)
		if e.fromRoot == nil {
			e.fromRoot = map[*expr]nodes{}
		}
		e.fromRoot[q] = found
	}
	return found
}

func (e *Evaluator) findFrom(q *expr, v []byte) nodes {
	if !q.singular {
		var found nodes
		e.walk(q.segments, v, func(value []byte) bool {
			found = nodes{found.count + 1, value}
			return true
		})
		return found
	}
	for i := range q.segments {
		if s := &q.segments[i].Selectors[0]; s.Kind == Name {
			v = e.member(v, s.Name)
		} else {
			v = e.element(v, s.Start)
		}
	}
	if v == nil {
		return nodes{}
	}
	return nodes{1, v}
}

func (e *Evaluator) matches(x *expr, v []byte) bool {
	subject := e.value(x.args[0], v)
	if !isString(subject) {
		// Jayway matches a number or a boolean by its text.
		return x.op == opLike && (isNumber(subject) || string(subject) == "true" || string(subject) == "false") && x.pattern.Match(subject)
	}
	e.spend(len(subject))
	pattern := x.pattern
	if x.op != opLike && x.args[1].op != opLiteral {
		pattern = e.compile(x, e.value(x.args[1], v))
	}
	return pattern != nil && pattern.Match(e.characters(subject))
}

func (e *Evaluator) compile(x *expr, source []byte) *regexp.Regexp {
	if !isString(source) {
		return nil
	}
	e.spend(len(source))
	last := e.patterns[x]
	if last.source != string(source) {
		last = compiled{string(source), compilePattern(string(e.characters(source)), x.op == opMatch)}
		if e.patterns == nil {
			e.patterns = map[*expr]compiled{}
		}
		e.patterns[x] = last
	}
	return last.pattern
}
