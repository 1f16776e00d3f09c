// Tells what a statement of MySQL does to a transaction. When unsure, it writes.

const LONGEST = 2 ** 20;
// Strings, quoted names and comments. The server runs a comment that starts with /*! or /*M!.
const OPAQUE =
  /'[^'\\]*(?:\\.[^'\\]*)*'?|"[^"\\]*(?:\\.[^"\\]*)*"?|`[^`]*`?|\/\*(?!M?!).*?(?:\*\/|$)|(?:--(?=\s)|#)[^\n]*/gs;
const CALL = /(?<![\w$.\u0080-\uffff])([\w$.\u0080-\uffff]+) ?\(/g;
// Any other word before a bracket may name a stored function, which can write.
const HARMLESS = new Set(
  `select from join on using where and or not in exists any all as by having union distinct over
  partition when then else case between like index key against match limit offset interval lateral
  count sum min max avg group_concat row_number rank dense_rank coalesce ifnull nullif if isnull
  cast convert char decimal concat concat_ws lower upper length char_length substring substr trim
  left right replace abs round floor ceil greatest least field find_in_set hex unhex now date year
  month day date_format date_add date_sub unix_timestamp from_unixtime json_array json_object
  json_arrayagg json_objectagg json_extract json_unquote json_contains json_value`.split(/\s+/),
);

export type Boundary = "begin" | "begin with snapshot" | "end";

function skeleton(sql: string): string {
  return sql
    .replace(OPAQUE, (part) => (/^['"`]/.test(part) ? "_" : " "))
    .replace(/\s+/g, " ")
    .trim()
    .replace(/ ?;$/, "")
    .toLowerCase();
}

/** Knows the usual spellings. The status in the server's reply tells of the others. */
export function boundaryOf(sql: string): Boundary | undefined {
  if (sql.length > 4096 || !/begin|start|commit|rollback/i.test(sql)) return undefined;
  const words = skeleton(sql);
  if (/^(begin( work)?|start transaction[a-z, ]*)$/.test(words)) {
    return words.includes("snapshot") ? "begin with snapshot" : "begin";
  }
  return /^(commit|rollback)( work)?( and( no)? chain)?$/.test(words) ? "end" : undefined;
}

export function mayWrite(sql: string): boolean {
  if (sql.length > LONGEST) return true;
  const words = skeleton(sql);
  if (!/^[( ]*(select|with|show|set|savepoint|release savepoint)\b/.test(words)) return true;
  if (/;|\/\*|(?<!\bfor )\b(update|delete|insert)\b|^set statement\b/.test(words)) return true;
  return [...words.matchAll(CALL)].some(([, name = ""]) => !HARMLESS.has(name));
}

/** For a statement that sets the isolation level: whether it lets reads see uncommitted rows. */
export function isolationOf(sql: string): { dirty: boolean; session: boolean } | undefined {
  if (sql.length > 4096 || !/isolation/i.test(sql)) return undefined;
  const words = skeleton(sql);
  if (!/^set (?!global\b|@@global\b).*isolation/.test(words)) return undefined;
  return {
    dirty: !/repeatable.read|read.committed|serializable/i.test(sql),
    session: !/^set (transaction |@@\w+_isolation)/.test(words),
  };
}
