/** Turns values into payloads and back. An entry for which `decode` throws is loaded anew. */
export interface Codec<T = unknown> {
  encode(value: T): string | Uint8Array;
  decode(payload: Buffer): T;
}

export const json: Codec = {
  encode: (value) => JSON.stringify(value),
  decode: (payload) => JSON.parse(payload.toString()),
};

export const text: Codec<string> = {
  encode: (value) => value,
  decode: (payload) => payload.toString(),
};

export const bytes: Codec<Buffer> = {
  encode: (value) => value,
  // A copy, since the payload is a view of the socket's buffer and would keep all of it alive.
  decode: (payload) => Buffer.from(payload),
};

/** Decodes the payload that starts at `start`. JSON needs no view of it, which speeds up a hit. */
export function decodeFrom(codec: Codec, entry: Buffer, start: number): unknown {
  return codec === json
    ? JSON.parse(entry.toString("utf8", start))
    : codec.decode(entry.subarray(start));
}
