"""What each cached value should be after each write, learned from a rehearsal with no cache."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import shop
from store.pages import KINDS, PAGES
from workload import Workload

TABLES = sorted({table for kind in KINDS for table in kind.tables})


@dataclass
class Truth:
    """A page is its place in PAGES."""

    first_values: dict[int, bytes]
    changes: list[list[int]] = field(default_factory=list)  # Each write's pages.
    tables: list[set[str]] = field(default_factory=list)  # Each write's, with those of cascades.
    # For each page, the writes that changed it and the CRC-32 of what they made it.
    versions: dict[int, list[tuple[int, int]]] = field(default_factory=lambda: defaultdict(list))


class Observer:
    """Computes all pages of one kind in a query."""

    def __init__(self, servers: shop.Servers, number: int) -> None:
        self.kind = KINDS[number]
        self.pages = [index for index, page in enumerate(PAGES) if page.kind is self.kind]
        self._database = shop.Database(servers)
        column = "INT" if isinstance(self.kind.arguments[0], int) else "VARCHAR(100)"
        rows = ", ".join(self._database.quote((i, PAGES[i].argument)) for i in self.pages)
        self._database.run(f"CREATE TEMPORARY TABLE asked (page INT PRIMARY KEY, arg {column})")
        self._database.run(f"INSERT INTO asked VALUES {rows}")
        self._value = self.kind.value.format("asked.arg")
        self._digests = self._read_digests()

    def values(self) -> dict[int, bytes]:
        return dict(self._database.run(f"SELECT page, CAST({self._value} AS BINARY) FROM asked"))

    def changes(self) -> list[tuple[int, int]]:
        """The pages that differ from the last look, with their digests."""
        before, self._digests = self._digests, self._read_digests()
        pairs = zip(self.pages, before, self._digests, strict=True)
        return [(page, int(new)) for page, old, new in pairs if old != new]

    def _read_digests(self) -> list[str]:
        query = f"SELECT GROUP_CONCAT(CRC32({self._value}) ORDER BY page) FROM asked"
        return self._database.run(query)[0][0].split(",")


def table_checksums(database: shop.Database) -> dict[str, int]:
    rows = database.run("CHECKSUM TABLE " + ", ".join(TABLES))
    return {name.removeprefix("shop."): checksum for name, checksum in rows}


def rehearse(servers: shop.Servers, workload: Workload) -> Truth:
    shop.reset(servers)
    shop.start_django(servers)
    writer, database = shop.Writer(servers), shop.Database(servers)
    observers = [Observer(servers, number) for number in range(len(KINDS))]
    truth = Truth({page: value for each in observers for page, value in each.values().items()})
    checksums = table_checksums(database)
    with ThreadPoolExecutor(2) as threads:
        for number, write in enumerate(workload.writes):
            writer.commit(write)
            before, checksums = checksums, table_checksums(database)
            tables = {table for table in TABLES if checksums[table] != before[table]}
            concerned = [each for each in observers if each.kind.tables & tables]
            changes = [pair for some in threads.map(Observer.changes, concerned) for pair in some]
            truth.tables.append(tables)
            truth.changes.append([page for page, _ in changes])
            for page, digest in changes:
                truth.versions[page].append((number, digest))
    return truth
