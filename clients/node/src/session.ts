import { join, now, reportLoneStatement, reportSource, Transaction, UNKNOWN } from "./context.js";
import { boundaryOf, isolationOf, mayWrite } from "./statements.js";

const IN_TRANSACTION = 1;
const AUTOCOMMIT = 2;

export function statusAfterSelect(status: number): number {
  return status & AUTOCOMMIT ? status : status | IN_TRANSACTION;
}

/**
 * Takes a statement's reply, with the server's status flags if it has them. If that ends a
 * transaction, it returns the promise of its deletes.
 */
export type OnReply = (succeeded: boolean, status?: number) => Promise<unknown> | undefined;

/** Follows the transactions of one database connection. Call it in the sender's async context. */
export class Session {
  #current: Transaction | undefined;
  #autocommit = true;
  #dirty = false;
  #nextDirty: boolean | undefined;

  send(sql: string): OnReply {
    const boundary = boundaryOf(sql);
    const begins = boundary !== undefined && boundary !== "end";
    const replaced = begins ? this.#current : undefined; // BEGIN commits what was open.
    if (begins || (!this.#current && !this.#autocommit)) this.#begin();
    const transaction = this.#current;
    if (transaction) {
      if (boundary !== "begin") transaction.opened ??= now();
      if (!boundary) transaction.written ||= mayWrite(sql);
      join(transaction);
    } else {
      if (this.#dirty || this.#nextDirty) reportSource(new Transaction(UNKNOWN));
      reportLoneStatement(() => mayWrite(sql));
    }
    const isolation = isolationOf(sql);
    if (isolation?.session) this.#dirty = isolation.dirty;
    else if (isolation) this.#nextDirty = isolation.dirty;

    return (succeeded, status) => {
      const idle = status !== undefined && !(status & IN_TRANSACTION);
      const unforeseen = !transaction || transaction.ended;
      const over = idle || boundary === "end" || (begins && !succeeded);
      const ending = [replaced, over ? transaction : undefined].flatMap((ended) =>
        ended ? [this.#end(ended, succeeded)] : [],
      );
      if (status !== undefined) this.#autocommit = Boolean(status & AUTOCOMMIT);
      const inside = status === undefined ? succeeded && !boundary && !this.#autocommit : !idle;
      if (inside && (unforeseen || over)) {
        // Begun by AND CHAIN, XA START, a procedure or several statements in one, or by a statement
        // that was queued behind a COMMIT or a SET of autocommit.
        const unannounced = this.#current ?? this.#begin();
        unannounced.written ||= boundary !== "end";
        join(unannounced);
      }
      return ending.length > 0 ? Promise.all(ending) : undefined;
    };
  }

  /** The connection is closed or reset, which rolls back. */
  abandon(): void {
    if (this.#current) void this.#end(this.#current, false);
  }

  #begin(): Transaction {
    this.#current = new Transaction(this.#dirty || this.#nextDirty ? UNKNOWN : undefined);
    this.#nextDirty = undefined;
    return this.#current;
  }

  #end(transaction: Transaction, confirmed: boolean): Promise<void> {
    if (this.#current === transaction) this.#current = undefined;
    return transaction.end(confirmed);
  }
}
