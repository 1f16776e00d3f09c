package integration

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"sync"
	"testing"

	"lockstep.invalid/lockstep"
	"lockstep.invalid/lockstep/internal/servers"
)

const (
	selectStock = "SELECT stock FROM products WHERE id = ?"
	sell        = "UPDATE products SET stock = stock - 1 WHERE id = ?"
	intentKey   = "lockstep:intent1:{" + Key + "}"
)

type querier interface {
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

func loadFrom(db querier) func(context.Context) (int, error) {
	return func(ctx context.Context) (stock int, err error) {
		err = db.QueryRowContext(ctx, selectStock, 7).Scan(&stock)
		return stock, err
	}
}

// A request has one transaction.
type request struct {
	*Shop
	t   *testing.T
	ctx context.Context
	tx  *sql.Tx
}

func (s *Shop) begin(t *testing.T, ctx context.Context, options sql.TxOptions) request {
	tx, err := s.DB.BeginTx(ctx, &options)
	servers.Check(t, err)
	t.Cleanup(func() { _ = tx.Rollback() })
	return request{s, t, ctx, tx}
}

func (s *Shop) request(t *testing.T) request {
	return s.begin(t, lockstep.Track(t.Context()), sql.TxOptions{})
}

func (r request) run(statement string) request {
	r.t.Helper()
	_, err := r.tx.ExecContext(r.ctx, statement, 7)
	servers.Check(r.t, err)
	return r
}

func (r request) get(load func(context.Context) (int, error)) int {
	r.t.Helper()
	stock, err := lockstep.Get(r.ctx, r.Cache, Key, load)
	servers.Check(r.t, err)
	return stock
}

func (r request) stock() int { return r.get(loadFrom(r.tx)) }

func (r request) expect(want lockstep.Outcome) func(lockstep.Outcome, error) {
	return func(got lockstep.Outcome, err error) {
		r.t.Helper()
		servers.Check(r.t, err)
		servers.Equal(r.t, got, want)
	}
}

func (s *Shop) fill(t *testing.T) {
	_, err := lockstep.Get(t.Context(), s.Cache, Key, loadFrom(s.DB))
	servers.Check(t, err)
}

var cases = map[string]func(*testing.T, *Shop){
	"a transaction sees its own write, and nobody else does": func(t *testing.T, s *Shop) {
		s.fill(t)
		r := s.request(t)
		servers.Equal(t, r.stock(), 100)
		servers.Equal(t, r.run(sell).stock(), 99)
		servers.Equal(t, s.Cached(t), 100)
	},
	"what is rolled back is not cached, even without Track": func(t *testing.T, s *Shop) {
		for _, ctx := range []context.Context{lockstep.Track(t.Context()), t.Context()} {
			r := s.begin(t, ctx, sql.TxOptions{}).run(sell)
			servers.Equal(t, r.stock(), 99)
			servers.Check(t, r.tx.Rollback())
			servers.Equal(t, s.Cached(t), -1)
		}
	},
	"a write by the loader is seen, even if it drops its context": func(t *testing.T, s *Shop) {
		r := s.request(t)
		servers.Equal(t, r.get(func(context.Context) (int, error) {
			defer r.tx.Rollback()
			_, err := r.tx.Exec(sell, 7)
			servers.Check(t, err)
			return loadFrom(r.tx)(context.Background())
		}), 99)
		servers.Equal(t, s.Cached(t), -1)
	},
	"a write by a statement that was prepared before is seen": func(t *testing.T, s *Shop) {
		statement, err := s.DB.Prepare(sell)
		servers.Check(t, err)
		r := s.request(t)
		_, err = r.tx.Stmt(statement).Exec(7)
		servers.Check(t, err)
		servers.Equal(t, r.stock(), 99)
		servers.Equal(t, s.Cached(t), -1)
	},
	"an old snapshot is not cached, even without Track": func(t *testing.T, s *Shop) {
		for i, ctx := range []context.Context{lockstep.Track(t.Context()), t.Context()} {
			r := s.begin(t, ctx, sql.TxOptions{}).run(selectStock)
			s.SellElsewhere(t)
			servers.Equal(t, r.stock()+r.stock(), 2*(100-i))
			servers.Equal(t, s.Cached(t), -1)
		}
	},
	"an old snapshot is not cached by way of an inner read": func(t *testing.T, s *Shop) {
		r := s.begin(t, t.Context(), sql.TxOptions{}).run(selectStock)
		s.SellElsewhere(t)
		servers.Equal(t, r.get(func(ctx context.Context) (int, error) {
			return lockstep.Get(ctx, s.Cache, "inner", loadFrom(r.tx))
		}), 100)
		servers.Equal(t, s.Cached(t), -1)
	},
	"transactions that have read make two loads, on one connection": func(t *testing.T, s *Shop) {
		s.DB.SetMaxOpenConns(1)
		for range 100 {
			r := s.request(t).run(selectStock)
			servers.Equal(t, r.stock(), 100)
			servers.Check(t, r.tx.Commit())
		}
		servers.Equal(t, s.Cache.Stats().Loads, 2)
	},
	"a change after the note refuses the fill": func(t *testing.T, s *Shop) {
		s.request(t).run(selectStock).stock()
		r := s.request(t).run(selectStock)
		servers.Equal(t, r.get(func(ctx context.Context) (int, error) {
			s.SellElsewhere(t)
			return loadFrom(r.tx)(ctx)
		}), 100)
		servers.Equal(t, s.Cached(t), -1)
		servers.Equal(t, s.Cache.Stats().RefusedFills, 1)
	},
	"a transaction's first read fills": func(t *testing.T, s *Shop) {
		s.request(t).stock()
		servers.Equal(t, s.Cached(t), 100)
	},
	"READ COMMITTED fills": func(t *testing.T, s *Shop) {
		r := s.begin(t, lockstep.Track(t.Context()), sql.TxOptions{Isolation: sql.LevelReadCommitted}).run(selectStock)
		s.SellElsewhere(t)
		r.stock()
		servers.Equal(t, s.Cached(t), 99)
	},
	"READ UNCOMMITTED never fills": func(t *testing.T, s *Shop) {
		s.request(t).run(sell)
		r := s.begin(t, lockstep.Track(t.Context()), sql.TxOptions{Isolation: sql.LevelReadUncommitted})
		servers.Equal(t, r.stock(), 99)
		servers.Equal(t, s.Cached(t), -1)
	},
	"deletes follow the commit": func(t *testing.T, s *Shop) {
		r := s.request(t).run(sell)
		r.expect(lockstep.Deferred)(s.Cache.Invalidate(r.ctx, Key))
		s.fill(t)
		servers.Equal(t, s.Cached(t), 100)
		servers.Check(t, r.tx.Commit())
		servers.Equal(t, s.Cached(t), -1)
		servers.Equal(t, r.get(loadFrom(s.DB)), 99)
		servers.Equal(t, s.Cached(t), 99)
		r.expect(lockstep.Deleted)(s.Cache.Invalidate(r.ctx, Key))
	},
	"deletes follow a cancellation and a lost connection": func(t *testing.T, s *Shop) {
		s.fill(t)
		ctx, cancel := context.WithCancel(lockstep.Track(t.Context()))
		r := s.begin(t, ctx, sql.TxOptions{})
		r.expect(lockstep.Deferred)(s.Cache.Invalidate(r.ctx, Key))
		cancel()
		servers.Eventually(t, func() bool { return s.Cached(t) == -1 })

		r = s.request(t)
		r.expect(lockstep.Deferred)(s.Cache.WriteStrong(r.ctx, nil, Key))
		servers.Check(t, s.Redis.Set(r.ctx, Key, "old", 0).Err())
		_, _ = r.tx.Exec("KILL CONNECTION_ID()")
		servers.Equal(t, r.tx.Commit() != nil, true)
		servers.Equal(t, fmt.Sprint(s.Redis.Keys(r.ctx, "*").Val()), "["+intentKey+"]")
	},
	"another open transaction does not delay a write's deletes": func(t *testing.T, s *Shop) {
		s.fill(t)
		r := s.begin(t, s.request(t).ctx, sql.TxOptions{}).run(sell)
		r.expect(lockstep.Deleted)(s.Cache.Write(r.ctx, r.tx.Commit, Key))
		servers.Equal(t, s.Cached(t), -1)
		r = s.begin(t, lockstep.Track(t.Context()), sql.TxOptions{ReadOnly: true})
		r.expect(lockstep.Deleted)(s.Cache.Invalidate(r.ctx, Key))
	},
	"deletes follow a transaction that the write's own statement reveals": func(t *testing.T, s *Shop) {
		r := s.begin(t, t.Context(), sql.TxOptions{})
		r.ctx = lockstep.Track(r.ctx)
		r.expect(lockstep.Deferred)(s.Cache.Write(r.ctx, func() error { r.run(sell); return nil }, Key))
		s.fill(t)
		servers.Check(t, r.tx.Commit())
		servers.Equal(t, s.Cached(t), -1)
	},
	"deletes follow a transaction that the write itself begins and commits": func(t *testing.T, s *Shop) {
		s.fill(t)
		r := s.request(t)
		r.expect(lockstep.Deleted)(s.Cache.Write(r.ctx, func() error {
			return s.begin(t, r.ctx, sql.TxOptions{}).run(sell).tx.Commit()
		}, Key))
		servers.Equal(t, s.Cached(t), -1)
	},
	"a transaction that is begun by SQL is followed": func(t *testing.T, s *Shop) {
		conn, err := s.DB.Conn(t.Context())
		servers.Check(t, err)
		r := request{Shop: s, t: t, ctx: lockstep.Track(t.Context())}
		run := func(statements ...string) {
			for _, statement := range statements {
				_, err := conn.ExecContext(r.ctx, statement)
				servers.Check(t, err)
			}
		}
		defer conn.Close()
		run("START TRANSACTION WITH CONSISTENT SNAPSHOT")
		s.SellElsewhere(t)
		servers.Equal(t, r.get(loadFrom(conn)), 100)
		servers.Equal(t, s.Cached(t), -1)

		run("begin", "UPDATE products SET stock = 0", "SAVEPOINT a", "ROLLBACK TO a")
		servers.Equal(t, r.get(loadFrom(conn)), 0)
		r.expect(lockstep.Deferred)(s.Cache.Invalidate(r.ctx, Key))
		s.fill(t)
		servers.Equal(t, s.Cached(t), 99)
		run("COMMIT")
		servers.Equal(t, s.Cached(t), -1)
		r.get(loadFrom(conn))
		servers.Equal(t, s.Cached(t), 0)

		run("BEGIN")
		r.expect(lockstep.Deferred)(s.Cache.Invalidate(r.ctx, Key))
		run("COMMIT -- in a spelling that is not known")
		servers.Check(t, conn.Close())
		servers.Equal(t, s.Cached(t), -1)
	},
	"a strong write pauses readers until the commit": func(t *testing.T, s *Shop) {
		s.fill(t)
		r := s.request(t).run(sell)
		r.expect(lockstep.Deferred)(s.Cache.WriteStrong(r.ctx, nil, Key))
		read := make(chan int, 1)
		go func() {
			stock, _ := lockstep.Get(t.Context(), s.Cache, Key, loadFrom(s.DB), lockstep.WithWait(servers.Patience))
			read <- stock
		}()
		servers.Eventually(t, func() bool { return s.Cache.Stats().Waits == 1 })
		servers.Check(t, r.tx.Commit())
		servers.Equal(t, <-read, 99)
		servers.Equal(t, s.Redis.Exists(r.ctx, intentKey).Val(), 0)
	},
	"the driver still converts its own arguments": func(t *testing.T, s *Shop) {
		var got uint64
		servers.Check(t, s.DB.QueryRow("SELECT ?", uint64(math.MaxUint64)).Scan(&got))
		servers.Equal(t, got, math.MaxUint64)
		servers.Check(t, s.DB.Ping())
	},
	"many requests at once leave nothing stale": func(t *testing.T, s *Shop) {
		t.Run("all", func(t *testing.T) {
			var committed sync.Mutex // Held by a writer, so that each can check the cache after its turn.
			for range 4 {
				t.Run("request", func(t *testing.T) {
					t.Parallel()
					for i := range 60 {
						r := s.request(t).run(selectStock)
						if r.stock(); i%3 != 0 {
							servers.Check(t, r.tx.Commit())
							continue
						}
						func() {
							committed.Lock()
							defer committed.Unlock()
							r.run(sell).expect(lockstep.Deferred)(s.Cache.Invalidate(r.ctx, Key))
							r.stock()
							servers.Check(t, []func() error{r.tx.Commit, r.tx.Rollback}[i%2]())
							truth, err := loadFrom(s.DB)(r.ctx)
							servers.Check(t, err)
							servers.Equal(t, r.get(loadFrom(s.DB)), truth)
						}()
					}
				})
			}
		})
	},
}

func TestTransactions(t *testing.T) {
	newShop := Start(t, lockstep.Options{})
	for name, test := range cases {
		t.Run(name, func(t *testing.T) { test(t, newShop(t)) })
	}
}
