// Package integration tests the client's transactions on MariaDB.
package integration

import (
	"context"
	"database/sql"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"

	"lockstep.invalid/lockstep"
	"lockstep.invalid/lockstep/internal/servers"
)

// Key caches the stock of product 7.
const Key = "stock:7"

// A Shop has one product, whose stock starts at 100.
type Shop struct {
	DB    *sql.DB
	Redis *redis.Client
	Cache *lockstep.Cache
}

// Start starts the servers. It returns a function that gives each subtest a new shop on them.
func Start(t *testing.T, options lockstep.Options) func(*testing.T) *Shop {
	connector, err := mysql.MySQLDriver{}.OpenConnector(servers.MariaDB(t))
	servers.Check(t, err)
	address := servers.Redis(t).Addr
	options.Timeout, options.Lease, options.Intent = servers.Patience, servers.Patience, servers.Patience
	return func(t *testing.T) *Shop {
		s := &Shop{DB: lockstep.OpenDB(connector)}
		s.Redis = redis.NewClient(&redis.Options{Addr: address, ReadTimeout: servers.Patience})
		s.Cache, err = lockstep.New(s.Redis, options)
		servers.Check(t, err)
		t.Cleanup(func() {
			servers.Check(t, s.Cache.Close())
			servers.Check(t, s.Redis.Close())
			servers.Check(t, s.DB.Close())
		})
		servers.Check(t, s.Redis.FlushAll(t.Context()).Err())
		for _, statement := range []string{
			"CREATE TABLE IF NOT EXISTS products (id INT PRIMARY KEY, stock INT)",
			"REPLACE INTO products VALUES (7, 100)",
		} {
			_, err := s.DB.ExecContext(t.Context(), statement)
			servers.Check(t, err)
		}
		return s
	}
}

// Cached returns the stock that the cache holds, or -1.
func (s *Shop) Cached(t *testing.T) int {
	t.Helper()
	stock, err := lockstep.Get(t.Context(), s.Cache, Key, func(context.Context) (int, error) { return -1, nil },
		lockstep.WithoutFill())
	servers.Check(t, err)
	return stock
}

// SellElsewhere is a fenced write by another request.
func (s *Shop) SellElsewhere(t *testing.T) {
	t.Helper()
	_, err := s.Cache.Write(t.Context(), func() error {
		_, err := s.DB.ExecContext(t.Context(), "UPDATE products SET stock = stock - 1")
		return err
	}, Key)
	servers.Check(t, err)
}
