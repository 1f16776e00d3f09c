"""What an SQL statement does to its transaction. One that is not understood is a write."""

import re
from enum import Enum


class Effect(Enum):
    NONE = r"SAVEPOINT|RELEASE|SET(?!.*\b(?:SELECT|STATEMENT)\b)|(?=\Z)"
    READ = r"SELECT|SHOW|PRAGMA|DESCRIBE|(?:WITH|EXPLAIN)(?!.*\b(?:INSERT|UPDATE|DELETE|MERGE)\b)"
    BEGIN = r"BEGIN(?:\s+(?:WORK|DEFERRED|IMMEDIATE|EXCLUSIVE))?(?=\s*\Z)|START\s+TRANSACTION"
    COMMIT = r"COMMIT(?=\s*\Z)"
    ROLLBACK = r"ROLLBACK(?=\s*\Z)"
    PARTIAL_ROLLBACK = r"ROLLBACK"
    WRITE = r""


# MySQL runs what stands in /*! */, and MariaDB what stands in /*M! */ too.
_FILLER = r"(?:[\s(]++|/\*(?!M?!).*?\*/|(?:--|#)[^\n]*+)*+"
_EFFECTS = "|".join(f"(?P<{effect.name}>{effect.value})" for effect in Effect)
_match = re.compile(f"{_FILLER}(?:{_EFFECTS})", re.IGNORECASE | re.DOTALL).match
_QUOTED = re.compile(r"'[^'\\]*+'")


def effect_of(sql: object) -> Effect:
    if not isinstance(sql, str):
        return Effect.WRITE
    first = _effect_of_first(sql)
    if first is Effect.WRITE or ";" not in sql:
        return first
    # Only plain strings can be told from statements without knowing the server's dialect.
    if not re.search(r'[\\"#]|--|/\*', sql):
        sql = _QUOTED.sub("''", sql)
    effects = {_effect_of_first(part) for part in sql.split(";")} - {Effect.NONE}
    if len(effects) > 1:
        return Effect.WRITE
    return effects.pop() if effects else Effect.NONE


def _effect_of_first(sql: str) -> Effect:
    matched = _match(sql)
    return Effect[matched.lastgroup] if matched and matched.lastgroup else Effect.WRITE
