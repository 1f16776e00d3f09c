// A NestJS application with the two lines of docs/node.md. Plain JavaScript applies decorators by hand.
import "reflect-metadata";
import assert from "node:assert/strict";
import test from "node:test";
import { CACHE_MANAGER, CacheInterceptor, CacheModule } from "@nestjs/cache-manager";
import { Body, Controller, Get, Inject, Module, Put, UseInterceptors } from "@nestjs/common";
import { NestFactory } from "@nestjs/core";
import mysql from "mysql2/promise";
import { FencedStore, follow, track } from "../dist/index.js";
import { barrier, eventually, fresh, host, startMariaDB } from "./servers.mjs";

function decorate(type, method, ...decorators) {
  const descriptor = Object.getOwnPropertyDescriptor(type.prototype, method);
  Reflect.decorate(decorators, type.prototype, method, descriptor);
}

/** `pauses` may hold a barrier for the next load, and one for the next commit. */
function shopModule(cache, pool, pauses) {
  class Shop {
    constructor(manager) {
      this.manager = manager;
    }

    async stock() {
      const [[row]] = await pool.query("SELECT stock FROM product");
      await pauses.loads.shift()?.pass();
      return row;
    }

    async setStock({ stock }) {
      const db = await pool.getConnection();
      await db.beginTransaction();
      await db.query("UPDATE product SET stock = ?", [stock]);
      await this.manager.del("/stock");
      await pauses.commits.shift()?.pass();
      await db.commit();
      db.release();
    }
  }
  Inject(CACHE_MANAGER)(Shop, undefined, 0);
  Body()(Shop.prototype, "setStock", 0);
  decorate(Shop, "stock", Get("stock"), UseInterceptors(CacheInterceptor));
  decorate(Shop, "setStock", Put("stock"));
  Controller()(Shop);

  class ShopModule {}
  const caching = CacheModule.register({ stores: [new FencedStore(cache)] });
  Module({ imports: [caching], controllers: [Shop] })(ShopModule);
  return ShopModule;
}

test("NestJS's interceptor caches, and no race leaves it an old value", async (t) => {
  const { cache } = await fresh(t);
  const pool = follow(mysql.createPool(await startMariaDB()));
  t.after(() => pool.end());
  await pool.query("CREATE TABLE product SELECT 100 AS stock");
  const pauses = { loads: [], commits: [] };
  const app = await NestFactory.create(shopModule(cache, pool, pauses), {
    logger: ["error"],
    forceCloseConnections: true,
  });
  app.use((_request, _response, next) => track(next));
  await app.listen(0, host);
  t.after(() => app.close());

  const url = `${await app.getUrl()}/stock`;
  const headers = { "content-type": "application/json" };
  const write = (stock) => fetch(url, { method: "PUT", headers, body: JSON.stringify({ stock }) });
  // The interceptor answers before its set has ended.
  const cached = () =>
    eventually(async () => {
      const response = await fetch(url);
      const row = await response.json();
      return response.headers.get("x-cache") === "HIT" && row;
    });

  const load = barrier();
  pauses.loads.push(load);
  const slowRead = fetch(url);
  await load.reached;
  await write(99);
  load.open();
  assert.deepEqual(await (await slowRead).json(), { stock: 100 });
  await eventually(() => cache.stats().refusedFills === 1);
  assert.deepEqual(await cached(), { stock: 99 });

  const commit = barrier();
  pauses.commits.push(commit);
  const slowWrite = write(98);
  await commit.reached;
  assert.deepEqual(await cached(), { stock: 99 });
  commit.open();
  await slowWrite;
  assert.deepEqual(await cached(), { stock: 98 });
});
