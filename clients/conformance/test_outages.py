import time

import pytest

from servers import eventually

LOADING = "LOADING Redis is loading the dataset in memory"
ENTRY = f"ls1 value {'0' * 32} 0\ncached"


def outcome(client, key):
    """The first line of a read, whose loader is then let go."""
    read = client.call("get", key)
    line = read.next()
    if line == ["load"]:
        read.loads("loaded")
    return line


def begin_maintenance(server, mode):
    ends_at = int(time.time() * 1000) + 600_000
    record = f"ls1 maintenance {mode} {ends_at}\nback at 03:00 杭州"
    server.set("lockstep:maintenance", record, pxat=ends_at)


def test_a_silent_redis_is_given_up_on(client, proxy, key):
    client.open(proxy.port, timeout=500)
    proxy.hold(lambda words: key in words)
    client.miss(key).loads("99")


def test_a_refused_fill_gives_the_lease_back(client, server, proxy, key):
    read = client.miss(key)
    proxy.fail(lambda words: words[-2:-1] and words[-2].endswith("\n99"), "OOM no memory")
    read.loads("99")
    assert not server.exists(key)


def test_a_reader_that_cannot_check_intents_does_not_fill(client, server, proxy, key):
    proxy.fail(lambda words: f"lockstep:intent1:{{{key}}}" in words, "ERR refused")
    client.miss(key).loads("99")
    assert not server.exists(key)


def test_the_breaker_spares_reads_but_not_deletes_and_closes_again(client, server, proxy, key):
    client.open(proxy.port, timeout=500)
    proxy.fail(lambda words: words[0] == "GET", LOADING)

    def is_spared():
        before = len(proxy.seen(key))
        client.miss(key).loads("99")
        return len(proxy.seen(key)) == before

    eventually(is_spared)
    server.set(key, ENTRY)
    client.call("write", key).expect("commit").send("ok")
    eventually(lambda: not server.exists(key))
    proxy.mend()
    server.set(key + ":2", ENTRY)
    eventually(lambda: outcome(client, key + ":2") == ["value", "cached"])


def test_loads_without_a_lease_are_capped(client, proxy, key):
    client.open(proxy.port, unleased=2, wait=100, timeout=500)
    proxy.fail(lambda words: words[0] == "GET", LOADING)
    running = [client.miss(f"{key}:{number}") for number in range(2)]
    client.call("get", key).expect_error()
    running[0].send("fail")
    running[0].expect_error()
    client.miss(key).loads("99")
    running[1].loads("99")


def test_maintenance_bypasses_reads_and_fills_but_not_deletes(client, server, key):
    under_way = client.miss(key + ":2")
    server.set(key, ENTRY)
    begin_maintenance(server, "bypass")
    eventually(lambda: outcome(client, key) == ["load"])
    under_way.loads("99")
    assert server.mget(key, key + ":2") == [ENTRY.encode(), None]
    client.begin("write", key).commits()
    assert not server.exists(key)
    server.set(key, ENTRY)
    server.delete("lockstep:maintenance")
    eventually(lambda: outcome(client, key) == ["value", "cached"])


def test_maintenance_refuses_the_first_read_and_outlasts_a_bad_record(client, server, proxy, key):
    begin_maintenance(server, "refuse")
    client.open(proxy.port)
    assert "back at 03:00 杭州" in client.call("get", key).expect_error()
    server.set("lockstep:maintenance", "garbled")
    proxy.wait_for_looks("lockstep:maintenance", 5)
    client.call("get", key).expect_error()
    assert proxy.seen(key) == []


@pytest.mark.needs("snapshot")
def test_maintenance_stops_marks_and_fills_in_units(client, server, key):
    client.unit().miss(key).loads("99")
    mark = server.get(key)
    under_way = client.unit().miss(key)
    server.set(key + ":2", ENTRY)
    begin_maintenance(server, "bypass")
    eventually(lambda: outcome(client, key + ":2") == ["load"])
    under_way.loads("99")
    client.unit().miss(key + ":3").loads("99")
    assert server.mget(key, key + ":3") == [mark, None]


@pytest.mark.needs("snapshot")
def test_loads_in_units_are_capped_only_in_an_outage(client, proxy, key):
    client.open(proxy.port, unleased=1, wait=100)
    for read in [client.unit().miss(key) for _ in range(3)]:
        read.loads("99")
    proxy.fail(lambda words: words[0] == "GET", LOADING)
    running = client.unit().miss(key)
    client.unit().call("get", key).expect_error()
    running.loads("99")
