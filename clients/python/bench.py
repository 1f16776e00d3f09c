"""What a hit costs beside the same read without lockstep, in interleaved pairs."""

import asyncio
import json
import statistics
import time
from importlib.metadata import version

import django
import dogpile.cache
import redis.asyncio
import sqlalchemy
from django.conf import settings
from django.core import signals
from django.core.cache import caches
from sqlalchemy.orm import sessionmaker

import lockstep
from lockstep.sqlalchemy import bind
from servers import redis_server

GOAL = 1.10
SECONDS = 4
CALLS = 20
ROW = {"id": 7, "name": "x" * 70, "stock": 99}
PAYLOAD = json.dumps(ROW).encode()


def unexpected_miss():
    raise AssertionError("the benchmark missed")


def report(name, pairs):
    times, cpus = ([(peer[clock], ours[clock]) for peer, ours in pairs] for clock in (0, 1))
    low, ratio, high = statistics.quantiles((ours / peer for peer, ours in times), n=4)
    cpu = statistics.median(ours / peer for peer, ours in cpus)
    peer, ours = (statistics.median(each) / CALLS * 1e6 for each in zip(*times, strict=True))
    print(
        f"| {name} | {peer:.0f} | {ours:.0f} | {ratio:.2f} ({low:.2f}\N{EN DASH}{high:.2f}) "
        f"| {cpu:.2f} | {'met' if ratio <= GOAL else 'missed'} |",
        flush=True,
    )


async def compare(name, call_often, peer, ours):
    async def measure(call):
        wall, cpu = time.perf_counter(), time.process_time()
        await call_often(call, CALLS)
        return time.perf_counter() - wall, time.process_time() - cpu

    assert await call_often(peer, CALLS) == await call_often(ours, CALLS) != None  # noqa: E711
    pairs, end = [], time.monotonic() + SECONDS
    while time.monotonic() < end:
        order = (peer, ours) if len(pairs) % 2 else (ours, peer)
        times = {call: await measure(call) for call in order}
        pairs.append((times[peer], times[ours]))
    report(name, pairs)


async def blocking(call, count):
    for _ in range(count):
        result = call()
    return result


async def awaited(call, count):
    for _ in range(count):
        result = await call()
    return result


async def measure_threads(client, url):
    with lockstep.Cache(client) as cache:
        cache.get("row:7", lambda: PAYLOAD, codec=lockstep.BYTES)

        def bare_row(number):
            return json.loads(client.get(f"bare:{number}"))

        row = cache.cached("row:{number}")(lambda number, session=None: unexpected_miss())
        await compare(
            "`Cache.get`, bytes | redis-py",
            blocking,
            lambda: client.get("bare:7"),
            lambda: cache.get("row:7", unexpected_miss, codec=lockstep.BYTES),
        )
        name = "`Cache.cached`, JSON | redis-py"
        await compare(name, blocking, lambda: bare_row(7), lambda: row(7, None))

        region = dogpile.cache.make_region(serializer=lambda _: PAYLOAD, deserializer=json.loads)
        region.configure("dogpile.cache.redis", expiration_time=3600, arguments={"url": url})
        dogpile_row = region.cache_on_arguments()(lambda number: ROW)
        bind(cache, sessions := sessionmaker(sqlalchemy.create_engine("sqlite://")))
        with sessions() as session:
            session.execute(sqlalchemy.select(1))
            for name, peer in {"dogpile.cache": dogpile_row, "redis-py": bare_row}.items():
                await compare(
                    f"the same in a SQLAlchemy session that has read | {name}",
                    blocking,
                    lambda peer=peer: peer(7),
                    lambda: row(7, session),
                )


async def measure_asyncio(client):
    async with client, lockstep.AsyncCache(client) as cache:

        async def bare_row(number):
            return json.loads(await client.get(f"bare:{number}"))

        row = cache.cached("row:{number}")(lambda number: unexpected_miss())
        await compare(
            "`AsyncCache.get`, bytes | redis-py",
            awaited,
            lambda: client.get("bare:7"),
            lambda: cache.get("row:7", unexpected_miss, codec=lockstep.BYTES),
        )
        name = "`AsyncCache.cached`, JSON | redis-py"
        await compare(name, awaited, lambda: bare_row(7), lambda: row(7))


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
    stock, ours = caches["default"], caches["fenced"]
    keys = [f"row:{number}" for number in range(20)]
    for cache in (ours, stock):
        cache.get_many(keys)
        cache.set_many(dict.fromkeys([*keys, "plain"], ROW))
    signals.request_started.send(None)
    for name, read in {
        "`get`": lambda cache: cache.get("row:7"),
        "`get_or_set`": lambda cache: cache.get_or_set("row:7", unexpected_miss),
        "`get_many` of 20": lambda cache: cache.get_many(keys),
        "`get` of an unfenced key": lambda cache: cache.get("plain"),
    }.items():
        await compare(
            f"Django's {name} | its `RedisCache`",
            blocking,
            lambda read=read: read(stock),
            lambda read=read: read(ours),
        )


def main():
    libraries = ("redis", "hiredis", "Django", "SQLAlchemy", "dogpile.cache")
    print("With " + ", ".join(f"{name} {version(name)}" for name in libraries) + ":\n")
    print(f"| hit | peer | peer, µs | lockstep, µs | ratio of times | of CPU | ≤ {GOAL:.2f} |")
    print("|---|---|---|---|---|---|---|")
    with redis_server() as client:
        url = f"redis://127.0.0.1:{client.port}"
        client.set("bare:7", PAYLOAD)
        asyncio.run(measure_threads(client, url))
        asyncio.run(measure_asyncio(redis.asyncio.Redis(host="127.0.0.1", port=client.port)))
        asyncio.run(measure_django(url))


if __name__ == "__main__":
    main()
