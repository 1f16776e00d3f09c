"""What a hit costs beside the same read without lockstep, in interleaved pairs."""

import asyncio
import json
import statistics
import time

import django
import redis.asyncio
import sqlalchemy
from django.conf import settings
from django.core import signals
from django.core.cache import caches
from sqlalchemy.orm import sessionmaker

import lockstep
from lockstep.sqlalchemy import bind
from servers import redis_server

PAIRS = 60
CALLS = 50
ROW = {"id": 7, "name": "x" * 70, "stock": 99}
PAYLOAD = json.dumps(ROW).encode()


def unexpected_miss():
    raise AssertionError("the benchmark missed")


def report(name, pairs):
    cells = [name]
    for clock in (0, 1):
        times = [(bare[clock], ours[clock]) for bare, ours in pairs]
        low, ratio, high = statistics.quantiles((ours / bare for bare, ours in times), n=4)
        bare, ours = (statistics.median(each) / CALLS * 1e6 for each in zip(*times, strict=True))
        cells += [f"{bare:.0f}, {ours:.0f}", f"{ratio:.2f} ({low:.2f} to {high:.2f})"]
    print(f"| {' | '.join(cells)} |", flush=True)


async def compare(name, call_often, bare, ours):
    async def measure(call):
        wall, cpu = time.perf_counter(), time.process_time()
        await call_often(call, CALLS)
        return time.perf_counter() - wall, time.process_time() - cpu

    assert await call_often(bare, 1) == await call_often(ours, 1) != None  # noqa: E711
    pairs = []
    for pair in range(PAIRS):
        order = (bare, ours) if pair % 2 else (ours, bare)
        times = {call: await measure(call) for call in order}
        pairs.append((times[bare], times[ours]))
    report(name, pairs)


async def blocking(call, count):
    for _ in range(count):
        result = call()
    return result


async def awaited(call, count):
    for _ in range(count):
        result = await call()
    return result


async def measure_threads(client):
    with lockstep.Cache(client) as cache:
        cache.get("row:7", lambda: PAYLOAD, codec=lockstep.BYTES)

        def bare_row(number):
            return json.loads(client.get(f"bare:{number}"))

        row = cache.cached("row:{number}")(lambda number, session=None: unexpected_miss())
        await compare(
            "`Cache.get`, bytes",
            blocking,
            lambda: client.get("bare:7"),
            lambda: cache.get("row:7", unexpected_miss, codec=lockstep.BYTES),
        )
        await compare("`Cache.cached`, JSON", blocking, lambda: bare_row(7), lambda: row(7, None))
        bind(cache, sessions := sessionmaker(sqlalchemy.create_engine("sqlite://")))
        with sessions() as session:
            session.execute(sqlalchemy.select(1))
            name = "the same in a SQLAlchemy session that has read"
            await compare(name, blocking, lambda: bare_row(7), lambda: row(7, session))


async def measure_asyncio(client):
    async with client, lockstep.AsyncCache(client) as cache:

        async def bare_row(number):
            return json.loads(await client.get(f"bare:{number}"))

        row = cache.cached("row:{number}")(lambda number: unexpected_miss())
        await compare(
            "`AsyncCache.get`, bytes",
            awaited,
            lambda: client.get("bare:7"),
            lambda: cache.get("row:7", unexpected_miss, codec=lockstep.BYTES),
        )
        await compare("`AsyncCache.cached`, JSON", awaited, lambda: bare_row(7), lambda: row(7))


async def measure_django(url):
    settings.configure(
        CACHES={
            "default": {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": url},
            "fenced": {
                "BACKEND": "lockstep.django.FencedCache",
                "LOCATION": url,
                "OPTIONS": {"fenced": ["row:*"]},
            },
        }
    )
    django.setup()
    bare, ours = caches["default"], caches["fenced"]
    keys = [f"row:{number}" for number in range(20)]
    for cache in (ours, bare):
        cache.get_many(keys)
        cache.set_many(dict.fromkeys([*keys, "plain"], ROW))
    signals.request_started.send(None)
    for name, read in {
        "Django, `get`": lambda cache: cache.get("row:7"),
        "Django, `get_or_set`": lambda cache: cache.get_or_set("row:7", unexpected_miss),
        "Django, `get_many` of 20": lambda cache: cache.get_many(keys),
        "Django, `get` of an unfenced key": lambda cache: cache.get("plain"),
    }.items():
        await compare(name, blocking, lambda read=read: read(bare), lambda read=read: read(ours))


def main():
    print(
        f"redis-py {redis.__version__}, Django {django.__version__}; medians of {PAIRS} pairs of "
        f"{CALLS} calls over loopback. The goal is a ratio of at most 1.10.\n"
    )
    print("| a hit | µs without, with | ratio (quartiles) | µs of CPU | ratio of CPU |")
    print("|---|---|---|---|---|")
    with redis_server() as client:
        client.set("bare:7", PAYLOAD)
        asyncio.run(measure_threads(client))
        asyncio.run(measure_asyncio(redis.asyncio.Redis(host="127.0.0.1", port=client.port)))
        asyncio.run(measure_django(f"redis://127.0.0.1:{client.port}"))


if __name__ == "__main__":
    main()
