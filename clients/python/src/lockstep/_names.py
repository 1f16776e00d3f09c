"""The names of keys: the application's, which are checked, and lockstep's own."""

from collections.abc import Container, Iterable

Name = str | bytes
Names = Name | Iterable[Name]

_MAX_BYTES = 16384
_MAX_TAGS = 64


class Namespace:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix.encode()
        self.maintenance = self._prefix + b"maintenance"
        self.never = self._prefix + b"never"

    def key(self, name: Name) -> bytes:
        key = name.encode() if isinstance(name, str) else name
        if not isinstance(key, bytes):
            raise TypeError(f"a key or tag is str or bytes, not {type(name).__name__}")
        if not 0 < len(key) <= _MAX_BYTES:
            raise ValueError(f"a key or tag has 1 to {_MAX_BYTES} bytes, not {len(key)}")
        if key.startswith(self._prefix):
            raise ValueError(f"{name!r} starts with the prefix of lockstep's own keys; rename it")
        return key

    def keys(self, names: Names) -> list[bytes]:
        if isinstance(names, str | bytes):
            return [self.key(names)]
        return list(dict.fromkeys(map(self.key, names)))

    def tags(self, names: Names, keys: Container[bytes]) -> list[bytes]:
        tags = self.keys(names)
        if len(tags) > _MAX_TAGS:
            raise ValueError(f"a read has at most {_MAX_TAGS} tags, not {len(tags)}")
        for tag in tags:
            if tag in keys:
                raise ValueError(f"{tag!r} is its own tag; a tag needs a key of its own")
        return tags

    def intents(self, key: bytes) -> bytes:
        has_braces = b"{" in key or b"}" in key
        return self._prefix + b"intent1:" + (key if has_braces else b"{" + key + b"}")
