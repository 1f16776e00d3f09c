// The driver of clients/conformance/README.md. Its argument is "ioredis" or "node-redis".
import { AsyncResource } from "node:async_hooks";
import { createInterface } from "node:readline";
import { Cache, transaction } from "../dist/index.js";

const codec = {
  encode: (value) => value,
  decode(payload) {
    if (`${payload}` === "undecodable") throw new Error("undecodable");
    return `${payload}`;
  },
};

const connectors = {
  async ioredis(port) {
    const { Redis } = (await import("ioredis")).default;
    class Shouting extends Redis {
      // The suite's proxy knows commands only in upper case.
      sendCommand(command, stream) {
        if (this.status === "ready") command.name = command.name.toUpperCase();
        return super.sendCommand(command, stream);
      }
    }
    const client = new Shouting({ host: "127.0.0.1", port, lazyConnect: true });
    await client.connect();
    return { client, close: () => client.disconnect() };
  },
  async "node-redis"(port) {
    const { createClient } = await import("@redis/client");
    const client = await createClient({ socket: { host: "127.0.0.1", port } }).connect();
    return { client, close: () => client.destroy() };
  },
};

const questions = new Map();
const units = new Map();
let cache;
let redis;

const print = (...fields) => process.stdout.write(`${fields.join("\t")}\n`);
const ended = (outcome) => [outcome === "queued" || outcome === "failed" ? "owed" : "ok"];

async function ask(id, ...fields) {
  print(id, ...fields);
  const answer = await new Promise((resolve) => questions.set(id, resolve));
  if (answer[0] === "fail") throw new Error("failed as told");
  return answer.slice(1);
}

async function get(id, [key, ...tags], options) {
  const value = await cache.get(key, async () => (await ask(id, "load"))[0], { tags, ...options });
  return value === undefined ? ["absent"] : ["value", value];
}

const calls = {
  async open(_id, [port, ...named]) {
    cache?.close().catch(() => {});
    redis?.close();
    const given = Object.fromEntries(
      named.map((field) => field.split("=")).map(([name, n]) => [name, Number(n)]),
    );
    const { absent_ttl: absentTtl, cap: watchdogCap, unleased: maxUnleasedLoads, ...same } = given;
    redis = await connectors[process.argv[2]](Number(port));
    cache = new Cache(redis.client, { ...same, absentTtl, watchdogCap, maxUnleasedLoads, codec });
    return ["ok", "many", "invalidate", "with", "stats", "decode", "snapshot", "transaction"];
  },
  get,
  peek: (id, fields) => get(id, fields, { fill: false }),
  with: (id, [ttl, wait, , ...fields]) => get(id, fields, { ttl: Number(ttl), wait: Number(wait) }),
  async many(id, keys) {
    const found = await cache.getMany(keys, async (missing) => {
      const fields = await ask(id, "load", ...missing);
      return new Map(missing.map((key, i) => [key, fields[i] === "-" ? null : fields[i].slice(1)]));
    });
    return ["values", ...keys.map((key) => (found.has(key) ? `=${found.get(key)}` : "-"))];
  },
  write: async (id, keys) => ended(await cache.write(keys, () => ask(id, "commit"))),
  strong: async (id, keys) => ended(await cache.writeStrong(keys, () => ask(id, "commit"))),
  invalidate: async (_id, keys) => ended(await cache.invalidate(keys)),
  stats() {
    const snakeCase = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    return ["ok", ...Object.entries(cache.stats()).map(([name, n]) => `${snakeCase(name)}=${n}`)];
  },
  begin(_id, [name]) {
    const unit = {};
    const work = () =>
      new Promise((resolve) => Object.assign(unit, { resolve, context: new AsyncResource(name) }));
    unit.done = transaction(work, { readOnly: true });
    units.set(name, unit);
    return ["ok"];
  },
  in: (id, [name, verb, ...fields]) =>
    units.get(name).context.runInAsyncScope(() => calls[verb](id, fields)),
  async end(id, [name]) {
    const { resolve, done } = units.get(name);
    const before = cache.stats().failedDeletes;
    resolve(ask(id, "commit"));
    await done;
    return [cache.stats().failedDeletes > before ? "owed" : "ok"];
  },
};

createInterface({ input: process.stdin })
  .on("close", () => process.exit())
  .on("line", async (line) => {
    const [id, verb, ...fields] = line.split("\t");
    const answer = questions.get(id);
    if (questions.delete(id)) return answer([verb, ...fields]);
    try {
      print(id, ...(await calls[verb](id, fields)));
    } catch (error) {
      print(id, "error", error.message.replace(/\s/g, " "));
    }
  });
