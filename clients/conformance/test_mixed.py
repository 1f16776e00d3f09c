"""All clients at once on the same keys, beside the daemon, with a real database."""

import os
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pymysql
import pytest

from servers import eventually, mariadb_server, running

PROGRAMS = Path(os.environ.get("LOCKSTEP_PROGRAMS", "build/bin")).absolute()
# One for each row. The daemon deletes the first so soon that it would hide a client's faults.
# The last is read only inside transactions, since an ordinary read would replace their marks.
KEYS = ["counter:0", "unwatched:1", "unwatched:2"]
ROWS = len(KEYS)
WRITES = 120  # Shared among the clients.
READERS = 2


@pytest.fixture(scope="module")
def connect(shared_server, tmp_path_factory):
    """Starts the database and the daemon, and yields a function that connects to the database."""
    folder = tmp_path_factory.mktemp("daemon")
    with mariadb_server() as port:

        def connect():
            return pymysql.connect(
                host="127.0.0.1", port=port, user="root", database="test", autocommit=True
            )

        with connect() as database:
            query(database, "CREATE TABLE counter(id INT PRIMARY KEY, version BIGINT)")
        (folder / "lockstep.toml").write_text(f"""
            mysql.url = "mysql://root@127.0.0.1:{port}"
            redis.url = "redis://127.0.0.1:{shared_server.port}"
            sync.second_delete = "50ms"
            rule = [{{table = "test.counter", keys = ["counter:${{id}}"]}}]
        """)
        command = [PROGRAMS / "lockstep", "sync", "--from-now", "--config", "lockstep.toml"]
        with running(command, folder, "ready:"):
            yield connect


def query(database, statement, *values):
    with database.cursor() as cursor:
        cursor.execute(statement, values or None)
        return cursor.fetchone()[0] if cursor.description else cursor.lastrowid


class Actor:
    """One thread's calls of one client, as lines for the history checker."""

    def __init__(self, driver, database, seed):
        self._driver = driver
        self._database = database
        self._random = random.Random(seed)
        self.lines = []
        self.hits = [0] * ROWS

    def read(self):
        row, start = self._random.randrange(ROWS), time.monotonic_ns()
        reader = self._driver
        if row == ROWS - 1 or self._random.random() < 0.2:
            if "snapshot" not in reader.features:
                return
            reader = reader.unit()
            query(self._database, "START TRANSACTION WITH CONSISTENT SNAPSHOT")
            self._dawdle(0.02)
        call = reader.call("get", KEYS[row])
        line = call.next()
        if line == ["load"]:
            version = self._select(row)
            self._dawdle(0.02)
            call.send("value", version)
            line = call.next()
        else:
            self.hits[row] += 1
        self._database.rollback()
        assert line[0] == "value", line
        self.lines.append(f"read {KEYS[row]} {line[1]} {start} {time.monotonic_ns()}")
        self._dawdle(0.005)

    def write(self, verb):
        row, start = self._random.randrange(ROWS), time.monotonic_ns()
        call = self._driver.begin(verb, KEYS[row])
        self._dawdle(0.02)
        update = "UPDATE counter SET version = LAST_INSERT_ID(version + 1) WHERE id = %s"
        version = query(self._database, update, row)
        # A read past the cache, as in an outage. After it a hit of the old version is not linear.
        self.lines.append(f"read {KEYS[row]} {self._select(row)} {start} {time.monotonic_ns()}")
        self._dawdle(0.02)
        call.commits()
        self.lines.append(f"write {KEYS[row]} {version} {start} {time.monotonic_ns()}")

    def run_writer(self, verb, count):
        for _ in range(count):
            self.write(verb)
            self.read()
            self._dawdle(0.1)

    def run_reader(self, done):
        while not done.is_set():
            self.read()

    def _select(self, row):
        return query(self._database, "SELECT version FROM counter WHERE id = %s", row)

    def _dawdle(self, longest):
        """Widens the windows in which races happen."""
        time.sleep(self._random.uniform(0, longest))


def check(lines, promise):
    command = [PROGRAMS / "history_check", promise]
    result = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert result.returncode == bool(result.stdout), result.stderr
    return result.stdout


@pytest.fixture
def clients(drivers, connect, server):
    with connect() as database:
        for row in range(ROWS):
            query(database, "REPLACE INTO counter VALUES (%s, 0)", row)
    for number, driver in enumerate(drivers.values()):
        driver.open(server.port, wait=200 * (number % 2))  # Half of them never wait.
    return list(drivers.values())


@pytest.mark.parametrize(
    ("verb", "promise"), [("write", "read-your-writes"), ("strong", "linearizability")]
)
def test_the_history_of_all_clients_keeps_the_promise(clients, connect, verb, promise):
    everyone = clients * (1 + READERS)
    actors = [Actor(driver, connect(), seed) for seed, driver in enumerate(everyone)]
    done = threading.Event()
    with ThreadPoolExecutor(len(actors)) as pool:
        readers = [pool.submit(actor.run_reader, done) for actor in actors[len(clients) :]]
        try:
            count = WRITES // len(clients)
            list(pool.map(lambda actor: actor.run_writer(verb, count), actors[: len(clients)]))
        finally:
            done.set()
        for reader in readers:
            reader.result()
    for actor in actors:  # Among so many writes, a slow machine may not have cached anything yet.
        for _ in range(10):
            actor.read()
    lines = [line for actor in actors for line in actor.lines]
    assert check(lines, promise) == ""
    for row in range(ROWS):
        hits = sum(actor.hits[row] for actor in actors)
        assert hits > 0, "a cache that serves nothing keeps any promise"
    now = time.monotonic_ns()
    assert "began after" in check([*lines, f"read counter:0 0 {now} {now}"], promise)


def test_the_daemon_fences_each_client_against_a_writer_that_uses_none(clients, connect, server):
    for row, client in enumerate(clients, start=100):
        key = f"counter:{row}"
        slow = client.miss(key)
        with connect() as database:
            query(database, "INSERT INTO counter VALUES (%s, 7)", row)
        eventually(lambda: not server.exists(key))  # noqa: B023
        slow.loads(None)
        client.miss(key).loads("7")
