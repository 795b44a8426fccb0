// A query is terms that must all hold: a word, "a phrase", key=value, >10ms or <1us.
import { threadName } from "../words";
import { isSpan, partition, type Trace, titleOfType, unquoted } from "./trace";

type Test = (item: number) => boolean;

const NANOSECONDS: Record<string, number> = { ns: 1, us: 1e3, µs: 1e3, ms: 1e6, s: 1e9, min: 6e10 };

const literal = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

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

/** Nothing if no record has such a key, since then "a=b" is more likely part of a message. */
function valueTest(trace: Trace, key: string, value: string): Test | undefined {
  const { types, threads } = trace.facts;
  const { type, thread } = trace.columns;
  const same = (text: string) => unquoted(text).toLowerCase() === value.toLowerCase();
  const tests: Test[] = [];

  const places = types.map((each) => [...each.keys, ...each.context].indexOf(key));
  if (places.some((place) => place >= 0)) {
    const lines = linesWith(trace, value);
    tests.push(
      (item) =>
        places[type[item]] >= 0 &&
        lines[item] === 1 &&
        same(trace.valuesOf(item)[places[type[item]]]?.[1] ?? ""),
    );
  }
  if (key === "name" || key === "level") {
    const byType = types.map((each) => same(each[key]));
    tests.push((item) => byType[type[item]]);
  } else if (key === "thread" || key === "tid" || key === "pid") {
    const byThread = threads.map((each) => same(String(each[key])));
    tests.push((item) => byThread[thread[item]]);
  }
  return tests.length > 0 ? (item) => tests.some((test) => test(item)) : undefined;
}

function lengthTest(trace: Trace, term: string): Test | undefined {
  const match = term.toLowerCase().match(/^([<>])(=?)(\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|min)$/);
  if (!match) return undefined;
  const [, sign, orEqual, number, unit] = match;
  const bound = Math.round(Number(number) * NANOSECONDS[unit]);
  const lasts = trace.facts.types.map(({ kind }) => isSpan(kind));
  return (item) => {
    const excess = (trace.durationOf(item) - bound) * (sign === ">" ? 1 : -1);
    return lasts[trace.columns.type[item]] && (excess > 0 || (excess === 0 && orEqual !== ""));
  };
}

function testsOf(trace: Trace, query: string): Test[] {
  // As people know it from --filter: "duration > 10 ms", "id == 7".
  const tight = query
    .replace(/(?:^|\s)(?:duration\s*)?([<>]=?)\s*([\d.]+)\s*(ns|us|µs|ms|s|min)\b/gi, " $1$2$3")
    .replace(/\s*==\s*(?=\S)(?=(?:[^"]*"[^"]*")*[^"]*$)/g, "=");
  const terms = tight.match(/(?:"[^"]*"|\S)+/g) ?? [];
  return terms
    .filter((term) => term !== "&&" && unquoted(term) !== "")
    .map((term) => {
      const pair = term.match(/^([^"=]+)=(.+)$/);
      return (
        lengthTest(trace, term) ??
        (pair ? valueTest(trace, pair[1], unquoted(pair[2])) : undefined) ??
        wordTest(trace, unquoted(term))
      );
    });
}

/** The items that pass `wanted` and match, in order. */
export function search(trace: Trace, query: string, wanted: Test): Uint32Array {
  const found = new Uint32Array(trace.count);
  let size = 0;
  for (let item = 0; item < trace.count; item++) if (wanted(item)) found[size++] = item;
  for (const test of testsOf(trace, query)) {
    const before = size;
    size = 0;
    for (let at = 0; at < before; at++) if (test(found[at])) found[size++] = found[at];
  }
  return found.slice(0, size);
}
