"""The tokens that this process has seen, for a later unit of work to fill against."""

import threading
from collections import OrderedDict
from typing import NamedTuple

from ._formats import Stamps

_CAPACITY = 16 << 20
_OVERHEAD = 128


class Claim(NamedTuple):
    """The right to fill a key with what is read in a snapshot that opens after `noted`."""

    token: bytes
    stamps: Stamps
    noted: int
    leased: bool = False
    # The key's last lease came too late, since its loader turned out to use an older snapshot.
    instead_of_lease: bool = False


class Notes:
    def __init__(self, capacity: int = _CAPACITY) -> None:
        self._room = capacity
        self._notes: OrderedDict[bytes, Claim] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: bytes) -> Claim | None:
        return self._notes.get(key)

    def put(self, key: bytes, note: Claim) -> None:
        with self._lock:
            self._remove(key)
            self._notes[key] = note
            self._room -= _size(key, note)
            while self._room < 0:
                self._remove(next(iter(self._notes)))

    def forget(self, key: bytes, token: bytes) -> None:
        with self._lock:
            if (note := self._notes.get(key)) and note.token == token:
                self._remove(key)

    def _remove(self, key: bytes) -> None:
        if note := self._notes.pop(key, None):
            self._room += _size(key, note)


def _size(key: bytes, note: Claim) -> int:
    return sum(_OVERHEAD + len(name) for name in (key, *note.stamps))
