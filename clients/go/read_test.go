package lockstep_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"lockstep.invalid/lockstep"
	"lockstep.invalid/lockstep/internal/servers"
)

// missTogether makes readers miss one key. The first load lasts until all others wait for it.
func missTogether(f *fixture, key string, readers int64) (loads int64) {
	before := f.Stats()
	var all sync.WaitGroup
	for range readers {
		all.Add(1)
		go func() {
			defer all.Done()
			value, err := lockstep.Get(f.ctx, f.Cache, key, func(context.Context) (int, error) {
				for now := f.Stats(); now.Waits+now.Loads < before.Waits+before.Loads+readers; now = f.Stats() {
					time.Sleep(time.Millisecond)
				}
				return 99, nil
			})
			if value != 99 {
				f.t.Error(value, err)
			}
		}()
	}
	all.Wait()
	return f.Stats().Loads - before.Loads
}

func TestReadersThatMissTogetherMakeOneLoad(t *testing.T) {
	f := start(t, lockstep.Options{})
	servers.Equal(t, missTogether(f, "k", 200), 1)
	servers.Equal(t, f.trips.during(func() { servers.Equal(t, f.get("k", 0), 99) }), 1)
	servers.Equal(t, f.Stats(), lockstep.Stats{Hits: 1, Misses: 200, Loads: 1, Waits: 199})
}

func TestAMissReturnsWhatAHitWill(t *testing.T) {
	type product struct {
		Name   string
		secret int
	}
	f := start(t, lockstep.Options{})
	for range 2 {
		got, err := lockstep.Get(f.ctx, f.Cache, "k", returning(product{"杭州", 7}))
		servers.Check(t, err)
		servers.Equal(t, got, product{Name: "杭州"})
	}
}

func TestRawKeepsAnyBytesAndNone(t *testing.T) {
	f := start(t, lockstep.Options{})
	for _, value := range []string{"", "\x00\xff\nls1"} {
		_, err := lockstep.Get(f.ctx, f.Cache, "k"+value, returning(value), lockstep.WithCodec(lockstep.Raw{}))
		servers.Check(t, err)
		got, err := lockstep.Get(f.ctx, f.Cache, "k"+value, returning([]byte("missed")), lockstep.WithCodec(lockstep.Raw{}))
		servers.Check(t, err)
		servers.Equal(t, string(got), value)
	}
}

func TestEachWayToSayNotFoundIsCachedAndMatched(t *testing.T) {
	custom := errors.New("record not found")
	f := start(t, lockstep.Options{NotFound: custom})
	for _, said := range []error{lockstep.ErrNotFound, sql.ErrNoRows, fmt.Errorf("wrapped: %w", custom)} {
		_, err := lockstep.Get(f.ctx, f.Cache, "k:"+said.Error(), func(context.Context) (int, error) { return 1, said })
		is(t, err, lockstep.ErrNotFound, sql.ErrNoRows, custom)
		_, err = lockstep.Get(f.ctx, f.Cache, "k:"+said.Error(), returning(1))
		is(t, err, lockstep.ErrNotFound, sql.ErrNoRows, custom)
	}
}

func TestALoadThatEndsBadlyGivesItsLeaseBack(t *testing.T) {
	f := start(t, lockstep.Options{})
	_, err := lockstep.Get(f.ctx, f.Cache, "failed", func(context.Context) (int, error) { return 0, errBroken })
	servers.Equal(t, err, errBroken)
	_, err = lockstep.Get(f.ctx, f.Cache, "unencodable", returning(math.NaN()))
	is(t, err, lockstep.ErrCodec)
	func() {
		defer func() { servers.Equal[any](t, recover(), errBroken) }()
		_, _ = lockstep.Get(f.ctx, f.Cache, "panicked", func(context.Context) (int, error) { panic(errBroken) })
	}()
	servers.Equal(t, f.client.DBSize(f.ctx).Val(), 0)
}

func TestACancelledReadGivesItsLeaseBackBeforeItsLoaderNotices(t *testing.T) {
	f := start(t, lockstep.Options{})
	ctx, cancel := context.WithCancel(f.ctx)
	finish := f.pause(ctx, "k", 1)
	cancel()
	servers.Eventually(t, func() bool { return !f.has("k") })
	servers.Equal(t, f.get("k", 2), 2)
	servers.Check(t, finish())
	servers.Equal(t, f.get("k", 3), 2)
}

func TestAReadCancelledAtAnyStepLeavesNoLease(t *testing.T) {
	f := start(t, lockstep.Options{})
	f.get("loads the scripts", 0)
	for step := int64(1); step <= 3; step++ {
		ctx, cancel := context.WithCancel(f.ctx)
		last := f.trips.Load() + step
		after := func(redis.Cmder) {
			if f.trips.Load() == last {
				cancel()
			}
		}
		f.trips.after.Store(&after)
		_, err := lockstep.Get(ctx, f.Cache, "k", returning(1))
		cancel()
		is(t, err, context.Canceled)
		servers.Equal(t, f.has("k"), false)
	}
	servers.Equal(t, f.Stats().RedisFailures, 0)
}

func TestAWaitEndsWithItsContextOrItsBudget(t *testing.T) {
	f := start(t, lockstep.Options{})
	finish := f.pause(f.ctx, "k", 1)
	ctx, cancel := context.WithTimeout(f.ctx, 20*time.Millisecond)
	defer cancel()
	_, err := lockstep.Get(ctx, f.Cache, "k", returning(2))
	is(t, err, context.DeadlineExceeded)
	servers.Equal(t, f.get("k", 3, lockstep.WithWait(0)), 3)
	servers.Check(t, finish())
	servers.Equal(t, f.get("k", 4), 1)
}

func TestAnEntryOfAnOlderTypeIsLoadedAnew(t *testing.T) {
	f := start(t, lockstep.Options{})
	_, err := lockstep.Get(f.ctx, f.Cache, "k", returning("text"))
	servers.Check(t, err)
	servers.Equal(t, f.get("k", 1), 1)
	servers.Equal(t, f.get("k", 2), 1)
	servers.Equal(t, f.Stats().UndecodableValues, 1)
}

func numberedKeys(count int) (keys []string) {
	for i := range count {
		keys = append(keys, fmt.Sprint("k", i))
	}
	return keys
}

// getMany reads keys whose rows now hold the given value, except that "k0" has none.
func (f *fixture) getMany(keys []string, row int, options ...lockstep.ReadOption) (sum int) {
	f.t.Helper()
	values, err := lockstep.GetMany(f.ctx, f.Cache, keys, func(_ context.Context, missing []string) (map[string]int, error) {
		rows := map[string]int{"not asked for": 1000}
		for _, key := range missing {
			rows[key] = row
		}
		delete(rows, "k0")
		return rows, nil
	}, options...)
	servers.Check(f.t, err)
	for _, value := range values {
		sum += value
	}
	return sum
}

func TestABatchTakesOneRoundTripForEachStep(t *testing.T) {
	f := start(t, lockstep.Options{})
	keys := append(numberedKeys(100), "k1")
	f.get("k1", 50)
	servers.Equal(t, f.trips.during(func() { servers.Equal(t, f.getMany(keys, 1), 148) }), 4)
	servers.Equal(t, f.trips.during(func() { servers.Equal(t, f.getMany(keys, 2), 148) }), 1)
	servers.Equal(t, f.trips.during(func() { f.invalidate(keys...) }), 1)
	servers.Equal(t, f.getMany(numberedKeys(2501), 2), 5000)
	servers.Equal(t, f.getMany(numberedKeys(2501), 3), 5000)
	servers.Equal(t, f.getMany(nil, 1), 0)
}

func TestABatchLoaderMayNotSayNotFoundOfAllItsKeys(t *testing.T) {
	f := start(t, lockstep.Options{})
	_, err := lockstep.GetMany(f.ctx, f.Cache, numberedKeys(2), func(context.Context, []string) (map[string]int, error) {
		return nil, sql.ErrNoRows
	})
	is(t, err, sql.ErrNoRows)
	servers.Equal(t, f.client.DBSize(f.ctx).Val(), 0)
}

func TestASnapshotFillsOnlyAgainstATokenThatIsOlder(t *testing.T) {
	f := start(t, lockstep.Options{})
	old := lockstep.WithSnapshot(lockstep.Now())
	servers.Equal(t, f.get("k", 1, old), 1)
	servers.Equal(t, f.get("k", 2, old), 2)
	servers.Equal(t, f.get("k", 3, lockstep.WithSnapshot(lockstep.Moment{})), 3)
	servers.Equal(t, f.get("k", 4, lockstep.WithSnapshot(lockstep.Now())), 4)
	servers.Equal(t, f.get("k", 5, old), 4)
}

func TestALoadThatUsesAnOldInnerLoadIsNotCached(t *testing.T) {
	f := start(t, lockstep.Options{})
	for _, old := range []lockstep.ReadOption{lockstep.WithoutFill(), lockstep.WithSnapshot(lockstep.Now())} {
		_, err := lockstep.Get(f.ctx, f.Cache, "outer", func(ctx context.Context) (int, error) {
			return lockstep.Get(ctx, f.Cache, "inner", returning(1), old)
		})
		servers.Check(t, err)
		servers.Equal(t, f.has("outer"), false)
	}
}

func TestPlacesAreCappedButNotTakenTwice(t *testing.T) {
	f := start(t, lockstep.Options{MaxUnleasedLoads: 1, Wait: -1})
	_, err := lockstep.Get(f.ctx, f.Cache, "outer", func(ctx context.Context) (int, error) {
		_, err := lockstep.Get(f.ctx, f.Cache, "other", returning(1), lockstep.WithoutFill())
		is(t, err, lockstep.ErrUnavailable)
		return lockstep.Get(ctx, f.Cache, "inner", returning(1), lockstep.WithoutFill())
	}, lockstep.WithoutFill())
	servers.Check(t, err)
}

func TestBadArgumentsAreRefusedBeforeAnythingIsSentOrCalled(t *testing.T) {
	f := start(t, lockstep.Options{})
	load := func(context.Context) (int, error) { panic("loaded") }
	commit := func() error { panic("committed") }
	refused := func(_ any, err error) {
		t.Helper()
		is(t, err, lockstep.ErrInvalid)
	}
	for _, name := range []string{"", strings.Repeat("x", 16385), "lockstep:x"} {
		refused(lockstep.Get(f.ctx, f.Cache, name, load))
		refused(lockstep.Get(f.ctx, f.Cache, "k", load, lockstep.WithTags(name)))
		refused(f.Write(f.ctx, commit, "k", name))
		refused(f.WriteStrong(f.ctx, commit, "k", name))
		refused(f.Invalidate(f.ctx, "k", name))
	}
	for _, option := range []lockstep.ReadOption{
		lockstep.WithTags("k"), lockstep.WithTags(numberedKeys(65)...), lockstep.WithTTL(0), lockstep.WithTTL(600),
		lockstep.WithWait(-time.Second), lockstep.WithCodec(nil),
	} {
		refused(lockstep.Get(f.ctx, f.Cache, "k", load, option))
	}
	refused(lockstep.Get[int](f.ctx, f.Cache, "k", nil))
	refused(f.WriteStrong(f.ctx, nil, "k"))
	for _, options := range []lockstep.Options{
		{TTL: 600}, {TTL: -1}, {TTL: math.MaxInt64}, {AbsentTTL: -time.Second}, {Prefix: "{a}"}, {MaxUnleasedLoads: -1},
	} {
		refused(lockstep.New(f.client, options))
	}
	servers.Equal(t, f.trips.Load(), 0)
}
