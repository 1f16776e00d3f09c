package lockstep

import (
	"database/sql"
	"database/sql/driver"
	"sync"
)

// A unit says what a loader may see through some transactions.
type unit struct {
	opened  Moment // Before the oldest of their snapshots, or never if none is open.
	written bool   // Their own uncommitted writes.
	dirty   bool   // Those of others, or data of unknown age.
}

func (u unit) and(other unit) unit {
	return unit{earliest(u.opened, other.opened), u.written || other.written, u.dirty || other.dirty}
}

// A transaction is what we know of one of database/sql's.
type transaction struct {
	readOnly, keepsSnapshot bool

	mutex sync.Mutex
	unit
	ended Moment
	after []func(certain bool)
}

func newTransaction(options driver.TxOptions) *transaction {
	level := sql.IsolationLevel(options.Isolation)
	return &transaction{
		readOnly:      options.ReadOnly,
		keepsSnapshot: level != sql.LevelReadCommitted,
		unit:          unit{dirty: level == sql.LevelReadUncommitted},
	}
}

func (t *transaction) state() (work unit, ended Moment) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.unit, t.ended
}

// willRun is called before a statement is sent.
func (t *transaction) willRun(statement string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.keepsSnapshot && t.opened == never {
		t.opened = Now()
	}
	t.written = t.written || !t.readOnly && mayWrite(statement)
}

// afterEnd makes the transaction one that has written, and has its end call then. It reports false,
// and does neither, if the transaction has ended.
func (t *transaction) afterEnd(then func(certain bool)) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.ended != never {
		return false
	}
	t.written, t.after = true, append(t.after, then)
	return true
}

// end is told whether the database confirmed the commit or the rollback.
func (t *transaction) end(certain bool) {
	t.mutex.Lock()
	after := t.after
	t.ended, t.after = Now(), nil
	t.mutex.Unlock()
	for _, then := range after {
		then(certain)
	}
}
