package lockstep

import (
	"math"
	"sync/atomic"
)

// A Moment is a point in the order of this process's events, for [WithSnapshot].
type Moment struct{ tick uint64 }

var (
	ticks atomic.Uint64
	// never is the moment of what has not happened yet, and so later than all others.
	never Moment
)

// Now returns a moment that is later than all before it.
func Now() Moment { return Moment{ticks.Add(1)} }

func (m Moment) rank() uint64 {
	if m == never {
		return math.MaxUint64
	}
	return m.tick
}

func (m Moment) before(other Moment) bool { return m.rank() < other.rank() }

func earliest(a, b Moment) Moment {
	if b.before(a) {
		return b
	}
	return a
}
