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
	open  *transaction
	bySQL bool // A statement began it, so no Tx will end it.
}

func (c *watchedConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	tx, err := c.contextConn.BeginTx(ctx, options)
	if err != nil {
		return nil, err
	}
	c.began(ctx, newTransaction(options), false)
	return watchedTx{tx, c}, nil
}

// watch runs a statement.
func watch[Result any](ctx context.Context, c *watchedConn, statement string, run func() (Result, error)) (Result, error) {
	if c.open != nil {
		scopeOf(ctx).join(c.open)
		c.open.willRun(statement)
	}
	if c.open != nil && !c.bySQL {
		return run()
	}
	sent := Now()
	result, err := run()
	if err == nil && beginning.MatchString(statement) {
		// WITH CONSISTENT SNAPSHOT has opened one already.
		c.began(ctx, &transaction{unit: unit{opened: sent}}, true)
	} else if c.bySQL && !errors.Is(err, driver.ErrSkip) && ending.MatchString(statement) {
		c.end(err == nil)
	}
	return result, err
}

func (c *watchedConn) began(ctx context.Context, t *transaction, bySQL bool) {
	c.end(true) // To begin one commits the last.
	c.open, c.bySQL = t, bySQL
	scopeOf(ctx).join(t)
}

func (c *watchedConn) end(certain bool) {
	if t := c.open; t != nil {
		c.open, c.bySQL = nil, false
		t.end(certain)
	}
}

func (c *watchedConn) Close() error {
	defer c.end(false)
	return c.contextConn.Close()
}

func (c *watchedConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return watch(ctx, c, query, func() (driver.Result, error) { return c.contextConn.ExecContext(ctx, query, args) })
}

func (c *watchedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return watch(ctx, c, query, func() (driver.Rows, error) { return c.contextConn.QueryContext(ctx, query, args) })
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

// IsValid is called when the connection goes back to the pool. No delete waits beyond that.
func (c *watchedConn) IsValid() bool {
	c.end(false)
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

func (t watchedTx) Commit() error   { return t.ended(t.tx.Commit()) }
func (t watchedTx) Rollback() error { return t.ended(t.tx.Rollback()) }

func (t watchedTx) ended(err error) error {
	t.conn.end(err == nil)
	return err
}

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
	return watch(ctx, s.conn, s.query, func() (driver.Result, error) { return s.contextStmt.ExecContext(ctx, args) })
}

func (s watchedStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return watch(ctx, s.conn, s.query, func() (driver.Rows, error) { return s.contextStmt.QueryContext(ctx, args) })
}

func (s watchedStmt) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := s.contextStmt.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return s.conn.CheckNamedValue(value)
}
