package lockstep

import (
	"database/sql"
	"errors"
	"fmt"
)

// The errors of this package, for [errors.Is]. Those of a loader or a commit are passed on as they
// are.
var (
	// ErrNotFound says that the database has no such row. A loader returns it, or [sql.ErrNoRows],
	// or [Options.NotFound]. The error that [Get] then returns matches all three.
	ErrNotFound = errors.New("lockstep: not found")
	// ErrInvalid refuses a key, a tag, an option or a client. Nothing was loaded or committed.
	ErrInvalid = errors.New("lockstep: invalid argument")
	// ErrCodec says that the codec could not encode a loaded value, or decode it again.
	ErrCodec = errors.New("lockstep: the codec failed")
	// ErrUnavailable ends a read that may not load while Redis is down or that found no place to
	// load, and a strong write that could not pause the readers and so did not commit.
	ErrUnavailable = errors.New("lockstep: unavailable")
	// ErrMaintenance refuses a read during maintenance. The message holds the operator's notice.
	ErrMaintenance = errors.New("lockstep: under maintenance")
	// ErrClosed refuses a read or a commit after [Cache.Close].
	ErrClosed = errors.New("lockstep: the cache is closed")
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// notFound matches each error by which a loader may say "not found", so that a caller sees no
// difference between a hit and a miss.
type notFound struct{ custom error }

func (notFound) Error() string { return ErrNotFound.Error() }

func (e notFound) Is(target error) bool {
	return target == ErrNotFound || target == sql.ErrNoRows || errors.Is(e.custom, target)
}

func (e notFound) isMeantBy(err error) bool {
	return errors.Is(err, ErrNotFound) || errors.Is(err, sql.ErrNoRows) ||
		e.custom != nil && errors.Is(err, e.custom)
}
