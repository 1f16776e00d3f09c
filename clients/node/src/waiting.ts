import { LockstepError } from "./errors.js";

/** Rejects with the signal's reason as soon as it aborts, whatever becomes of `work`. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** Calls `extend` every quarter of the lifetime, up to the cap. Returns the function that stops it. */
export function watchdog(
  lifetime: number,
  cap: number,
  extend: () => Promise<unknown>,
): () => void {
  const endsAt = performance.now() + cap;
  const timer = setInterval(() => {
    if (performance.now() < endsAt) void extend();
    else clearInterval(timer);
  }, lifetime / 4).unref();
  return () => clearInterval(timer);
}

/** Caps the loads that hold no lease, so that an outage of Redis does not flood the database. */
export class Places {
  readonly #queue = new Set<() => void>();
  #free: number;

  constructor(count: number) {
    this.#free = count;
  }

  async take(wait: number, signal: AbortSignal | undefined): Promise<void> {
    if (this.#free > 0) {
      this.#free--;
      return;
    }
    await new Promise<void>((resolve, reject) => {
      const leave = (settle: () => void) => () => {
        this.#queue.delete(admit);
        clearTimeout(timer);
        signal?.removeEventListener("abort", abort);
        settle();
      };
      const busy = "too many loads are running without the cache; retry, or raise maxUnleasedLoads";
      const admit = leave(resolve);
      const abort = leave(() => reject(signal?.reason));
      const timer = setTimeout(
        leave(() => reject(new LockstepError("UNAVAILABLE", busy))),
        wait,
      );
      signal?.addEventListener("abort", abort);
      this.#queue.add(admit);
    });
  }

  release(): void {
    const [admit] = this.#queue;
    if (admit) admit();
    else this.#free++;
  }
}
