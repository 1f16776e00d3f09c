// The one place that knows ioredis and node-redis. It imports neither, so users install only theirs.
import { rejectable, type Sent } from "./deadlines.js";
import { invalid } from "./errors.js";

export type Argument = string | Buffer;
export type Command = "EVALSHA" | "EVAL" | "EXISTS" | "UNLINK" | "ZREM";

/** Sends each command to the master of its key, and returns strings as bytes. */
export interface Connection {
  get(key: Argument): Sent;
  send(key: Argument, command: Command, args: Argument[]): Sent;
  shardOf(key: Argument): string;
}

type Method = (...args: unknown[]) => Promise<unknown>;

type CommandClass = new (name: string, args: Argument[]) => Sent;
type IoredisMethod = "getBuffer" | "sendCommand" | (typeof IOREDIS_METHODS)[Command];

interface Ioredis extends Record<IoredisMethod, Method> {
  options: {
    keyPrefix?: string;
    scaleReads?: unknown;
    role?: string;
    redisOptions?: object;
    enableAutoPipelining?: boolean;
  };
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
    get: ioredisGet(client),
    send: (_key, command, args) => rejectable(client[IOREDIS_METHODS[command]](...args)),
    shardOf: (key) => client.slots?.[slotOf(key)]?.[0] ?? "",
  };
}

/** ioredis's own command can be rejected, which spares a hit two promises. */
function ioredisGet(client: Ioredis): Connection["get"] {
  // A Cluster takes a rejection for a reason to try again.
  const direct = !client.slots && !client.options.enableAutoPipelining;
  const Command = direct && commandClassOf(client);
  if (!Command) return (key) => rejectable(client.getBuffer(key));
  return (key) => {
    const command = new Command("get", [key]);
    return { promise: client.sendCommand(command), reject: command.reject };
  };
}

/** The class is public, but no client leads to it. So this has one make a command, and not send it. */
function commandClassOf(client: Ioredis): CommandClass | undefined {
  let found: CommandClass | undefined;
  const sendCommand = (command: object) => (found = command.constructor as CommandClass);
  try {
    Object.getPrototypeOf(client).getBuffer.call({ options: {}, sendCommand }, "");
  } catch {
    // Something has wrapped the method, and then it had better be called.
  }
  return found;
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
    get: (key) => rejectable(send(key, ["GET", key])),
    send: (key, command, args) => rejectable(send(key, [command, ...args])),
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
