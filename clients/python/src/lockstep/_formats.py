"""What is stored in Redis: entries and the maintenance record."""

import re
from typing import NamedTuple
from urllib.parse import quote_from_bytes, unquote_to_bytes

Stamps = dict[bytes, bytes]
# The kind, the token, the stamps and the payload. A named tuple would slow every hit.
Entry = tuple[bytes, bytes, Stamps, bytes]
NO_STAMP = b"0" * 32  # Listed by marks. No tag has it.

_HEADER = re.compile(
    rb"ls1 (value|absent|lease|tag) ([0-9a-f]{32}) [0-9]+"
    rb"((?: (?:[!-$&-~]|%[0-9A-Fa-f]{2})+=[0-9a-f]{32})*)\n"
)
match_untagged_value = re.compile(rb"ls1 value [0-9a-f]{32} [0-9]+\n").match
_UNESCAPED = bytes(range(0x21, 0x7F)).replace(b"%", b"")
_MAINTENANCE = re.compile(rb"ls1 maintenance (bypass|refuse) ([0-9]{1,19})\n(.*)", re.DOTALL)


def parse_entry(stored: bytes) -> Entry | None:
    header = _HEADER.match(stored)
    if header is None:
        return None
    kind, token, listed = header.groups()
    stamps = {}
    for field in listed.split() if listed else ():
        tag, _, stamp = field.rpartition(b"=")
        stamps[unquote_to_bytes(tag)] = stamp
    return kind, token, stamps, stored[header.end() :]


def parse_stamp(stored: bytes | None) -> bytes | None:
    entry = parse_entry(stored or b"")
    return entry[1] if entry and entry[0] == b"tag" else None


def format_entry(token: bytes, stamps: Stamps, payload: bytes | None) -> bytes:
    fields = [b"ls1", b"absent" if payload is None else b"value", token, b"0"]
    for tag, stamp in stamps.items():
        fields.append(escape_tag(tag) + b"=" + stamp)
    return b" ".join(fields) + b"\n" + (payload or b"")


def escape_tag(tag: bytes) -> bytes:
    return quote_from_bytes(tag, _UNESCAPED).encode()


class Maintenance(NamedTuple):
    refuse: bool
    ends_at: float  # Seconds since 1970.
    notice: str


def parse_maintenance(stored: bytes) -> Maintenance | None:
    record = _MAINTENANCE.fullmatch(stored)
    if record is None:
        return None
    mode, ends_at, notice = record.groups()
    return Maintenance(mode == b"refuse", int(ends_at) / 1000, notice.decode(errors="replace"))
