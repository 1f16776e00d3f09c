package lockstep

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
)

// OpenDB is [sql.OpenDB] for a database whose transactions caches can follow; see [Track]. It
// sends no statement and opens no connection of its own.
func OpenDB(connector driver.Connector) *sql.DB { return sql.OpenDB(watchedConnector{connector}) }

type watchedConnector struct{ driver.Connector }

func (c watchedConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if conn, ok := conn.(contextConn); ok {
		return &watchedConn{contextConn: conn}, nil
	}
	return nil, errors.Join(tooOld(conn), conn.Close())
}

func (c watchedConnector) Close() error {
	if closer, ok := c.Connector.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

func tooOld(part any) error {
	return invalid("the driver's %T does not take contexts; use one that does, such as "+
		"github.com/go-sql-driver/mysql", part)
}

type contextConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
}

// A watchedConn needs no lock, since database/sql never uses a connection twice at once.
type watchedConn struct {
	contextConn
	open *transaction
}

func (c *watchedConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	tx, err := c.contextConn.BeginTx(ctx, options)
	if err != nil {
		return nil, err
	}
	c.open = newTransaction(options)
	scopeOf(ctx).join(c.open)
	return watchedTx{tx, c}, nil
}

func (c *watchedConn) willRun(ctx context.Context, statement string) {
	if c.open != nil {
		scopeOf(ctx).join(c.open)
		c.open.willRun(statement)
	}
}

func (c *watchedConn) ended(err error) error {
	if t := c.open; t != nil {
		c.open = nil
		t.end(err == nil)
	}
	return err
}

func (c *watchedConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	c.willRun(ctx, query)
	return c.contextConn.ExecContext(ctx, query, args)
}

func (c *watchedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	c.willRun(ctx, query)
	return c.contextConn.QueryContext(ctx, query, args)
}

func (c *watchedConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	stmt, err := c.contextConn.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	if stmt, ok := stmt.(contextStmt); ok {
		return watchedStmt{stmt, c, query}, nil
	}
	return nil, errors.Join(tooOld(stmt), stmt.Close())
}

func (c *watchedConn) Ping(ctx context.Context) error {
	if pinger, ok := c.contextConn.(driver.Pinger); ok {
		return pinger.Ping(ctx)
	}
	return nil
}

func (c *watchedConn) ResetSession(ctx context.Context) error {
	if resetter, ok := c.contextConn.(driver.SessionResetter); ok {
		return resetter.ResetSession(ctx)
	}
	return nil
}

func (c *watchedConn) IsValid() bool {
	validator, ok := c.contextConn.(driver.Validator)
	return !ok || validator.IsValid()
}

func (c *watchedConn) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := c.contextConn.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return driver.ErrSkip
}

type watchedTx struct {
	tx   driver.Tx
	conn *watchedConn
}

func (t watchedTx) Commit() error   { return t.conn.ended(t.tx.Commit()) }
func (t watchedTx) Rollback() error { return t.conn.ended(t.tx.Rollback()) }

type contextStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

type watchedStmt struct {
	contextStmt
	conn  *watchedConn
	query string
}

func (s watchedStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	s.conn.willRun(ctx, s.query)
	return s.contextStmt.ExecContext(ctx, args)
}

func (s watchedStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	s.conn.willRun(ctx, s.query)
	return s.contextStmt.QueryContext(ctx, args)
}

func (s watchedStmt) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := s.contextStmt.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return s.conn.CheckNamedValue(value)
}
