const TICKS = 4;

/** A command that is under way. `reject` ends the wait for its reply. */
export interface Sent {
  promise: Promise<unknown>;
  reject: (error: Error) => void;
}

export function rejectable(reply: Promise<unknown>): Sent {
  let reject!: Sent["reject"];
  const promise = new Promise((resolve, rejectPromise) => {
    reject = rejectPromise;
    reply.then(resolve, reject);
  });
  return { promise, reject };
}

interface Waiter {
  sent: Sent;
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

  /** Resolves with the reply or an Error, or with what `use` makes of it in the caller's context. */
  limit(sent: Sent, use?: (reply: unknown) => unknown): Promise<unknown> {
    const waiter: Waiter = { sent, since: this.#tick, older: this.#newest, newer: undefined };
    if (this.#newest) this.#newest.newer = waiter;
    else this.#oldest = waiter;
    this.#newest = waiter;
    this.#timer ??= setInterval(() => this.#expire(), this.#timeout / TICKS).unref();
    const settle = (reply: unknown) => {
      this.#remove(waiter);
      return use ? use(reply) : reply;
    };
    return sent.promise.then(settle, settle);
  }

  #remove(waiter: Waiter): void {
    const { older, newer } = waiter;
    if (!older && waiter !== this.#oldest) return; // It has timed out.
    if (older) older.newer = newer;
    else this.#oldest = newer;
    if (newer) newer.older = older;
    else this.#newest = older;
    waiter.older = waiter.newer = undefined;
  }

  #expire(): void {
    this.#tick++;
    while (this.#oldest && this.#tick - this.#oldest.since > TICKS) {
      this.#oldest.sent.reject(new Error(`no reply in ${this.#timeout} ms`));
      this.#remove(this.#oldest);
    }
    if (!this.#oldest) {
      clearInterval(this.#timer);
      this.#timer = undefined;
    }
  }
}
