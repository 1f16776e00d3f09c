"""Plays the workload against one strategy, and records what its readers saw."""

import multiprocessing
import time
import zlib
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import shop
from store.pages import PAGES
from strategies import Strategy
from truth import Truth
from workload import Workload

READERS = 3
FORK = multiprocessing.get_context("fork")


class Read(NamedTuple):
    page: int
    began: float
    ended: float
    digest: int
    hit: bool  # It made no query.


class Commit(NamedTuple):
    began: float
    ended: float


class Record(NamedTuple):
    reads: list[Read]
    commits: list[Commit]
    last_reads: list[Read]  # Of each page that has changed, once the strategy has settled.
    statements: int


class Child:
    """Runs a function in a copy of this process."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        def answer(pipe: Connection) -> None:
            pipe.send(function(*arguments))

        self._pipe, theirs = FORK.Pipe(duplex=False)
        self._process = FORK.Process(target=answer, args=[theirs])
        self._process.start()
        theirs.close()

    def result(self) -> Any:
        try:
            return self._pipe.recv()
        except EOFError:
            raise SystemExit("bench shop: a process failed, as shown above") from None
        finally:
            self._process.join()


def sleep_until(moment: float) -> None:
    if (left := moment - time.monotonic()) > 0:
        time.sleep(left)


def read(strategy: Strategy, page: int) -> Read:
    queries, began = strategy.database.queries, time.monotonic()
    value = strategy.read(PAGES[page])
    ended = time.monotonic()
    return Read(page, began, ended, zlib.crc32(value), strategy.database.queries == queries)


class Play:
    """Readers and a writer on one schedule. If either side falls behind, the other waits for it, so
    that a slow machine still gives each write the same number of reads."""

    SLACK = 0.01  # The share of the run by which readers may be ahead of the writer.
    PATIENCE = 60.0

    def __init__(self, strategy: Strategy, workload: Workload) -> None:
        self._strategy = strategy
        self._workload = workload
        self._reached = FORK.RawArray("d", READERS + 1)  # Shares of the run. The writer's is last.
        self._ready = FORK.Barrier(READERS + 1, timeout=self.PATIENCE)

    def run(self) -> tuple[list[Read], list[Commit]]:
        readers = [Child(self._read, number) for number in range(READERS)]
        writer = Child(self._write)
        return [each for reader in readers for each in reader.result()], writer.result()

    def _await(self, began: float, share: float, others: slice, reached: float) -> None:
        sleep_until(began + share * self._workload.seconds)
        deadline = time.monotonic() + self.PATIENCE
        while min(self._reached[others]) < reached:
            if time.monotonic() > deadline:
                raise TimeoutError("another process has stopped")
            time.sleep(0.001)

    def _read(self, number: int) -> list[Read]:
        self._strategy.connect()
        pages, reads = self._workload.reads, []
        self._ready.wait()
        began = time.monotonic()
        for index in range(number, len(pages), READERS):
            self._reached[number] = share = index / len(pages)
            self._await(began, share, slice(READERS, None), share - self.SLACK)
            reads.append(read(self._strategy, pages[index]))
        self._reached[number] = 1
        return reads

    def _write(self) -> list[Commit]:
        writer = shop.Writer(self._strategy.servers)
        writes, commits = self._workload.writes, []
        self._ready.wait()
        began = time.monotonic()
        for number, write in enumerate(writes):
            self._reached[READERS] = share = number / len(writes)
            self._await(began, share, slice(READERS), share)
            commits.append(Commit(time.monotonic(), writer.commit(write)))
            self._strategy.after_commit(number, write)
        self._reached[READERS] = 1
        return commits


def run_trial(
    kind: type[Strategy], servers: shop.Servers, workload: Workload, truth: Truth
) -> Record:
    shop.reset(servers)
    strategy = kind(servers, truth)
    wanted = set(workload.reads)
    strategy.warm(wanted)
    with strategy.daemon():
        before = strategy.database.statements_so_far()
        reads, commits = Play(strategy, workload).run()
        statements = strategy.database.statements_so_far() - before
        sleep_until(commits[-1].ended + strategy.settles_in)
        last_reads = [read(strategy, page) for page in sorted(wanted & truth.versions.keys())]
    return Record(reads, commits, last_reads, statements)
