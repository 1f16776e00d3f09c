"""The reads and writes that every strategy gets, drawn from a seed."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from store import pages
from store.pages import KINDS, PAGES

# How many of a hundred writes each is, what it is given, and its action or its SQL. A row named in
# capitals is deleted, and so is drawn evenly and never used again. In SQL, {0} is a serial number.
OWN_WRITES = [
    (25, "user product product", "check_out"),
    (20, "user", "log_in"),
    (14, "order", "ship_order"),
    (5, "order", "comment_on_order"),
    (5, "product", "set_price"),
    (2, "product", "rename_product"),
    (2, "user", "rename_user"),
    (2, "product tag", "tag_product"),
    (4, "ORDER", "delete_order"),
    (1, "USER", "delete_user"),
]
RAW_WRITES = [
    (8, "product product", "UPDATE products SET stock = stock + 10 WHERE id IN ({1}, {2})"),
    (4, "product", "UPDATE products SET price = price + 1 WHERE id = {1}"),
    (1, "product", "UPDATE products SET name = 'Product {1}, lot {0}' WHERE id = {1}"),
    (1, "category", "UPDATE categories SET name = 'Department {0}' WHERE id = {1}"),
    (1, "tag", "UPDATE tags SET name = 'label{0}' WHERE id = {1}"),
    (1, "PRODUCT", "UPDATE products SET deleted_at = NOW() WHERE id = {1}"),
    (3, "ORDER", "DELETE FROM orders WHERE id = {1}"),
    (1, "USER", "DELETE FROM users WHERE id = {1}"),
]
# These happen once, at these shares of the run.
RARE_WRITES = [
    (0.3, "TAG", "DELETE FROM tags WHERE id = {1}"),
    (0.5, "", "ALTER TABLE products ADD COLUMN weight INT NULL"),
    (0.5, "", "CREATE INDEX by_status ON orders (status)"),
    (0.7, "CATEGORY", "DELETE FROM categories WHERE id = {1}"),
]
ROWS = {
    "user": pages.USERS,
    "category": pages.CATEGORIES,
    "product": pages.PRODUCTS,
    "tag": pages.TAGS,
    "order": pages.ORDERS,
}


class Write(NamedTuple):
    action: str  # A function of store.actions, or SQL that is sent past the application.
    arguments: tuple[int, ...]

    @property
    def is_raw(self) -> bool:
        return " " in self.action


class Workload(NamedTuple):
    reads: list[int]  # Places in PAGES.
    writes: list[Write]
    seconds: float


def popularity(count: int) -> list[float]:
    """Zipf's law: the row with the nth id is wanted 1/n as often as the first."""
    weights = [1 / rank for rank in range(1, count + 1)]
    total = sum(weights)
    return [weight / total for weight in weights]


def draw_writes(count: int, chance: random.Random) -> Iterator[Write]:
    hundred = [write for write in OWN_WRITES + RAW_WRITES for _ in range(write[0])]
    deck = []
    while len(deck) < count:
        deck += chance.sample(hundred, len(hundred))
    deck = deck[:count]
    for write in reversed(RARE_WRITES):
        deck.insert(int(write[0] * count), write)

    weights = {table: popularity(rows) for table, rows in ROWS.items()}

    def draw_row(name: str) -> int:
        live = weights[name.lower()]
        index = chance.choices(range(len(live)), live if name.islower() else map(bool, live))[0]
        if name.isupper():
            live[index] = 0
        if name == "USER":  # In shop.sql, order n is of user n % 500 + 1.
            for order in range(index or pages.USERS, pages.ORDERS + 1, pages.USERS):
                weights["order"][order - 1] = 0
        return index + 1

    for serial, (_, rows, action) in enumerate(deck):
        yield Write(action, (serial, *map(draw_row, rows.split())))


def draw(seconds: float, rate: float, reads_a_write: float, seed: int) -> Workload:
    chance = random.Random(seed)
    weights = [kind.share * weight for kind in KINDS for weight in popularity(len(kind.arguments))]
    reads = chance.choices(range(len(PAGES)), weights, k=int(seconds * rate))
    return Workload(reads, list(draw_writes(int(len(reads) / reads_a_write), chance)), seconds)
