package lockstep

import (
	"context"
	"sync"
	"time"
)

const sweepInterval = 10 * time.Millisecond

// timeouts stand in for context.WithTimeout, whose timer wakes a thread and so slows a hit by a
// tenth. One timer serves all round trips, and ends each within sweepInterval of its deadline or its
// caller's cancellation.
type timeouts struct {
	mutex    sync.Mutex
	running  map[*trip]struct{}
	sweeping bool
}

// A trip is the context of one round trip.
type trip struct {
	context.Context
	deadline time.Time
	done     chan struct{}
	err      error // Set before done is closed.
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
	if ts.running == nil {
		ts.running = map[*trip]struct{}{}
	}
	ts.running[t] = struct{}{}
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
		delete(ts.running, t)
	}
}

func (ts *timeouts) sweep() {
	ts.mutex.Lock()
	defer ts.mutex.Unlock()
	now := time.Now()
	for t := range ts.running {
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
