"""JSON that keeps Python's types. What JSON lacks is written {"$1": [type, content]}."""

import base64
import json
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

_TYPED = "$1"  # The digit is the format's version.


def _list(items: Any) -> list[Any]:
    return [_plain(item) for item in items]


# A subclass stands before its base.
_TYPES: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    Decimal: (str, Decimal),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    date: (date.isoformat, date.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    timedelta: (lambda span: [span.days, span.seconds, span.microseconds], lambda n: timedelta(*n)),
    UUID: (str, UUID),
    bytes: (lambda data: base64.b64encode(data).decode(), base64.b64decode),
    tuple: (_list, tuple),
    set: (_list, set),
    frozenset: (_list, frozenset),
    dict: (lambda mapping: [_list(pair) for pair in mapping.items()], dict),
}
_READERS = {kind.__name__: read for kind, (_, read) in _TYPES.items()}


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return _list(value)
    if isinstance(value, dict) and _TYPED not in value and all(isinstance(k, str) for k in value):
        return {key: _plain(item) for key, item in value.items()}
    for kind, (write, _) in _TYPES.items():
        if isinstance(value, kind):
            return {_TYPED: [kind.__name__, write(value)]}
    raise TypeError(
        f"TYPED_JSON cannot hold a {type(value).__name__}; "
        "return its fields in a dict, or pass a lockstep.Codec of your own"
    )


def _typed(members: dict[str, Any]) -> Any:
    if _TYPED not in members:
        return members
    kind, content = members[_TYPED]
    return _READERS[kind](content)


_parse = json.JSONDecoder(object_hook=_typed).decode


def encode(value: Any) -> bytes:
    return json.dumps(_plain(value), separators=(",", ":")).encode()


def decode(payload: bytes) -> Any:
    return _parse(payload.decode())
