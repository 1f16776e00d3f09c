"""The shop's servers, and the application's ways to them."""

import contextlib
import importlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pymysql
import redis

from servers import mariadb_server, redis_server
from store.pages import Page
from workload import Write

EXAMPLE = Path(__file__).parents[2] / "examples" / "shop"


class Servers(NamedTuple):
    database_port: int
    redis_port: int

    def redis(self) -> redis.Redis:
        return redis.Redis("127.0.0.1", self.redis_port)


class Database:
    """One autocommit connection."""

    def __init__(self, servers: Servers, **options: Any) -> None:
        self.queries = 0
        self._connection = pymysql.connect(
            host="127.0.0.1",
            port=servers.database_port,
            user="root",
            autocommit=True,
            ssl_disabled=True,
            **{"database": "shop", **options},
        )

    def run(self, statement: str) -> tuple[tuple[Any, ...], ...]:
        self.queries += 1
        with self._connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall()

    def quote(self, value: object) -> str:
        return self._connection.escape(value)

    def load(self, page: Page) -> bytes:
        value = page.kind.value.format(self.quote(page.argument))
        return self.run(f"SELECT CAST({value} AS BINARY)")[0][0]

    def statements_so_far(self) -> int:
        """From all clients, as the server counts them."""
        return int(self.run("SHOW GLOBAL STATUS LIKE 'Questions'")[0][1])


@contextlib.contextmanager
def start_servers() -> Iterator[Servers]:
    with mariadb_server() as port, redis_server() as cache:
        yield Servers(port, cache.port)


def reset(servers: Servers) -> None:
    many = pymysql.constants.CLIENT.MULTI_STATEMENTS
    Database(servers, database=None, client_flag=many).run((EXAMPLE / "shop.sql").read_text())
    Database(servers).run(
        "ANALYZE TABLE users, categories, products, product_tag, orders, order_items, comments"
    )
    servers.redis().flushall()


def start_django(servers: Servers, *apps: str, **more: Any) -> None:
    """Once in a process."""
    import django
    from django.conf import settings

    pymysql.install_as_MySQLdb()
    database = {"HOST": "127.0.0.1", "PORT": servers.database_port, "USER": "root", "NAME": "shop"}
    settings.configure(
        DATABASES={"default": {"ENGINE": "django.db.backends.mysql", **database}},
        INSTALLED_APPS=["store", *apps],
        USE_TZ=False,
        **more,
    )
    django.setup()


class Writer:
    """Commits writes: the application's through Django, and raw SQL on a connection apart."""

    def __init__(self, servers: Servers) -> None:
        from django.db import connection, transaction

        connection.ensure_connection()
        connection.commit = self._timed(connection.commit)
        self._atomic = transaction.atomic
        self._actions = importlib.import_module("store.actions")
        self._console = Database(servers)

    def commit(self, write: Write) -> float:
        """Returns when COMMIT did, which is before any hook has deleted a key."""
        if write.is_raw:
            self._console.run(write.action.format(*write.arguments))
            return time.monotonic()
        with self._atomic():
            getattr(self._actions, write.action)(*write.arguments)
        return self._committed_at

    def _timed(self, commit: Callable[[], None]) -> Callable[[], None]:
        def timed() -> None:
            commit()
            self._committed_at = time.monotonic()

        return timed
