package lockstep

import "context"

// finishInSnapshot answers the items that the look of a read did not, when its loader's snapshot is
// already open. It is too late for a lease. So it notes a token for a later snapshot to fill
// against, or fills against one that an earlier read noted.
func (r *read) finishInSnapshot(ctx context.Context, items []*item) error {
	if r.outage != nil || r.cache.maintenance.Load() != nil {
		return r.loadInPlace(ctx, items)
	}
	var adopted, missing []*item
	for _, item := range those(items, vacant) {
		if item.token == "" {
			missing = append(missing, item)
		} else if note, ok := r.cache.notes.find(item.key, item.token, r.tags); ok {
			item.state, item.stamps, item.noted = fillable, note.stamps, note.noted
		} else {
			adopted = append(adopted, item)
		}
	}
	unnoted := append(adopted, r.takeTokens(ctx, missing, func(item *item) command {
		return mark(item.key, r.cache.prefix.neverTag(), r.ttl)
	})...)
	r.check(ctx, unnoted, r.ttl)
	for _, item := range those(unnoted, fillable) {
		r.cache.notes.put(note{item.key, item.token, item.stamps, item.noted})
	}

	work, err := r.load(ctx, items)
	if err != nil {
		return err
	}
	filled := r.toFill(items, work)
	// With a new token in the entry, only the first of those who noted the old one fills.
	r.fill(ctx, filled, func(*item) string { return randomHex(32) })
	for _, item := range filled {
		r.cache.notes.forget(item.key, item.token)
	}
	return nil
}
