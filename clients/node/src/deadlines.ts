const TICKS = 4;

interface Waiter {
  resolve: (reply: unknown) => void;
  since: number;
  older: Waiter | undefined;
  newer: Waiter | undefined;
}

/**
 * Times out any number of commands with one timer and no reading of the clock.
 *
 * It counts ticks, so a stalled event loop, which delays the replies as well, is not taken for a
 * silent Redis. A command times out after 1 to 1.25 times the timeout.
 */
export class Deadlines {
  readonly #timeout: number;
  #timer: NodeJS.Timeout | undefined;
  #tick = 0;
  #oldest: Waiter | undefined;
  #newest: Waiter | undefined;

  constructor(timeout: number) {
    this.#timeout = timeout;
  }

  /** Never rejects: resolves with the reply, or with an Error. */
  limit(reply: Promise<unknown>): Promise<unknown> {
    return new Promise((resolve) => {
      const waiter: Waiter = { resolve, since: this.#tick, older: this.#newest, newer: undefined };
      if (this.#newest) this.#newest.newer = waiter;
      else this.#oldest = waiter;
      this.#newest = waiter;
      this.#timer ??= setInterval(() => this.#expire(), this.#timeout / TICKS).unref();
      const settle = (result: unknown) => this.#settle(waiter, result);
      reply.then(settle, settle);
    });
  }

  #settle(waiter: Waiter, result: unknown): void {
    const { older, newer } = waiter;
    if (!older && waiter !== this.#oldest) return; // It has timed out.
    if (older) older.newer = newer;
    else this.#oldest = newer;
    if (newer) newer.older = older;
    else this.#newest = older;
    waiter.older = waiter.newer = undefined;
    waiter.resolve(result);
  }

  #expire(): void {
    this.#tick++;
    while (this.#oldest && this.#tick - this.#oldest.since > TICKS) {
      this.#settle(this.#oldest, new Error(`no reply in ${this.#timeout} ms`));
    }
    if (!this.#oldest) {
      clearInterval(this.#timer);
      this.#timer = undefined;
    }
  }
}
