import pytest

from servers import eventually

pytestmark = pytest.mark.needs("many")

TOKEN = "0123456789abcdef" * 2


@pytest.fixture
def keys(key):
    return [f"{key}:{number}" for number in range(3)]


def test_a_batch_loads_each_missing_key_once(client, other, keys):
    a, b, c = keys
    other.miss(a).loads("1")
    client.call("many", c, a, b, c).loads_many({b: None, c: ""}).returns("", "1", None, "")
    other.hit(None, b)
    other.hit("", c)
    client.call("many", *keys).returns("1", None, "")


def test_a_batch_of_hits_takes_one_round_trip(client, server, proxy, key):
    keys = [f"{key}:{number}" for number in range(100)]
    server.mset({name: f"ls1 value {TOKEN} 0\n{name}" for name in keys})
    proxy.hold_replies(lambda words: words[-1] in keys)
    read = client.call("many", *keys)
    eventually(lambda: all(map(proxy.seen, keys)))
    proxy.mend()
    read.returns(*keys)


def test_a_batch_fills_its_own_keys_before_it_waits_for_others(client, other, proxy, keys):
    a, b, _ = keys
    slow = other.miss(a)
    read = client.call("many", a, b).loads_many({b: "2"})
    other.hit("2", b)
    proxy.wait_for_looks(a)
    slow.loads("1")
    read.returns("1", "2")


def test_an_invalidation_refuses_only_its_key_of_a_batch(client, other, server, keys):
    a, b, _ = keys
    read = client.call("many", a, b)
    eventually(lambda: not read.is_silent())
    other.begin("write", a).commits()
    read.loads_many({a: "old", b: "2"}).returns("old", "2")
    assert not server.exists(a)
    other.hit("2", b)


def test_a_batch_whose_loader_throws_gives_every_lease_back(client, server, keys):
    read = client.call("many", *keys)
    assert read.next()[0] == "load"
    read.send("fail")
    read.expect_error()
    assert not server.exists(*keys)


@pytest.mark.needs("decode")
def test_a_batch_replaces_what_does_not_decode_but_nothing_foreign(client, server, keys):
    a, b, c = keys
    server.mset({a: f"ls1 value {TOKEN} 0\nundecodable", b: f"ls1 value {TOKEN} 0\n2", c: "plain"})
    client.call("many", a, b).loads_many({a: "1"}).returns("1", "2")
    client.call("many", *keys).loads_many({c: "3"}).returns("1", "2", "3")
    assert server.get(c) == b"plain"


@pytest.mark.needs("snapshot")
def test_a_batch_in_a_unit_fills_only_the_keys_noted_before_it(client, server, keys):
    a, b, c = keys
    server.set(c, f"ls1 lease {TOKEN} 0\n")
    client.unit().miss(a).loads("1")
    rows = {a: "1", b: None, c: "3"}
    for filled in (a, b):
        client.unit().call("many", *keys).loads_many(rows).returns("1", None, "3")
        del rows[filled]
    client.unit().call("many", a, b).returns("1", None)
    assert server.get(c).startswith(b"ls1 lease")
