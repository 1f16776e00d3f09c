"""Pairs a `set` with the `get` that missed before it."""

import weakref
from collections.abc import Iterable
from contextvars import ContextVar
from typing import NamedTuple

from .._notes import Claim
from .._units import Unit
from ._work import Work

_CALLS_KEPT = 1000


class Missed(NamedTuple):
    claim: Claim | None
    moment: int


# By the Redis and the key.
Misses = dict[tuple[object, bytes], Missed]

# The tasks of a request share their misses, since no claim younger than the request's first read
# is kept. Elsewhere, tasks that share a thread must not fill with each other's claims.
_of_requests: weakref.WeakKeyDictionary[Unit, tuple[Misses, ...]] = weakref.WeakKeyDictionary()
_of_task: ContextVar[tuple[Misses, ...]] = ContextVar("lockstep_misses", default=())


def remember(work: Work, misses: Misses) -> None:
    calls = (misses, *filter(None, _calls(work)))[:_CALLS_KEPT]
    if work.request:
        _of_requests[work.request] = calls
    else:
        _of_task.set(calls)


def take(work: Work, redis: object, keys: Iterable[bytes]) -> dict[bytes, Missed]:
    taken = {}
    if any(calls := _calls(work)):
        wanted = {(redis, key) for key in keys}
        for misses in calls:
            for found in misses.keys() & wanted:
                taken[found[1]] = misses.pop(found)
    return taken


def _calls(work: Work) -> tuple[Misses, ...]:
    return _of_requests.get(work.request, ()) if work.request else _of_task.get()
