// A hit against the bare client's GET and JSON.parse, and the loads of 200 readers that miss together.
import { setTimeout as sleep } from "node:timers/promises";
import { Cache } from "../dist/index.js";
import { libraries, noLoad, startRedis } from "./servers.mjs";

const ROUNDS = Number(process.argv[2] ?? 100);
const row = { id: 7, name: "x".repeat(70), stock: 100 };
const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

async function measure(read, readers) {
  const each = readers === 1 ? 50 : 20;
  const [cpu, start] = [process.cpuUsage(), performance.now()];
  const reader = async () => {
    for (let i = 0; i < each; i++) await read();
  };
  await Promise.all(Array.from({ length: readers }, reader));
  const { user, system } = process.cpuUsage(cpu);
  return { wall: performance.now() - start, cpu: (user + system) / readers / each };
}

async function compare(contenders, readers) {
  const rounds = [];
  for (let round = -10; round < ROUNDS; round++) {
    const times = {};
    for (const name of round % 2 ? ["bare", "hit"] : ["hit", "bare"]) {
      times[name] = await measure(contenders[name], readers);
    }
    if (round >= 0) rounds.push(times);
  }
  const figure = (of) => Number(median(rounds.map(of)).toFixed(2));
  return {
    "hit's rate / bare": figure(({ bare, hit }) => bare.wall / hit.wall),
    "the same by CPU": figure(({ bare, hit }) => bare.cpu / hit.cpu),
    "bare, CPU µs": figure(({ bare }) => bare.cpu),
    "hit, CPU µs": figure(({ hit }) => hit.cpu),
  };
}

const { port } = await startRedis();
const table = {};
for (const [library, connect] of Object.entries(libraries)) {
  const client = connect(port);
  if (client.destroy) await client.connect();
  const cache = new Cache(client);
  const key = `product:${library}`;
  await client.set("plain", JSON.stringify(row));
  await Promise.all(Array.from({ length: 200 }, () => cache.get(key, () => sleep(50, row))));
  console.log(`${library}: 200 readers that missed together made ${cache.stats().loads} load`);
  const contenders = {
    bare: async () => JSON.parse(await client.get("plain")),
    hit: () => cache.get(key, noLoad),
  };
  for (const readers of [1, 50])
    table[`${library}, ${readers} at once`] = await compare(contenders, readers);
  await cache.close();
  await client.quit();
}
console.table(table);
console.log(
  `Medians of ${ROUNDS} interleaved rounds on Node ${process.version}. The goal is 0.95.`,
);
