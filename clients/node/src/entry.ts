// The stored formats of docs/protocol.md.

export type Kind = "value" | "absent" | "lease" | "tag";

/** Tags and their stamps. A name is escaped as `escapeTag` does it, since it need not be UTF-8. */
export type Stamps = readonly (readonly [tag: string, stamp: string])[];

export interface Entry {
  kind: Kind;
  token: string;
  stamps: Stamps;
  payloadStart: number;
}

export const MARK_STAMP = "0".repeat(32);
export const BARE_PAYLOAD_START = "ls1 value  0\n".length + 32;

const HEAD = /^ls1 (value|absent|lease|tag) ([0-9a-f]{32}) \d+(?= |$)/;
const LISTED_TAG = /^([!-~]+)=([0-9a-f]{32})$/;
const WRONG_ESCAPE = /%(?![0-9a-f]{2})/i;
const VALUE_START = Buffer.from("ls1 value ");
const IS_HEX = new Uint8Array(256).fill(1, 0x30, 0x3a).fill(1, 0x61, 0x67);

/** Whether this is a value with no tags and no time of refresh, as most are. Allocates nothing. */
export function isBareValue(stored: Buffer): boolean {
  if (stored[44] !== 0x0a || stored[43] !== 0x30 || stored[42] !== 0x20) return false;
  for (let i = 0; i < 10; i++) if (stored[i] !== VALUE_START[i]) return false;
  for (let i = 10; i < 42; i++) if (IS_HEX[stored[i] as number] === 0) return false;
  return true;
}

/** Returns undefined for a foreign value. */
export function parseEntry(stored: Buffer): Entry | undefined {
  const end = stored.indexOf(0x0a);
  const line = stored.toString("latin1", 0, Math.max(end, 0));
  const [head, kind, token] = HEAD.exec(line) ?? [];
  if (!head || !token) return undefined;
  const stamps: [string, string][] = [];
  for (const field of line.slice(head.length).split(" ").slice(1)) {
    const [, tag, stamp] = LISTED_TAG.exec(field) ?? [];
    if (!tag || !stamp || WRONG_ESCAPE.test(tag)) return undefined;
    stamps.push([escapeTag(unescapeTag(tag)), stamp]);
  }
  return { kind: kind as Kind, token, stamps, payloadStart: end + 1 };
}

/** Without a payload, the entry says "not found". */
export function formatEntry(token: string, stamps: Stamps, payload: Buffer | undefined): Buffer {
  const listed = stamps.map(([tag, stamp]) => ` ${tag}=${stamp}`).join("");
  const head = Buffer.from(`ls1 ${payload ? "value" : "absent"} ${token} 0${listed}\n`);
  return payload ? Buffer.concat([head, payload]) : head;
}

export function escapeTag(tag: string | Buffer): string {
  return Buffer.from(tag)
    .toString("latin1")
    .replace(
      /[^!-$&-~]/g,
      (byte) => `%${Buffer.from(byte, "latin1").toString("hex").toUpperCase()}`,
    );
}

export function unescapeTag(tag: string): Buffer {
  const unescaped = tag.replace(/%(..)/g, (_, hex) => Buffer.from(hex, "hex").toString("latin1"));
  return Buffer.from(unescaped, "latin1");
}

export function stampsOf(tags: readonly string[], stamps: Stamps): Stamps | undefined {
  const wanted = new Set(tags.map((tag) => escapeTag(tag)));
  const found = new Map(stamps.filter(([tag]) => wanted.has(tag)));
  return found.size === wanted.size ? [...found] : undefined;
}

export function intentKey(prefix: string, key: string): string {
  return /[{}]/.test(key) ? `${prefix}intent1:${key}` : `${prefix}intent1:{${key}}`;
}
