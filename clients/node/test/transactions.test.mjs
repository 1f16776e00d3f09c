import assert from "node:assert/strict";
import test from "node:test";
import { createCache } from "cache-manager";
import { Keyv } from "keyv";
import { Kysely, MysqlDialect } from "kysely";
import mysql from "mysql2/promise";
import { FencedStore, follow, track } from "../dist/index.js";
import { barrier, eventually, fresh, noLoad, startMariaDB } from "./servers.mjs";

const database = await startMariaDB();
const SELL = "UPDATE product SET stock = stock - 1";

/** The pool has one connection, so a read that took a second would never end. */
async function shop(t) {
  const pool = follow(
    mysql.createPool({ ...database, connectionLimit: 1, multipleStatements: true }),
  );
  const outsider = await mysql.createConnection(database);
  t.after(() => Promise.all([pool.end(), outsider.end()]));
  await outsider.query("CREATE TABLE IF NOT EXISTS product (id INT PRIMARY KEY, stock INT)");
  await outsider.query("REPLACE INTO product VALUES (7, 100)");
  const { cache, redis } = await fresh(t);
  const select = async (db) => (await db.execute("SELECT stock FROM product"))[0][0].stock;
  const stock = (db = pool) => cache.get("stock", () => select(db));
  const connected = async (work) => {
    const connection = await pool.getConnection();
    return work(connection).finally(() => connection.release());
  };
  const request = (work) => track(() => connected(work));
  return { pool, outsider, cache, redis, select, stock, connected, request };
}

for (const begin of ["BEGIN", "SET autocommit = 0", "DO 1; BEGIN", "BEGIN; COMMIT AND CHAIN"]) {
  test(`after "${begin}", nothing uncommitted is cached and deletes follow the commit`, async (t) => {
    const { cache, redis, stock, request } = await shop(t);
    await stock();
    await request(async (db) => {
      await db.query(begin);
      await db.execute(SELL);
      assert.equal(await stock(db), 99);
      assert.equal(await cache.invalidate("stock"), "deferred");
      assert.match(await redis.get("stock"), /\n100$/);
      await db.commit();
      assert.equal(await redis.exists("stock"), 0);
    });
  });
}

test("a transaction is followed through several statements that end in a SELECT", async (t) => {
  const { cache, redis, stock, request } = await shop(t);
  await request(async (db) => {
    await db.query(`BEGIN; ${SELL}; SELECT 1`);
    assert.equal(await stock(db), 99);
    assert.equal(await redis.exists("stock"), 0);
    assert.equal(await cache.invalidate("stock"), "deferred");
    await redis.set("stock", "old");
    await db.query("COMMIT; SELECT 1");
    assert.equal(await redis.exists("stock"), 0);
  });
});

for (const setting of ["autocommit = 0", "SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED"]) {
  test(`"SET ${setting}" is seen in a pool's connection event`, async (t) => {
    const { outsider, pool, cache, redis, select, stock, request } = await shop(t);
    pool.on("connection", (db) => db.query(`SET ${setting}`));
    await request(async (db) => {
      await select(db);
      await cache.write("stock", () => outsider.query(SELL));
    });
    await request(stock);
    assert.doesNotMatch((await redis.get("stock")) ?? "", /^ls1 value/);
  });
}

test("another open transaction does not delay a write's deletes", async (t) => {
  const { outsider, cache, redis, stock, request } = await shop(t);
  follow(outsider);
  await stock();
  await request(async (db) => {
    await db.beginTransaction();
    await outsider.beginTransaction();
    await outsider.query(SELL);
    assert.equal(await cache.write("stock", () => outsider.commit()), "deleted");
    assert.equal(await redis.exists("stock"), 0);
  });
});

test("read-only transactions in turn load a key twice", async (t) => {
  const { cache, select, stock, request } = await shop(t);
  for (let turn = 0; turn < 5; turn++) {
    await request(async (db) => {
      await db.beginTransaction();
      await select(db);
      assert.equal(await stock(db), 100);
      await db.commit();
    });
  }
  assert.equal(cache.stats().loads, 2);
});

for (const way of ["request", "connected"]) {
  test(`${way}: neither an old snapshot nor a rolled-back write is cached`, async (t) => {
    const { outsider, cache, select, stock, [way]: run } = await shop(t);
    await run(async (db) => {
      await db.beginTransaction();
      await select(db);
      await cache.write("stock", () => outsider.query(SELL));
      assert.deepEqual([await stock(db), await stock(db)], [100, 100]);
      await db.rollback();
      await db.beginTransaction();
      const sellAndSelect = () => db.query(SELL).then(() => select(db));
      assert.equal(await cache.get("stock", sellAndSelect), 98);
      await db.rollback();
    });
    assert.equal(await stock(), 99);
  });
}

test("READ UNCOMMITTED caches nothing", async (t) => {
  const { outsider, pool, redis, stock, request } = await shop(t);
  await outsider.query("BEGIN");
  await outsider.query(SELL);
  await request(async (db) => {
    await db.query("SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED");
    await db.beginTransaction();
    assert.equal(await stock(db), 99);
    await db.commit();
  });
  await pool.query("SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED");
  assert.equal(await stock(), 99);
  assert.equal(await redis.exists("stock"), 0);
});

test("a request that waits for the pool stays out of the transaction before it", async (t) => {
  const { pool, cache, request } = await shop(t);
  const commit = barrier();
  const first = request((db) =>
    db
      .query("BEGIN")
      .then(commit.pass)
      .then(() => db.commit()),
  );
  await commit.reached;
  assert.equal(await track(() => cache.invalidate("stock")), "deleted");
  const second = track(async () => {
    await new Promise((done) =>
      pool.pool.getConnection((_, db) => db.beginTransaction(() => done(db.release()))),
    );
    return cache.invalidate("stock");
  });
  commit.open();
  await first;
  assert.equal(await second, "deferred");
});

test("a strong write pauses readers until the transaction ends, tracked or not", async (t) => {
  const { cache, redis, connected } = await shop(t);
  await connected(async (db) => {
    await db.beginTransaction();
    assert.equal(await cache.writeStrong("stock", () => db.query(SELL)), "deferred");
    assert.equal(await redis.zcard("lockstep:intent1:{stock}"), 1);
    await db.commit();
  });
  assert.equal(await redis.dbsize(), 0);
});

test("a lost connection ends its transaction", async (t) => {
  const { cache, redis, stock, request } = await shop(t);
  await stock();
  await request(async (db) => {
    await db.beginTransaction();
    assert.equal(await cache.invalidate("stock"), "deferred");
    db.destroy();
  });
  await eventually(async () => (await redis.exists("stock")) === 0);
});

test("Kysely's transactions are followed", async (t) => {
  const { pool, cache, redis } = await shop(t);
  const orm = new Kysely({ dialect: new MysqlDialect({ pool: pool.pool }) });
  const stock = (db) =>
    cache.get("stock", () => db.selectFrom("product").select("stock").executeTakeFirst());
  const sell = (then) =>
    track(() =>
      orm.transaction().execute(async (tx) => {
        await tx.updateTable("product").set({ stock: 99 }).execute();
        assert.deepEqual(await stock(tx), { stock: 99 });
        await cache.invalidate("stock");
        assert.match(await redis.get("stock"), /100}$/);
        then();
      }),
    );
  await stock(orm);
  await assert.rejects(sell(noLoad), /should have hit/);
  assert.deepEqual(await stock(orm), { stock: 100 });
  await sell(() => {});
  assert.deepEqual(await stock(orm), { stock: 99 });
});

test("cache-manager caches no rollback, and evicts on a set after a write", async (t) => {
  const { pool, cache, select, request } = await shop(t);
  const manager = createCache({ stores: [new Keyv(new FencedStore(cache))] });
  const stock = (db) => manager.wrap("stock", () => select(db));
  await request(async (db) => {
    await db.beginTransaction();
    await db.query(SELL);
    assert.equal(await stock(db), 99);
    await db.rollback();
  });
  await track(async () => {
    assert.equal(await manager.get("stock"), undefined);
    assert.equal(await track(() => stock(pool)), 100);
    await pool.query(SELL);
    await manager.set("stock", 99);
  });
  assert.equal(await manager.get("stock"), undefined);
});
