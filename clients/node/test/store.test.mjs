import assert from "node:assert/strict";
import test from "node:test";
import { createCache } from "cache-manager";
import { Keyv } from "keyv";
import { FencedStore, track } from "../dist/index.js";
import { barrier, fresh, noLoad } from "./servers.mjs";

async function managed(t, options, cacheOptions) {
  const { cache, redis } = await fresh(t, cacheOptions);
  // As NestJS wraps a store.
  const keyv = new Keyv({ store: new FencedStore(cache, options), namespace: undefined });
  const manager = createCache({ stores: [keyv] });
  const read = (load) =>
    track(async () => (await manager.get("k")) ?? manager.set("k", await load(), 600_000));
  return { redis, manager, read };
}

test("a store fills on the set after a miss, and evicts on any other", async (t) => {
  const { redis, manager, read } = await managed(t);
  await read(() => 1);
  assert.equal(await read(noLoad), 1);
  assert.ok((await redis.pttl("k")) <= 600_000);
  await track(() => manager.set("k", 2));
  assert.equal(await redis.exists("k"), 0);
  await track(() => manager.wrap("k", () => 3));
  assert.equal(await manager.wrap("k", noLoad), 3);
});

test("a slow reader cannot fill with the token of a later one", async (t) => {
  const { redis, manager, read } = await managed(t);
  const [slow, later] = [barrier(), barrier()];
  const slowRead = read(slow.pass);
  await slow.reached;
  await redis.unlink("k");
  const laterRead = read(later.pass);
  await later.reached;
  slow.open("old");
  await slowRead;
  assert.equal(await manager.get("k"), undefined);
  later.open("new");
  await laterRead;
  assert.equal(await read(noLoad), "new");
});

test("nor can it within one request", async (t) => {
  const { redis, manager } = await managed(t);
  await track(async () => {
    await manager.get("k");
    await redis.unlink("k");
    await manager.get("k");
    await manager.set("k", "old");
  });
  assert.equal(await manager.get("k"), undefined);
});

test("a miss with no set holds nobody up, and batches fill", async (t) => {
  const { manager } = await managed(t);
  await track(() => manager.get("a"));
  await track(async () => {
    await manager.mget(["a", "b"]);
    await manager.mset([
      { key: "a", value: 1 },
      { key: "b", value: 2 },
    ]);
  });
  assert.deepEqual(await manager.mget(["a", "b"]), [1, 2]);
});

test("a store warns of what it cannot do", async (t) => {
  const warnings = [];
  const { manager } = await managed(t, {}, { onWarning: (text) => warnings.push(text) });
  await manager.wrap("k", () => 1);
  await manager.clear();
  assert.equal(await manager.get("k"), undefined);
  assert.match(warnings.join(), /outside track.*deleted nothing/);
});

test("unfenced keys go to their own store, and clear empties both", async (t) => {
  const { manager, read } = await managed(t, {
    tag: "all",
    unfenced: { keys: /^session:/g, store: new Map() },
  });
  await read(() => 1);
  await manager.set("session:1", "ann");
  assert.deepEqual(await manager.mget(["k", "session:1"]), [1, "ann"]);
  await manager.clear();
  assert.deepEqual(await manager.mget(["k", "session:1"]), [undefined, undefined]);
});
