// A hit against the bare client's GET and JSON.parse, and the loads of 200 readers that miss together.
import { setTimeout as sleep } from "node:timers/promises";
import { Cache } from "../dist/index.js";
import { libraries, noLoad, startRedis } from "./servers.mjs";

const GOAL = 0.95;
const WARM_UP = 2000;
const MEASURED = 6000;
const row = { id: 7, name: "x".repeat(70), stock: 100 };

/** Microseconds for each read: by the clock, and of the process's CPU. */
async function measure(read, readers) {
  const each = readers === 1 ? 50 : 20;
  const [cpu, start] = [process.cpuUsage(), performance.now()];
  const reader = async () => {
    for (let i = 0; i < each; i++) {
      if ((await read()).stock !== row.stock) throw new Error("a read gave another value");
    }
  };
  await Promise.all(Array.from({ length: readers }, reader));
  const time = (performance.now() - start) * 1000;
  const { user, system } = process.cpuUsage(cpu);
  return { time: time / readers / each, cpu: (user + system) / readers / each };
}

async function pairsFor(duration, contenders, readers) {
  const pairs = [];
  for (const end = performance.now() + duration; performance.now() < end; ) {
    const pair = {};
    for (const name of pairs.length % 2 ? ["bare", "hit"] : ["hit", "bare"]) {
      pair[name] = await measure(contenders[name], readers);
    }
    pairs.push(pair);
  }
  return pairs;
}

async function compare(contenders, readers) {
  await pairsFor(WARM_UP, contenders, readers);
  const pairs = await pairsFor(MEASURED, contenders, readers);
  const quartile = (n, of) => pairs.map(of).sort((a, b) => a - b)[(pairs.length * n) >> 2];
  const [low, ratio, high] = [1, 2, 3].map((n) => quartile(n, (p) => p.bare.time / p.hit.time));
  return [
    quartile(2, ({ bare }) => bare.time).toFixed(1),
    quartile(2, ({ hit }) => hit.time).toFixed(1),
    `${ratio.toFixed(2)} (${low.toFixed(2)}–${high.toFixed(2)})`,
    quartile(2, ({ bare, hit }) => bare.cpu / hit.cpu).toFixed(2),
    ratio >= GOAL ? "met" : "missed",
  ];
}

const { port } = await startRedis();
const loads = [];
console.log(`With Node ${process.versions.node}:\n`);
console.log(`| peer | readers | peer, µs | lockstep, µs | ratio of rates | by CPU | ≥ ${GOAL} |`);
console.log("|---|---|---|---|---|---|---|");
for (const [library, connect] of Object.entries(libraries)) {
  const client = connect(port);
  if (client.destroy) await client.connect();
  const cache = new Cache(client);
  const [key, bareKey] = [`ours:${library}`, `bare:${library}`];
  await client.set(bareKey, JSON.stringify(row));
  await Promise.all(Array.from({ length: 200 }, () => cache.get(key, () => sleep(50, row))));
  loads.push(`${cache.stats().loads} with ${library}`);
  const contenders = {
    bare: async () => JSON.parse(await client.get(bareKey)),
    hit: () => cache.get(key, noLoad),
  };
  for (const readers of [1, 50]) {
    console.log(`| ${[library, readers, ...(await compare(contenders, readers))].join(" | ")} |`);
  }
  await cache.close();
  await client.quit();
}
console.log(`\nLoads of 200 readers that miss together: ${loads.join(", ")}.`);
