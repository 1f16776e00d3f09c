import pytest

from servers import eventually

REFUSAL = "MISCONF Errors writing to the disk"


def deletes(key):
    return lambda words: words[0] in ("UNLINK", "DEL") and key in words


@pytest.mark.parametrize("verb", ["write", "strong"])
def test_every_key_is_deleted_after_the_commit(client, server, key, verb):
    write = client.begin(verb, key, key + ":2")
    server.mset({key: "old", key + ":2": "old", key + ":3": "unrelated"})
    write.commits()
    assert server.keys() == [f"{key}:3".encode()]


@pytest.mark.parametrize("verb", ["write", "strong"])
def test_a_commit_that_throws_may_have_happened(client, server, key, verb):
    write = client.begin(verb, key)
    server.set(key, "old")
    write.send("fail")
    write.expect_error()
    assert not server.exists(key)
    assert (server.pttl(f"lockstep:intent1:{{{key}}}") > 0) == (verb == "strong")


@pytest.mark.parametrize("verb", ["write", "strong"])
def test_a_delete_that_fails_is_reported_and_retried(client, server, proxy, key, verb):
    write = client.begin(verb, key)
    server.set(key, "old")
    proxy.fail(deletes(key), REFUSAL)
    write.commits("owed")
    assert (server.pttl(f"lockstep:intent1:{{{key}}}") > 0) == (verb == "strong")
    proxy.mend()
    eventually(lambda: not server.exists(key))


def test_a_strong_write_adds_its_intent_before_it_deletes(client, server, proxy, key):
    gate = proxy.hold(deletes(key))
    write = client.call("strong", key)
    gate.wait_until_reached()
    assert server.zcard(f"lockstep:intent1:{{{key}}}") == 1
    assert write.is_silent()
    proxy.mend()
    write.expect("commit").commits()


@pytest.mark.parametrize("step", ["intent", "delete"])
def test_a_strong_write_that_cannot_pause_readers_does_not_commit(client, server, proxy, key, step):
    refused = f"lockstep:intent1:{{{key}}}" if step == "intent" else key
    proxy.fail(lambda words: refused in words, REFUSAL)
    client.call("strong", key + ":2", key).expect_error()
    assert server.keys() == []


def test_the_watchdog_extends_the_intent_of_a_slow_commit(client, server, proxy, key):
    intents = f"lockstep:intent1:{{{key}}}"
    client.open(proxy.port, intent=3000)
    write = client.begin("strong", key)
    [(writer, deadline)] = server.zrange(intents, 0, -1, withscores=True)
    eventually(lambda: server.zscore(intents, writer) > deadline)
    write.commits()


def test_the_intent_of_a_stuck_commit_goes_at_the_cap(client, server, proxy, key):
    client.open(proxy.port, intent=200, cap=200)
    write = client.begin("strong", key)
    client.miss(key).loads("old")
    write.commits()
    assert not server.exists(key)


@pytest.mark.needs("invalidate")
@pytest.mark.parametrize("verb", ["invalidate", "write"])
def test_many_deletes_take_one_round_trip(client, server, proxy, key, verb):
    keys = [f"{key}:{number}" for number in range(100)]
    server.mset(dict.fromkeys(keys, "old"))
    proxy.hold_replies(lambda words: words[0] in ("UNLINK", "DEL") and words[1] in keys)
    write = client.call(verb, *keys)
    if verb == "write":
        write.expect("commit").send("ok")
    eventually(lambda: not server.exists(*keys))
    assert write.is_silent()
    proxy.mend()
    write.expect("ok")


@pytest.mark.needs("invalidate")
def test_an_invalidation_that_fails_is_reported_and_retried(client, server, proxy, key):
    server.mset({key: "old", key + ":2": "old"})
    proxy.fail(deletes(key), REFUSAL)
    client.call("invalidate", key, key + ":2").expect("owed")
    assert not server.exists(key + ":2")
    proxy.mend()
    eventually(lambda: not server.exists(key))
