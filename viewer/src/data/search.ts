// Finds the items that a query matches: see query.ts.
import { threadName } from "../words";
import { holds, judgeBy, literal, quantityOf } from "./compare";
import { type ItemType, LEVELS, type Level } from "./format";
import { type Comparison, parseQuery, type Query, QueryError } from "./query";
import { isSpan, partition, type Trace, titleOfType, unquoted } from "./trace";

type Test = (item: number) => boolean;

/** One search of all the text is far quicker than one for each item. */
function linesWith(trace: Trace, text: string): Uint8Array {
  const found = new Uint8Array(trace.count);
  const starts = trace.lineStarts;
  const pattern = new RegExp(literal(text), "gi");
  let item = 0;
  while (item < trace.count && pattern.test(trace.text)) {
    const at = pattern.lastIndex;
    item = partition(item, trace.count, (each) => starts[each + 1] < at);
    found[item++] = 1;
    pattern.lastIndex = starts[item];
  }
  return found;
}

function wordTest(trace: Trace, word: string): Test {
  const { types, threads, frames, calls } = trace.facts;
  const { type, thread, stack } = trace.columns;
  const lower = word.toLowerCase();
  const has = (text: string) => text.toLowerCase().includes(lower);
  const byType = types.map((each) => has(each.name) || has(titleOfType(each)));
  const byThread = threads.map((each) => has(threadName(each)));
  const byFrame = frames.map((each) => has(each.function));
  const byStack = [false];
  for (let at = 0; at < calls.length; at += 2) {
    byStack.push(byFrame[calls[at]] || byStack[calls[at + 1]]);
  }
  const lines = linesWith(trace, word);
  return (item) =>
    lines[item] === 1 || byType[type[item]] || byThread[thread[item]] || byStack[stack[item]];
}

/** Where the records of one type have a key. A member of a structure is inside its value. */
function readerOf(trace: Trace, { keys, context }: ItemType, key: string) {
  const [, scope, path] = key.toLowerCase().match(/^(?:(fields|context)\.)?(.*)$/s) ?? [];
  const all = [...keys, ...context].map((each, place) =>
    scope === (place < keys.length ? "context" : "fields") ? "" : each.toLowerCase(),
  );
  const place = all.indexOf(path);
  if (place >= 0) return (item: number) => trace.valueAt(item, place);
  const outer = all.findIndex((each) => each !== "" && path.startsWith(`${each}.`));
  if (outer < 0) return undefined;
  const name = literal(path.slice(path.lastIndexOf(".") + 1));
  const member = new RegExp(`[{ ]${name}=("(?:[^"\\\\]|\\\\.)*"|[^ ,}]*)`, "i");
  return (item: number) => trace.valueAt(item, outer)?.match(member)?.[1];
}

function durationTest(trace: Trace, { operator, value }: Comparison): Test {
  const bound = quantityOf(value);
  if (bound === undefined || !/^0$|(?:s|sec|min|h|d)$/i.test(value)) {
    throw new QueryError(`'${value}' is not a duration, such as 10ms`);
  }
  const lasts = trace.facts.types.map(({ kind }) => isSpan(kind));
  return (item) =>
    lasts[trace.columns.type[item]] && holds(trace.durationOf(item), operator, Number(bound));
}

function builtInTest(trace: Trace, comparison: Comparison): Test | undefined {
  const { types, threads } = trace.facts;
  const { type, thread } = trace.columns;
  const key = comparison.key.toLowerCase();
  if (key === "duration") return durationTest(trace, comparison);
  if (key === "level") {
    const level = LEVELS.indexOf(comparison.value.toLowerCase() as Level);
    if (level < 0) throw new QueryError(`'${comparison.value}' is not one of ${LEVELS.join(", ")}`);
    const byType = types.map((each) =>
      holds(level, comparison.operator, LEVELS.indexOf(each.level)),
    );
    return (item) => byType[type[item]];
  }
  const judge = judgeBy(comparison);
  if (key === "name") {
    const byType = types.map((each) => judge(`"${each.name}"`));
    return (item) => byType[type[item]];
  }
  if (key !== "thread" && key !== "tid" && key !== "pid") return undefined;
  const byThread = threads.map((each) =>
    judge(key === "thread" ? `"${threadName(each)}"` : String(each[key])),
  );
  return (item) => byThread[thread[item]];
}

const isKeyIn = (trace: Trace, key: string) =>
  /^(?:duration|level|name|thread|tid|pid)$/i.test(key) ||
  trace.facts.types.some((type) => readerOf(trace, type, key));

function comparisonTest(trace: Trace, comparison: Comparison): Test {
  const { key, operator, value, isQuoted } = comparison;
  if (!isKeyIn(trace, key)) {
    throw new QueryError(`no record has the key '${key}'. In quotes, it is looked for as text`);
  }
  const builtIn = builtInTest(trace, comparison);
  if (builtIn) return builtIn;
  const { types } = trace.facts;
  const judge = judgeBy(comparison);
  const readers = types.map((type) => readerOf(trace, type, key));
  const others = types.map((type) => (isQuoted ? undefined : readerOf(trace, type, value)));
  return (item) => {
    const type = trace.columns.type[item];
    const shown = readers[type]?.(item);
    if (shown === undefined) return false;
    const other = others[type]?.(item);
    if (other === undefined) return judge(shown);
    const [own, its] = [shown, other].map((each) => quantityOf(each) ?? unquoted(each));
    return (typeof own === "string") === (typeof its === "string") && holds(own, operator, its);
  };
}

function testOf(trace: Trace, query: Query): Test {
  if (query.is === "text") return query.text === "" ? () => true : wordTest(trace, query.text);
  if (query.is === "comparison") return comparisonTest(trace, query);
  if (query.is === "not") {
    const test = testOf(trace, query.part);
    return (item) => !test(item);
  }
  const tests = query.parts.map((part) => testOf(trace, part));
  if (tests.length === 1) return tests[0];
  return query.is === "all"
    ? (item) => tests.every((test) => test(item))
    : (item) => tests.some((test) => test(item));
}

export interface Found {
  /** In order. */
  items: Uint32Array;
  /** Why the query was not understood. */
  problem?: string;
}

/** Among all items but summaries. */
export function search(trace: Trace, text: string): Found {
  try {
    const query = parseQuery(text, (word) => isKeyIn(trace, word));
    const test = testOf(trace, query);
    const isRecord = trace.facts.types.map(({ kind }) => kind !== "summary");
    const found = new Uint32Array(trace.count);
    let size = 0;
    for (let item = 0; item < trace.count; item++) {
      if (isRecord[trace.columns.type[item]] && test(item)) found[size++] = item;
    }
    return { items: found.slice(0, size) };
  } catch (error) {
    if (!(error instanceof QueryError)) throw error;
    return { items: new Uint32Array(), problem: `Not understood: ${error.message}.` };
  }
}
