"""A shop on FastAPI and SQLAlchemy: uvicorn main:app"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import redis.asyncio
from fastapi import Depends, FastAPI, HTTPException
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

import lockstep
import lockstep.sqlalchemy

DATABASE_URL = os.environ.get("DATABASE_URL", "mysql+aiomysql://root@127.0.0.1/shop")
REDIS_URL = os.environ.get("REDIS_URL", "redis://127.0.0.1:6379")

engine = create_async_engine(DATABASE_URL)
sessions = async_sessionmaker(engine, expire_on_commit=False)
pool = redis.asyncio.BlockingConnectionPool.from_url(REDIS_URL, socket_timeout=5)
cache = lockstep.AsyncCache(redis.asyncio.Redis(connection_pool=pool))
lockstep.sqlalchemy.bind(cache, sessions)


class Base(DeclarativeBase):
    pass


class Product(Base):
    __tablename__ = "product"
    id: Mapped[int] = mapped_column(primary_key=True)
    stock: Mapped[int]


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    yield
    await cache.aclose()
    await pool.aclose()
    await engine.dispose()


async def transaction() -> AsyncIterator[AsyncSession]:
    async with sessions.begin() as session:
        yield session


# With this scope it commits before the response is sent.
Transaction = Annotated[AsyncSession, Depends(transaction, scope="function")]
app = FastAPI(lifespan=lifespan)


@cache.cached("stock:{product_id}")
async def stock_of(session: AsyncSession, product_id: int) -> int | None:
    product = await session.get(Product, product_id)
    return product.stock if product else None


@app.get("/stock/{product_id}")
async def stock(product_id: int, session: Transaction) -> int:
    if (left := await stock_of(session, product_id)) is None:
        raise HTTPException(404)
    return left


@app.post("/sell/{product_id}")
async def sell(product_id: int, count: int, session: Transaction) -> int:
    if (product := await session.get(Product, product_id, with_for_update=True)) is None:
        raise HTTPException(404)
    product.stock -= count
    await stock_of.invalidate(product_id=product_id)
    left = await stock_of(session, product_id)  # This sees the change, and is not cached.
    if left is None or left < 0:
        raise HTTPException(409, "sold out")
    return left
