"""The ways to keep the shop's cache fresh, but for django-cacheops."""

import contextlib
import json
import os
import random
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import lockstep
import shop
from servers import eventually, running
from store.pages import PAGES, Page
from truth import Truth
from workload import Write

HOUR = 3600


class Strategy:
    """Plain cache-aside. Made once, and then copied into each reader and the writer by fork."""

    name: str
    ttl = HOUR
    settles_in = 3.0  # Seconds after the last write, from when a wrong key counts as left stale.

    def __init__(self, servers: shop.Servers, truth: Truth) -> None:
        self.servers = servers
        self.truth = truth
        self.redis = servers.redis()
        self.start_django()
        self.connect()

    def start_django(self) -> None:
        shop.start_django(self.servers)

    def connect(self) -> None:
        """In each process."""
        self.database = shop.Database(self.servers)
        self.load: Callable[[Page], bytes] = self.database.load

    def warm(self, pages: Iterable[int]) -> None:
        known = {PAGES[page].key: self.truth.first_values[page] for page in pages}
        self.load = lambda page: known[page.key]
        for page in pages:
            self.read(PAGES[page])
        self.load = self.database.load

    def daemon(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def read(self, page: Page) -> bytes:
        value = self.redis.get(page.key)
        if value is None:
            value = self.load(page)
            self.redis.set(page.key, value, ex=self.ttl)
        return value

    def after_commit(self, number: int, write: Write) -> None:
        pass

    def delete_changed(self, number: int) -> None:
        if pages := self.truth.changes[number]:
            self.redis.unlink(*(PAGES[page].key for page in pages))


class TtlAlone(Strategy):
    name = "a TTL of 5 s alone"
    ttl = 5
    settles_in = 5.0

    def warm(self, pages: Iterable[int]) -> None:
        """Spreads the ages, so that the keys do not expire together."""
        chance = random.Random(0)
        with self.redis.pipeline(transaction=False) as pipeline:
            for page in pages:
                life = chance.randint(1, self.ttl * 1000)
                pipeline.set(PAGES[page].key, self.truth.first_values[page], px=life)
            pipeline.execute()


class DeleteAfterWrite(Strategy):
    """Its programmer never forgets a key, and needs no query to find them."""

    name = "delete after write"

    def after_commit(self, number: int, write: Write) -> None:
        if not write.is_raw:
            self.delete_changed(number)


class DoubleDelete(Strategy):
    name = "delayed double delete"
    delay = 0.5

    def after_commit(self, number: int, write: Write) -> None:
        if not write.is_raw:
            self.delete_changed(number)
            threading.Timer(self.delay, self.delete_changed, [number]).start()


class ByTable(Strategy):
    """A value counts while its tables have the versions that they had before it was loaded."""

    name = "invalidation by table"

    def read(self, page: Page) -> bytes:
        counters = [f"version:{table}" for table in sorted(page.kind.tables)]
        stored, *versions = self.redis.mget(page.key, *counters)
        stamp = b",".join(version or b"0" for version in versions) + b":"
        if stored is not None and stored.startswith(stamp):
            return stored[len(stamp) :]
        value = self.load(page)
        self.redis.set(page.key, stamp + value, ex=self.ttl)
        return value

    def after_commit(self, number: int, write: Write) -> None:
        if write.is_raw:
            return
        with self.redis.pipeline(transaction=False) as pipeline:
            for table in self.truth.tables[number]:
                pipeline.incr(f"version:{table}")
            pipeline.execute()


class LockstepPlain(Strategy):
    """The application deletes nothing."""

    name = "lockstep, plain"
    second_delete = "1s"

    @contextlib.contextmanager
    def daemon(self) -> Iterator[None]:
        program = Path(os.environ.get("LOCKSTEP_PROGRAMS", "build/bin"), "lockstep").absolute()
        os.environ["MYSQL_URL"] = f"mysql://root@127.0.0.1:{self.servers.database_port}"
        os.environ["REDIS_URL"] = f"redis://127.0.0.1:{self.servers.redis_port}"
        with tempfile.TemporaryDirectory() as folder:
            config = Path(folder, "lockstep.toml")
            settings = f"\n[sync]\nsecond_delete = {json.dumps(self.second_delete)}\n"
            config.write_text((shop.EXAMPLE / "lockstep.toml").read_text() + settings)
            command = [program, "sync", "--from-now", "--config", config]
            log = Path(folder, "log")
            with running(command, folder, "ready:") as process:
                eventually(lambda: self.redis.exists("lockstep:checkpoint"))
                yield
                if process.poll() is not None:
                    raise RuntimeError(f"lockstep has ended:\n{log.read_text()}")
            for line in log.read_text().splitlines():
                if "sweeping" in line:
                    print(f"  {line}", file=sys.stderr)


class LockstepFenced(LockstepPlain):
    """No old value can enter after a delete, so it needs no second one."""

    name = "lockstep, fenced"
    second_delete = "0s"

    def connect(self) -> None:
        super().connect()
        self.cache = lockstep.Cache(self.redis, lockstep.Options(ttl=self.ttl))

    def read(self, page: Page) -> bytes:
        return self.cache.get(page.key, lambda: self.load(page), codec=lockstep.BYTES)


class Oracle(Strategy):
    """Deletes exactly the keys whose values changed, whoever wrote."""

    name = "limit: an oracle"

    def after_commit(self, number: int, write: Write) -> None:
        self.delete_changed(number)
