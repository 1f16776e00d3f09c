"""Holds a trial's reads against the truth."""

import zlib
from collections import Counter
from typing import NamedTuple

from store.pages import PAGES
from trial import Commit, Read, Record
from truth import Truth
from workload import Workload


class Score(NamedTuple):
    name: str
    stale_in_a_million: float
    own_stale_in_a_million: float  # Of values that the application's own writes had replaced.
    longest_staleness: float  # Seconds.
    left_stale: int
    hit_rate: float  # Per cent.
    statements: float  # For 1,000 reads.
    seconds: float
    misses: Counter[str]  # By kind of page.


def replaced_by(read: Read, truth: Truth, commits: list[Commit]) -> int | None:
    """The write that had replaced the value before the read began, if one had."""
    versions = [(-1, zlib.crc32(truth.first_values[read.page])), *truth.versions.get(read.page, [])]
    successor = None
    for write, digest in reversed(versions):
        if digest == read.digest and (write < 0 or commits[write].began <= read.ended):
            is_stale = successor is not None and commits[successor].ended < read.began
            return successor if is_stale else None
        successor = write
    raise SystemExit(f"bench shop: {PAGES[read.page].key} had a value that the rehearsal never saw")


def judge(name: str, record: Record, workload: Workload, truth: Truth) -> Score:
    reads, commits = record.reads, record.commits
    verdicts = ((read, replaced_by(read, truth, commits)) for read in reads)
    stale = [(read, write) for read, write in verdicts if write is not None]
    return Score(
        name,
        1e6 * len(stale) / len(reads),
        1e6 * sum(not workload.writes[write].is_raw for _, write in stale) / len(reads),
        max((read.began - commits[write].ended for read, write in stale), default=0),
        sum(replaced_by(read, truth, commits) is not None for read in record.last_reads),
        100 * sum(read.hit for read in reads) / len(reads),
        1000 * record.statements / len(reads),
        max(read.ended for read in reads) - min(read.began for read in reads),
        Counter(PAGES[read.page].kind.name for read in reads if not read.hit),
    )
