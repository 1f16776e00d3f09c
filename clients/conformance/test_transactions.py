"""Reads and writes inside units of work. In a pair, `other` need not know of them."""

import re

import pytest

pytestmark = pytest.mark.needs("snapshot")

TOKEN = "0123456789abcdef" * 2
MARK = re.compile(rb"ls1 absent ([0-9a-f]{32}) 0 lockstep:never=0{32}\n")


def intents(key):
    return f"lockstep:intent1:{{{key}}}"


def is_marked(server, key):
    return MARK.fullmatch(server.get(key) or b"")


@pytest.mark.parametrize("value", ["99", None])
def test_units_in_turn_cache_a_key_in_two_loads(client, other, key, value):
    client.unit().miss(key, "org").loads(value)
    client.unit().miss(key, "org").loads(value)
    client.unit().hit(value, key, "org")
    other.hit(value, key, "org")


def test_a_mark_lasts_a_ttl_and_its_fill_has_a_new_token(client, server, key):
    client.unit().miss(key, "org").loads("99")
    marked = is_marked(server, key)[1]
    assert 400_000 < server.pttl(key) <= 600_000
    assert server.pttl("org") > 1_200_000
    client.unit().miss(key, "org").loads("99")
    assert re.match(rb"ls1 value ([0-9a-f]{32}) 0 org=", server.get(key))[1] != marked
    assert 400_000 < server.pttl(key) <= 600_000


def test_a_unit_that_opened_before_the_note_neither_fills_nor_renews_it(client, server, key):
    older, first = client.unit(), client.unit()
    first.miss(key).loads("old")
    later = client.unit()
    for unit in (first, older):
        unit.miss(key).loads("old")
        assert is_marked(server, key)
    later.miss(key).loads("new")
    older.hit("new", key)


@pytest.mark.parametrize("held", ["mark", "intents", "stamp"])
def test_the_moment_of_a_note_is_after_every_reply(client, server, proxy, key, held):
    name = {"mark": key, "intents": intents(key), "stamp": "org"}[held]
    gate = proxy.hold(lambda words: name in words and words[0] != "GET")
    first = client.unit().call("get", key, "org")
    gate.wait_until_reached()
    too_early = client.unit()
    proxy.mend()
    first.expect("load").loads("old")
    too_early.miss(key, "org").loads("old")
    assert is_marked(server, key)


def test_a_write_after_the_snapshot_opened_voids_the_note(client, other, key):
    client.unit().miss(key).loads("old")
    old, also_old = client.unit(), client.unit()
    other.begin("write", key).commits()
    old.miss(key).loads("old")
    also_old.miss(key).loads("old")
    client.unit().miss(key).loads("new")
    other.hit("new", key)


def test_a_write_during_the_load_refuses_the_fill(client, other, server, key):
    client.unit().miss(key).loads("old")
    slow = client.unit().miss(key)
    other.begin("write", key).commits()
    slow.loads("old")
    assert not server.exists(key)


def test_an_ordinary_read_replaces_a_mark_without_waiting(client, other, key):
    client.unit().miss(key).loads("first")
    slow = client.unit().miss(key)
    other.miss(key).loads("ordinary")
    slow.loads("second")
    client.hit("ordinary", key)


def test_a_mark_is_adopted_and_filled_once(client, other, server, key):
    other.needs("snapshot")
    client.unit().miss(key).loads("1")
    mark = server.get(key)
    failed = other.unit().miss(key)
    failed.send("fail")
    failed.expect_error()
    assert server.get(key) == mark
    slow = client.unit().miss(key)
    other.unit().miss(key).loads("2")
    slow.loads("3")
    client.hit("2", key)


def test_a_mark_of_unknown_age_is_noted_before_it_is_used(client, server, key):
    unit = client.unit()
    server.set(key, f"ls1 absent {TOKEN} 0 lockstep:never={'0' * 32}\n")
    unit.miss(key).loads("old")
    assert is_marked(server, key)[1] == TOKEN.encode()
    client.unit().miss(key).loads("new")
    client.hit("new", key)


def test_a_value_that_comes_between_look_and_mark_is_kept(client, server, proxy, key):
    gate = proxy.hold(lambda words: key in words and words[0] != "GET")
    read = client.unit().call("get", key)
    gate.wait_until_reached()
    server.set(key, f"ls1 value {TOKEN} 0\ntheirs")
    proxy.mend()
    read.expect("load").loads("mine")
    client.hit("theirs", key)


def test_a_unit_neither_waits_for_a_lease_nor_takes_it(client, other, key):
    slow = other.miss(key)
    for _ in range(2):
        client.unit().miss(key).loads("mine")
    slow.loads("theirs")
    client.unit().hit("theirs", key)


def test_a_unit_leaves_foreign_keys_and_tags_alone(client, server, key):
    server.set("plain", "1")
    for _ in range(3):
        client.unit().miss("plain").loads("99")
        client.unit().miss(key, "plain").loads("99")
    assert server.get("plain") == b"1"


def test_nothing_is_noted_during_a_strong_write(client, other, server, key):
    write = other.begin("strong", key)
    client.unit().miss(key).loads("old")
    old = client.unit()
    server.delete(intents(key))  # As when the writer has committed and died.
    old.miss(key).loads("old")
    assert is_marked(server, key)
    write.commits()


def test_intents_are_checked_after_the_mark_is_made(client, server, proxy, key):
    gate = proxy.hold(lambda words: key in words and words[0] != "GET")
    read = client.unit().call("get", key)
    gate.wait_until_reached()
    server.zadd(intents(key), {"writer": 2**50})
    proxy.mend()
    read.expect("load").loads("old")
    client.unit().miss(key).loads("old")
    assert is_marked(server, key)


def test_a_unit_that_cannot_check_intents_notes_nothing(client, server, proxy, key):
    proxy.fail(lambda words: intents(key) in words, "ERR refused")
    client.unit().miss(key).loads("99")
    proxy.mend()
    client.unit().miss(key).loads("99")
    assert is_marked(server, key)


def test_a_fill_has_the_stamps_of_its_note(client, other, key):
    client.unit().miss(key, "org").loads("old")
    old = client.unit()
    other.begin("write", "org").commits()
    other.miss(key + ":2", "org").loads("makes a new stamp")
    old.miss(key, "org").loads("old")
    for _ in range(2):
        client.unit().miss(key, "org").loads("new")
    other.hit("new", key, "org")


def test_a_note_that_lacks_a_named_tag_is_not_used(client, server, key):
    client.unit().miss(key, "a").loads("1")
    client.unit().miss(key, "a", "b").loads("2")
    assert is_marked(server, key)
    client.unit().miss(key, "a", "b").loads("3")
    client.hit("3", key, "a", "b")


def test_not_found_that_is_not_cached_leaves_the_mark_and_the_note(client, proxy, key):
    client.open(proxy.port, absent_ttl=0)
    for value in (None, None, "inserted"):
        client.unit().miss(key).loads(value)
    client.hit("inserted", key)


@pytest.mark.needs("decode")
def test_units_replace_an_entry_that_does_not_decode(client, server, key):
    server.set(key, f"ls1 value {TOKEN} 0\nundecodable")
    for _ in range(2):
        client.unit().miss(key).loads("99")
    client.hit("99", key)


@pytest.mark.needs("transaction")
def test_a_unit_that_has_written_does_not_use_the_cache(client, proxy, key):
    client.miss(key).loads("committed")
    unit = client.unit()
    unit.call("invalidate", key + ":2").expect("ok")
    before = proxy.seen(key)
    unit.miss(key).loads("uncommitted")
    assert proxy.seen(key) == before


@pytest.mark.needs("transaction")
def test_what_a_loader_that_writes_returns_is_not_cached(client, server, key):
    client.unit().miss(key).loads("committed")
    unit = client.unit()
    read = unit.miss(key)
    unit.call("invalidate", key + ":2").expect("ok")
    read.loads("uncommitted")
    assert is_marked(server, key)


@pytest.mark.needs("transaction")
@pytest.mark.parametrize("answer", ["ok", "fail"])
def test_the_deletes_of_a_unit_follow_its_commit(client, server, key, answer):
    keys = [key, key + ":2"]
    unit = client.unit()
    for name in keys:
        unit.call("invalidate", name).expect("ok")
    commit = unit.end()
    server.mset(dict.fromkeys(keys, "old"))
    commit.send(answer)
    assert commit.next()[0] == {"ok": "ok", "fail": "error"}[answer]
    assert not server.exists(*keys)
