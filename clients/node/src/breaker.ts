const OUTAGES_TO_OPEN = 3;
const PROBE_EVERY = 1000;

/** A circuit breaker for each shard. Times are in milliseconds. */
export class Breaker {
  readonly #shards = new Map<string, { outages: number; probeAt: number }>();

  /** No shard's last step met an outage, so nobody need work out a key's shard. */
  get idle(): boolean {
    return this.#shards.size === 0;
  }

  admits(shard: string, time: number): boolean {
    const state = this.#shards.get(shard);
    if (!state || state.outages < OUTAGES_TO_OPEN) return true;
    if (time < state.probeAt) return false;
    state.probeAt = time + PROBE_EVERY;
    return true;
  }

  answered(shard: string): void {
    this.#shards.delete(shard);
  }

  failed(shard: string, time: number): void {
    const outages = (this.#shards.get(shard)?.outages ?? 0) + 1;
    this.#shards.set(shard, { outages, probeAt: time + PROBE_EVERY });
  }
}
