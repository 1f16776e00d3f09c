"""Batches, codecs, notes and the decorator. The conformance suite has their races."""

import asyncio
import inspect
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
import redis.asyncio

from lockstep import TEXT, TYPED_JSON, AsyncCache, Cache, Moment, Stats
from lockstep._notes import Claim, Notes
from lockstep._statements import Effect, effect_of


def never(*_):
    raise AssertionError("this must not be called")


@pytest.mark.parametrize("inner", ["old snapshot", "no fill"])
def test_what_an_inner_read_may_not_cache_the_outer_one_does_not(redis_client, inner):
    told = {"opened": Moment()} if inner == "old snapshot" else {"fill": False}
    with Cache(redis_client) as cache:
        assert cache.get("page", lambda: cache.get("row", lambda: "old", **told)) == "old"
        assert cache.get("page", lambda: "new") == cache.get("page", never) == "new"


def test_typed_json_returns_what_it_was_given():
    chance = random.Random(15)
    moment = datetime(2026, 3, 1, 2, 3, 4, 5)
    leaves = [None, True, 7, 2.5, "é", "$1", b"\xff", Decimal("2.50"), UUID(int=7), time(1, 2)]
    leaves += [moment, moment.replace(tzinfo=UTC), date(2026, 3, 1), timedelta(-1, 2, 3)]

    def value(depth):
        if depth == 0:
            return chance.choice(leaves)
        items = [value(chance.randrange(depth)) for _ in range(chance.randrange(3))]
        mapping = {chance.choice(["a", "$1", 1, (1, 2), moment]): item for item in items}
        return chance.choice([items, tuple(items), mapping, {value(0)}, frozenset([value(0)])])

    for original in (value(4) for _ in range(500)):
        assert repr(TYPED_JSON.decode(TYPED_JSON.encode(original))) == repr(original)


def test_typed_json_reads_what_it_has_stored():
    stored = b'{"price":{"$1":["Decimal","2.50"]},"day":{"$1":["date","2026-03-01"]}}'
    assert TYPED_JSON.decode(stored) == {"price": Decimal("2.50"), "day": date(2026, 3, 1)}


def test_a_type_that_a_codec_lacks_is_refused_with_the_cure(open_cache):
    cache = open_cache()
    with pytest.raises(TypeError, match=r"cannot hold a Decimal; pass codec=lockstep\.TYPED_JSON"):
        cache.get("price", lambda: Decimal(1))
    with pytest.raises(TypeError, match="cannot hold a complex"):
        cache.get("price", lambda: [1j], codec=TYPED_JSON)


def test_an_entry_of_an_older_codec_is_loaded_anew_and_counted(open_cache):
    cache = open_cache()
    cache.get("key", lambda: "no JSON", codec=TEXT)
    assert [cache.get("key", lambda: 1), cache.get("key", never)] == [1, 1]
    assert cache.stats() == Stats(hits=1, misses=2, loads=2, undecodable_values=1)


def test_a_batch_takes_ids_and_leaves_out_what_is_not_found(open_cache, redis_client):
    cache = open_cache(lease=600)
    asked = []

    def load(ids):
        asked.append(ids)
        return {number: number * 10 for number in ids if number != 2}

    def read(ids):
        return cache.get_many(ids, load, key="row:{}".format, tags="rows")

    assert read([1, 2, 1]) == {1: 10}
    assert list(read(iter([3, 2, 1])).items()) == [(3, 30), (1, 10)]
    assert read([]) == {}
    assert asked == [[1, 2], [3]]
    cache.invalidate("rows")
    assert len(read(range(1100))) == len(read(range(1100))) == 1099
    assert len(asked) == 3


def test_misuse_of_a_read_is_refused_and_leaves_no_lease(open_cache, redis_client):
    cache = open_cache()
    with pytest.raises(TypeError, match="a list of keys"):
        cache.get_many("key", never)
    with pytest.raises(TypeError, match="returns a dict, not list"):
        cache.get_many(["a", "b"], lambda keys: [1, 2])
    with pytest.raises(TypeError, match=r"lockstep\.Moment"):
        cache.get("key", never, opened=1.7e9)
    with pytest.raises(ValueError, match="wait is a number of seconds"):
        cache.get("key", never, wait=-1)
    assert redis_client.keys() == []


def test_a_caller_can_say_when_its_snapshot_opened(open_cache):
    cache = open_cache()
    old = Moment()
    assert [cache.get("key", lambda: "old", opened=old) for _ in range(3)] == ["old"] * 3
    assert cache.get("key", lambda: "new", opened=Moment()) == "new"
    assert cache.get("key", never, opened=old) == "new"


def test_the_decorator_invalidates_and_fills(redis_client):
    rows = {7: 100}
    with Cache(redis_client) as cache:

        class Shop:
            @cache.cached("stock:{product}")
            def stock(self, product):
                return rows[product]

        shop = Shop()
        assert shop.stock(7) == 100
        rows[7] = 99
        assert shop.stock.invalidate(product=7)
        assert shop.stock(7) == 99
        rows[7] = 98
        assert Shop.stock.fill(shop, 7) == 98
        assert cache.cached("stock:{product}", fill=False)(lambda product: 0)(7) == 98
        assert cache.cached("stock:{product}", fill=False)(lambda product: 0)(8) == 0
        assert redis_client.keys() == [b"stock:7"]
        with pytest.raises(TypeError, match="needs product; pass it by its name"):
            shop.stock.invalidate(7)


def test_the_async_decorator_invalidates_and_fills(redis_client):
    rows = [98, 99, 100]

    async def main():
        client = redis.asyncio.Redis(host="127.0.0.1", port=redis_client.port)
        async with client, AsyncCache(client) as cache:

            @cache.cached("stock:{product}")
            async def stock(product):
                return rows.pop()

            assert inspect.iscoroutinefunction(stock)
            assert [await stock(7), await stock.invalidate(7), await stock(7)] == [100, True, 99]
            assert [await stock.fill(7), await stock(7)] == [98, 98]

    asyncio.run(main())


def test_the_oldest_notes_are_forgotten_first():
    notes = Notes(capacity=3 * 129)
    for key in (b"a", b"b", b"a", b"c", b"d"):
        notes.put(key, Claim(b"token", {}, 1))
    notes.forget(b"c", b"another token")
    assert [key for key in (b"a", b"b", b"c", b"d") if notes.get(key)] == [b"a", b"c", b"d"]
    notes.put(b"e", Claim(b"token", {b"t": b"stamp"}, 1))
    assert [key for key in (b"a", b"c", b"d", b"e") if notes.get(key)] == [b"d", b"e"]


STATEMENTS = {
    Effect.READ: [
        "select 1;",
        " /* a */ -- b\n (SELECT 1) UNION (SELECT 2)",
        "WITH t AS (SELECT last_update FROM u) SELECT * FROM t",
        "SELECT GROUP_CONCAT(a SEPARATOR '; ') FROM t FOR UPDATE",
    ],
    Effect.WRITE: [
        "UPDATE t SET a = 1",
        "CALL p()",
        "WITH t AS (SELECT 1) DELETE FROM u",
        "SELECT 1; DELETE FROM t",
        """SELECT "'"; DELETE FROM t WHERE a = "'" """,
        "/*!50000 DELETE FROM t WHERE a IN */ (SELECT 1)",
        "SET STATEMENT max_statement_time=1 FOR UPDATE t SET a = 1",
        "BEGIN NOT ATOMIC DELETE FROM t; END",
        b"SELECT 1",
    ],
    Effect.NONE: ["SAVEPOINT `s1`", "RELEASE SAVEPOINT s1", "SET a = 0; SET SESSION b = 1"],
    Effect.BEGIN: ["BEGIN", "start transaction with consistent snapshot"],
    Effect.COMMIT: ["COMMIT"],
    Effect.ROLLBACK: ["ROLLBACK"],
    Effect.PARTIAL_ROLLBACK: ["ROLLBACK TO SAVEPOINT s1"],
}


@pytest.mark.parametrize("effect", STATEMENTS)
def test_what_statements_do(effect):
    assert {sql: effect_of(sql) for sql in STATEMENTS[effect]} == dict.fromkeys(
        STATEMENTS[effect], effect
    )
