// The one place that knows ioredis and node-redis. It imports neither, so users install only theirs.
import { invalid } from "./errors.js";

export type Argument = string | Buffer;
export type Command = "EVALSHA" | "EVAL" | "EXISTS" | "UNLINK" | "ZREM";

/** Sends each command to the master of its key, and returns strings as bytes. */
export interface Connection {
  get(key: Argument): Promise<unknown>;
  send(key: Argument, command: Command, args: Argument[]): Promise<unknown>;
  shardOf(key: Argument): string;
}

type Method = (...args: unknown[]) => Promise<unknown>;

interface Ioredis extends Record<"getBuffer" | (typeof IOREDIS_METHODS)[Command], Method> {
  options: { keyPrefix?: string; scaleReads?: unknown; role?: string; redisOptions?: object };
  slots?: (string[] | undefined)[];
}

interface NodeRedis {
  sendCommand: Method;
  options?: { keyPrefix?: unknown };
  slots?: ({ master: { address: string } } | undefined)[];
}

// Not callBuffer, which loses the command's name under enableAutoPipelining.
const IOREDIS_METHODS = {
  EVALSHA: "evalshaBuffer",
  EVAL: "evalBuffer",
  EXISTS: "exists",
  UNLINK: "unlink",
  ZREM: "zrem",
} as const;

const RESP_BLOB_STRING = 36;
const AS_BYTES = { typeMapping: { [RESP_BLOB_STRING]: Buffer } };

export function connectionTo(client: object): Connection {
  if ("getBuffer" in Object(client)) return overIoredis(client as Ioredis);
  if ("withTypeMapping" in Object(client)) return overNodeRedis(client as NodeRedis);
  throw invalid("a cache needs a client of ioredis 5, or of node-redis 5 or later");
}

function refuseKeyPrefix(options: { keyPrefix?: unknown } | undefined): void {
  if (options?.keyPrefix) {
    throw invalid(
      "the Redis client has a keyPrefix, which other clients and the daemon would not see; put it in your keys",
    );
  }
}

function overIoredis(client: Ioredis): Connection {
  const { scaleReads = "master", role, redisOptions } = client.options;
  refuseKeyPrefix(client.options);
  refuseKeyPrefix(redisOptions);
  if (scaleReads !== "master" || role === "slave") {
    throw invalid(
      "the Redis client reads replicas, which lag; give the cache one without scaleReads or role",
    );
  }
  return {
    get: (key) => client.getBuffer(key),
    send: (_key, command, args) => client[IOREDIS_METHODS[command]](...args),
    shardOf: (key) => client.slots?.[slotOf(key)]?.[0] ?? "",
  };
}

// sendCommand goes past a client-side cache, and `false` (not read-only) keeps it from replicas.
function overNodeRedis(client: NodeRedis): Connection {
  refuseKeyPrefix(client.options);
  let send = (_key: Argument, words: Argument[]) => client.sendCommand(words, AS_BYTES);
  if ("masters" in client) {
    send = (key, words) => client.sendCommand(key, false, words, AS_BYTES);
  } else if ("getMasterNode" in client) {
    send = (_key, words) => client.sendCommand(false, words, AS_BYTES);
  }
  return {
    get: (key) => send(key, ["GET", key]),
    send: (key, command, args) => send(key, [command, ...args]),
    shardOf: (key) => client.slots?.[slotOf(key)]?.master.address ?? "",
  };
}

/** Redis Cluster's slot: the CRC-16/XMODEM of the key, or of its part in braces. */
export function slotOf(key: Argument): number {
  const name = Buffer.from(key);
  const open = name.indexOf("{");
  const close = open < 0 ? -1 : name.indexOf("}", open);
  let crc = 0;
  for (const byte of close > open + 1 ? name.subarray(open + 1, close) : name) {
    crc ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc & 0x8000 ? 0x11021 : 0);
  }
  return crc % 16_384;
}
