package lockstep

import (
	"context"
	"slices"
	"sync"
	"time"
)

const sweepInterval = 10 * time.Millisecond

// timeouts stand in for context.WithTimeout, whose timer wakes a thread and so slows a hit by a
// tenth. One timer serves all round trips, and ends each within sweepInterval of its deadline or its
// caller's cancellation.
type timeouts struct {
	mutex    sync.Mutex
	running  []*trip
	sweeping bool
}

// A trip is the context of one round trip.
type trip struct {
	context.Context
	deadline time.Time
	done     chan struct{}
	err      error // Set before done is closed.
	place    int   // In running.
}

func (t *trip) Done() <-chan struct{} { return t.done }

func (t *trip) Deadline() (time.Time, bool) {
	if callers, ok := t.Context.Deadline(); ok && callers.Before(t.deadline) {
		return callers, true
	}
	return t.deadline, true
}

func (t *trip) Err() error {
	select {
	case <-t.done:
		return t.err
	default:
		return nil
	}
}

// begin must be followed by end.
func (ts *timeouts) begin(ctx context.Context, deadline time.Time) *trip {
	t := &trip{Context: ctx, deadline: deadline, done: make(chan struct{}), err: ctx.Err()}
	if t.err != nil {
		close(t.done)
		return t
	}
	ts.mutex.Lock()
	defer ts.mutex.Unlock()
	t.place, ts.running = len(ts.running), append(ts.running, t)
	if !ts.sweeping {
		ts.sweeping = true
		time.AfterFunc(sweepInterval, ts.sweep)
	}
	return t
}

func (ts *timeouts) end(t *trip) {
	ts.mutex.Lock()
	defer ts.mutex.Unlock()
	ts.finish(t, context.Canceled)
}

func (ts *timeouts) finish(t *trip, err error) {
	if t.err == nil {
		t.err = err
		close(t.done)
		last := len(ts.running) - 1
		ts.running[t.place], ts.running[last].place = ts.running[last], t.place
		ts.running[last] = nil
		ts.running = ts.running[:last]
	}
}

func (ts *timeouts) sweep() {
	ts.mutex.Lock()
	defer ts.mutex.Unlock()
	now := time.Now()
	for _, t := range slices.Backward(ts.running) { // finish moves only the last.
		if err := t.Context.Err(); err != nil {
			ts.finish(t, err)
		} else if now.After(t.deadline) {
			ts.finish(t, context.DeadlineExceeded)
		}
	}
	if ts.sweeping = len(ts.running) > 0; ts.sweeping {
		time.AfterFunc(sweepInterval, ts.sweep)
	}
}
