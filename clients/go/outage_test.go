package lockstep_test

import (
	"context"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"lockstep.invalid/lockstep"
	"lockstep.invalid/lockstep/internal/servers"
)

func succeed() error { return nil }

func TestASilentRedisIsGivenUpOnByAClientWithoutTimeouts(t *testing.T) {
	t.Parallel()
	server := servers.Redis(t)
	f := open(t, redis.NewClient(&redis.Options{Addr: server.Addr, ReadTimeout: -1}),
		lockstep.Options{Timeout: 200 * time.Millisecond, Lease: time.Second})
	servers.Eventually(t, func() bool { return f.caches("k", 1) })
	servers.Check(t, server.Process.Signal(syscall.SIGSTOP))
	servers.Eventually(t, func() bool {
		return f.trips.during(func() { servers.Equal(t, f.get("k", 3), 3) }) == 0
	})
	servers.Equal(t, f.invalidate("k"), lockstep.Queued)
	servers.Check(t, server.Process.Signal(syscall.SIGCONT))
	servers.Eventually(t, func() bool { return f.caches("k", 4) })
}

func TestCallersWithShorterDeadlinesOpenTheBreakerToo(t *testing.T) {
	t.Parallel()
	server := servers.Redis(t)
	f := open(t, redis.NewClient(&redis.Options{Addr: server.Addr, ContextTimeoutEnabled: true}), lockstep.Options{})
	servers.Check(t, server.Process.Signal(syscall.SIGSTOP))
	defer server.Process.Signal(syscall.SIGCONT)
	servers.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(f.ctx, 150*time.Millisecond)
		defer cancel()
		_, err := lockstep.Get(ctx, f.Cache, "k", returning(1))
		return err == nil
	})
}

func TestAWaitForAConnectionEndsWithTheTimeoutOrTheCaller(t *testing.T) {
	t.Parallel()
	server := servers.Redis(t)
	exhausted := func(timeout time.Duration) *fixture {
		client := redis.NewClient(&redis.Options{Addr: server.Addr, PoolSize: 1, PoolTimeout: time.Hour})
		f := open(t, client, lockstep.Options{Timeout: timeout})
		only := client.Conn()
		t.Cleanup(func() { only.Close() })
		servers.Check(t, only.Ping(f.ctx).Err())
		return f
	}
	servers.Equal(t, exhausted(50*time.Millisecond).get("k", 1), 1)

	f := exhausted(time.Hour)
	ctx, cancel := context.WithCancel(f.ctx)
	defer time.AfterFunc(50*time.Millisecond, cancel).Stop()
	_, err := lockstep.Get(ctx, f.Cache, "k", returning(1))
	is(t, err, context.Canceled)
	servers.Equal(t, f.Stats().RedisFailures, 0)
}

func TestACacheStartsWhileRedisIsDownAndNeverClaimsADelete(t *testing.T) {
	t.Parallel()
	server := servers.Redis(t)
	servers.Check(t, server.Process.Kill())
	f := openAt(t, server, lockstep.Options{FailOnOutage: true, Timeout: 50 * time.Millisecond})
	_, err := lockstep.Get(f.ctx, f.Cache, "k", returning(1))
	is(t, err, lockstep.ErrUnavailable)
	_, err = f.WriteStrong(f.ctx, func() error { panic("committed") }, "k")
	is(t, err, lockstep.ErrUnavailable)
	outcome, err := f.Write(f.ctx, succeed, numberedKeys(2500)...)
	servers.Equal(t, fmt.Sprint(outcome, " ", err, f.Stats().FailedDeletes), "queued <nil> 2500")

	is(t, f.Close(), lockstep.ErrUnavailable)
	servers.Equal(t, f.invalidate("k"), lockstep.Failed)
	_, err = f.Write(f.ctx, func() error { panic("committed") }, "k")
	is(t, err, lockstep.ErrClosed)
	_, err = lockstep.Get(f.ctx, f.Cache, "k", returning(1))
	is(t, err, lockstep.ErrClosed)
}

func TestKeysAreDeletedHoweverTheCommitEnds(t *testing.T) {
	f := start(t, lockstep.Options{})
	for _, write := range []func(context.Context, func() error, ...string) (lockstep.Outcome, error){f.Write, f.WriteStrong} {
		ctx, cancel := context.WithCancel(f.ctx)
		outcome, err := write(ctx, func() error {
			cancel()
			servers.Check(t, f.client.Set(f.ctx, "cancelled", "old", 0).Err())
			return ctx.Err()
		}, "cancelled")
		servers.Equal(t, err, context.Canceled)
		servers.Equal(t, outcome, lockstep.Deleted)
		func() {
			defer func() { servers.Equal[any](t, recover(), errBroken) }()
			_, _ = write(f.ctx, func() error {
				servers.Check(t, f.client.Set(f.ctx, "panicked", "old", 0).Err())
				panic(errBroken)
			}, "panicked")
		}()
		servers.Equal(t, f.has("cancelled") || f.has("panicked"), false)
	}
	servers.Equal(t, f.has("lockstep:intent1:{panicked}"), true)
}

func TestMaintenanceRefusesReadsWithItsNotice(t *testing.T) {
	server := servers.Redis(t)
	record := fmt.Sprintf("ls1 maintenance refuse %d\nback\nsoon", time.Now().Add(time.Hour).UnixMilli())
	servers.Check(t, openAt(t, server, lockstep.Options{}).client.Set(t.Context(), "shop:maintenance", record, 0).Err())
	f := openAt(t, server, lockstep.Options{Prefix: "shop:"})
	_, err := lockstep.Get(f.ctx, f.Cache, "k", returning(1))
	is(t, err, lockstep.ErrMaintenance)
	notice, _ := f.MaintenanceNotice()
	servers.Equal(t, notice, "back\nsoon")
}
