import { AsyncResource } from "node:async_hooks";
import type { EventEmitter } from "node:events";
import { invalid } from "./errors.js";
import { Session, statusAfterSelect } from "./session.js";

type Callback<T> = (error: Error | null, result?: T, ...rest: unknown[]) => void;

interface Command extends EventEmitter {
  sql?: string;
  statement?: { query: string };
  onResult?: Callback<unknown>;
}

interface Connection {
  stream: EventEmitter;
  addCommand(command: Command): unknown;
}

interface Pool extends EventEmitter {
  getConnection(callback: Callback<Connection>): void;
}

const followed = new WeakSet<object>();

/**
 * Lets caches see the transactions of a mysql2 pool or connection, of the callback or the promise
 * API, and returns it. Call it before the first query.
 */
export function follow<T extends object>(database: T): T {
  // The promise API wraps an object of the callback API.
  const core: object = Object(database).pool ?? Object(database).connection ?? Object(database);
  if ("addCommand" in core) followConnection(core as Connection);
  else if ("releaseConnection" in core) followPool(core as unknown as Pool);
  else throw invalid("follow needs a pool or a connection of mysql2; await it, if it is a promise");
  return database;
}

function followPool(pool: Pool): void {
  if (followed.has(pool)) return;
  followed.add(pool);
  // Before the application's listeners, which is where it sets a session's variables.
  pool.prependListener("connection", followConnection);
  const getConnection = pool.getConnection.bind(pool);
  pool.getConnection = (callback) =>
    getConnection(
      inThisContext((error, connection) => {
        if (connection) followConnection(connection);
        callback(error, connection);
      }),
    );
}

/** Every query, prepared or not, goes through `addCommand`. */
function followConnection(connection: Connection): void {
  if (followed.has(connection)) return;
  followed.add(connection);
  const session = new Session();
  const addCommand = connection.addCommand.bind(connection);
  connection.stream.once("close", () => session.abandon());
  connection.addCommand = (command) => {
    const sql = command.sql ?? command.statement?.query;
    if (typeof sql === "string") {
      watch(command, sql, session);
    } else if (/^(ResetConnection|ChangeUser)$/.test(command.constructor.name)) {
      command.once("end", () => session.abandon());
    }
    return addCommand(command);
  };
}

function watch(command: Command, sql: string, session: Session): void {
  const onReply = session.send(sql);
  const { onResult } = command;
  if (!onResult) {
    let status: number | undefined;
    command.on("result", (result) => {
      status = statusOf(result) ?? (status === undefined ? status : statusAfterSelect(status));
    });
    command.once(
      "end",
      inThisContext(() => onReply(true, status)),
    );
    return;
  }
  command.onResult = inThisContext((error, result, ...rest) => {
    const deletes = onReply(!error, statusOf(result));
    const answer = () => onResult.call(command, error, result, ...rest);
    if (deletes) void deletes.then(answer);
    else answer();
  });
}

/**
 * Only a result without rows has it, so of several statements the last such one tells. A row is
 * never asked, since a column may have that name.
 */
function statusOf(result: unknown): number | undefined {
  const results = Array.isArray(result) ? result : [result];
  for (let i = results.length - 1; i >= 0; i--) {
    const last = Object(results[i]);
    if (last.constructor?.name === "ResultSetHeader") {
      return i === results.length - 1 ? last.serverStatus : statusAfterSelect(last.serverStatus);
    }
    if (!Array.isArray(last)) break; // These are one statement's rows.
  }
  return undefined;
}

/** mysql2 would call back in the context of whoever opened or released the connection. */
function inThisContext<T>(callback: Callback<T>): Callback<T> {
  const resource = new AsyncResource("lockstep");
  return (...args) => resource.runInAsyncScope(callback, undefined, ...args);
}
