"""The shop of examples/fastapi, and blocking dependencies, which run in contexts of their own."""

import runpy
from pathlib import Path
from typing import Annotated

import pytest
from fastapi import Depends, FastAPI
from fastapi.testclient import TestClient
from sqlalchemy import create_engine, event
from sqlalchemy.orm import Session, sessionmaker

import lockstep
from lockstep.sqlalchemy import bind
from servers import eventually

MAIN = Path(__file__).parents[3] / "examples/fastapi/main.py"


@pytest.fixture
def example(database, redis_client, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", f"mysql+aiomysql://root@127.0.0.1:{database.port}/shop")
    monkeypatch.setenv("REDIS_URL", f"redis://127.0.0.1:{redis_client.port}")
    return runpy.run_path(MAIN)


@pytest.fixture
def client(example):
    with TestClient(example["app"]) as client:
        yield client


def test_the_shop_caches_and_never_what_it_rolls_back(example, client):
    assert [client.get("/stock/7").json() for _ in range(3)] == [100] * 3
    assert example["cache"].stats().loads == 1
    assert client.post("/sell/7?count=101").status_code == 409
    assert client.get("/stock/7").json() == 100
    assert client.post("/sell/7?count=1").json() == client.get("/stock/7").json() == 99
    assert client.get("/stock/9").status_code == 404


def test_a_load_that_is_overtaken_by_a_change(example, client, database, redis_client):
    @event.listens_for(example["engine"].sync_engine, "after_cursor_execute", once=True)
    def change(*_):
        database.set_stock(99)
        redis_client.unlink("stock:7")

    assert [client.get("/stock/7").json() for _ in range(2)] == [100, 99]


def test_a_read_just_before_the_commit_of_a_sale(example, client, redis_client):
    @event.listens_for(example["engine"].sync_engine, "commit", once=True)
    def read_the_old_row(*_):
        with lockstep.Cache(redis_client) as other:
            assert other.get("stock:7", lambda: 100) == 100

    assert client.post("/sell/7?count=1").json() == client.get("/stock/7").json() == 99


@pytest.mark.slow
def test_the_daemon_deletes_the_keys_of_the_example(client, daemon, database, redis_client):
    with daemon(MAIN.with_name("lockstep.toml")):
        eventually(lambda: client.get("/stock/7").json() == 100 and redis_client.exists("stock:7"))
        database.set_stock(99)
        eventually(lambda: client.get("/stock/7").json() == 99)


def test_an_object_that_a_blocking_dependency_loaded(example, database, redis_client):
    engine = create_engine(f"mysql+pymysql://root@127.0.0.1:{database.port}/shop")
    sessions, cache, app = sessionmaker(engine), lockstep.Cache(redis_client), FastAPI()
    bind(cache, sessions)

    def transaction():
        with sessions.begin() as session:
            yield session

    def load_product(session: Annotated[Session, Depends(transaction, scope="function")]):
        return session.get(example["Product"], 7)

    @app.get("/")
    def stock(product: Annotated[object, Depends(load_product)], overtaken: bool = False):
        if overtaken:
            database.set_stock(99)
            redis_client.unlink("stock:7")
        return cache.get("stock:7", lambda: product.stock)

    @app.post("/")
    def sell_out(product: Annotated[object, Depends(load_product)]):
        product.stock = 0
        cache.invalidate("stock:7")
        with lockstep.Cache(redis_client) as other:
            other.get("stock:7", lambda: 99)

    with cache, TestClient(app) as client:
        assert client.get("/?overtaken=1").json() == 100
        assert [client.get("/").json() for _ in range(3)] == [99] * 3
        assert cache.stats().loads == 2
        client.post("/")
        assert client.get("/").json() == 0
    engine.dispose()
