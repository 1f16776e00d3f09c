import type { Moment } from "./context.js";
import type { Stamps } from "./entry.js";

/** The right to fill a key with what is read from a snapshot that opens after `since`. */
export interface Claim {
  token: string;
  stamps: Stamps;
  since: Moment;
  /** The token is that of our lease, not of a mark or a stale entry. */
  leased: boolean;
}

const OVERHEAD = 128;

function sizeOf(key: string, note: Claim): number {
  return note.stamps.reduce((sum, [tag]) => sum + OVERHEAD + tag.length, OVERHEAD + key.length);
}

/** The claims that transactions leave for later ones. Forgetting one only costs a load. */
export class Notes {
  readonly #notes = new Map<string, Claim>();
  readonly #limit: number;
  #size = 0;

  constructor(limit = 16 * 2 ** 20) {
    this.#limit = limit;
  }

  get(key: string): Claim | undefined {
    return this.#notes.get(key);
  }

  set(key: string, note: Claim): void {
    this.forget(key);
    this.#notes.set(key, note);
    this.#size += sizeOf(key, note);
    if (this.#size <= this.#limit) return;
    // Many at a time, since each new iterator of a Map steps over all its deleted entries.
    for (const oldest of this.#notes.keys()) {
      if (this.#size <= this.#limit * 0.95) break;
      this.forget(oldest);
    }
  }

  forget(key: string): void {
    const note = this.#notes.get(key);
    if (note) this.#size -= sizeOf(key, note);
    this.#notes.delete(key);
  }
}
