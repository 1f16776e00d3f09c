package lockstep

import (
	"context"
	"sync"
	"time"
)

const (
	firstPause   = time.Millisecond
	longestPause = 50 * time.Millisecond
)

// finishWithLeases answers the items that the first look of an ordinary read did not.
func (r *read) finishWithLeases(ctx context.Context, items []*item) error {
	lookedAt := time.Now()
	deadline := lookedAt.Add(r.wait)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if err := r.leaseAndLoad(ctx, those(items, vacant)); err != nil {
			return err
		}
		// A batch whose own load has spent the budget still looks once more for its other keys.
		waiting := those(items, busy)
		if len(waiting) == 0 || !lookedAt.Before(deadline) {
			return r.loadInPlace(ctx, those(items, busy, bypassed))
		}
		for _, item := range waiting {
			if !item.waited {
				item.waited = true
				r.cache.counters.waits.Add(1)
			}
		}
		if err := sleep(ctx, min(shorten(pause, 0.25), time.Until(deadline))); err != nil {
			return err
		}
		lookedAt = time.Now()
		r.look(ctx, waiting)
	}
}

// leaseAndLoad leaves each item answered, busy or bypassed, and no lease behind.
func (r *read) leaseAndLoad(ctx context.Context, items []*item) error {
	if len(items) == 0 {
		return nil
	}
	if err := r.mayLoad(ctx); err != nil {
		return err
	}
	// A lease whose reply was abandoned could not be given back.
	leased := r.takeTokens(context.WithoutCancel(ctx), items, func(item *item) command {
		return takeLease(item.key, item.token, r.cache.options.Lease)
	})
	r.check(ctx, leased, 0)
	r.giveBack(ctx, those(leased, busy, bypassed))
	if leased = those(leased, fillable); len(leased) == 0 {
		return nil
	}
	return r.loadLeased(ctx, leased)
}

func (r *read) loadLeased(ctx context.Context, items []*item) error {
	lifetime := r.cache.options.Lease
	defer r.cache.keepAlive(ctx, lifetime, transform(items, func(item *item) command {
		return extend(item.key, item.token, lifetime)
	}))()

	// The leases go back as soon as the caller is cancelled, even if the loader takes no notice, and
	// also if it fails or panics.
	abandon := sync.OnceFunc(func() { r.giveBack(ctx, items) })
	disarm, loaded := context.AfterFunc(ctx, abandon), false
	defer func() {
		if disarm(); !loaded {
			abandon()
		}
	}()
	work, err := r.load(ctx, items)
	if err != nil {
		return err
	}
	if loaded = disarm() && ctx.Err() == nil; loaded {
		r.fill(ctx, r.toFill(items, work), func(item *item) string { return item.token })
		r.giveBack(ctx, those(items, fillable, bypassed))
	}
	for _, item := range items {
		item.state = answered
	}
	return nil
}

// giveBack ignores failures, since a lease expires by itself.
func (r *read) giveBack(ctx context.Context, items []*item) {
	r.cache.store.send(context.WithoutCancel(ctx), transform(items, func(item *item) command {
		return giveBack(item.key, item.token)
	})...)
}
