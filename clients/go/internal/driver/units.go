package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	"lockstep.invalid/lockstep"
)

// A unit is a transaction of database/sql, so that the suite tests what applications use.
type unit struct {
	ctx    context.Context
	tx     *sql.Tx
	commit func() error
}

type unitKey struct{}

func (c *call) unit(name string) *unit {
	found, _ := c.units.Load(name)
	return found.(*unit)
}

func (c *call) begin(ctx context.Context, name string) (_ []string, err error) {
	u := &unit{}
	u.ctx = lockstep.Track(context.WithValue(ctx, unitKey{}, u))
	if u.tx, err = c.db.BeginTx(u.ctx, nil); err != nil {
		return nil, err
	}
	c.units.Store(name, u)
	_, err = u.tx.ExecContext(u.ctx, "SELECT 1")
	return []string{"ok"}, err
}

func (c *call) end(u *unit) ([]string, error) {
	u.commit = c.commit
	failed := c.cache.Stats().FailedDeletes
	err := u.tx.Commit()
	if c.cache.Stats().FailedDeletes > failed {
		return written(lockstep.Queued, err)
	}
	return written(lockstep.Deleted, err)
}

// suiteDatabase is the connector and the connection of a database whose commits the suite makes.
type suiteDatabase struct{ driver.Conn }

func (d suiteDatabase) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (suiteDatabase) Driver() driver.Driver                          { return nil }
func (suiteDatabase) Close() error                                   { return nil }

func (suiteDatabase) BeginTx(ctx context.Context, _ driver.TxOptions) (driver.Tx, error) {
	return ctx.Value(unitKey{}).(*unit), nil
}

func (suiteDatabase) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	return driver.ResultNoRows, nil
}

func (suiteDatabase) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	return nil, errors.ErrUnsupported
}

func (suiteDatabase) PrepareContext(context.Context, string) (driver.Stmt, error) {
	return nil, errors.ErrUnsupported
}

func (u *unit) Commit() error   { return u.commit() }
func (u *unit) Rollback() error { return nil }
