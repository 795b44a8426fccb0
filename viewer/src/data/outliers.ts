// The spans that stand out.
import type { Layout } from "./layout";
import { isSpan, type Trace } from "./trace";

/** Explained spans that took far longer than is typical, the greatest excess first. */
export function outliersOf(trace: Trace): number[] {
  const excess = (item: number) =>
    trace.durationOf(item) - (trace.explanations.get(item)?.typical?.duration_ns ?? 0);
  const unusual = [...trace.explanations]
    .filter(([, { unusual, span, typical }]) => unusual || (span.open && !typical))
    .map(([item]) => item)
    .sort((a, b) => excess(b) - excess(a));
  const worst = unusual.find((item) => !trace.isOpen(item));
  return unusual.filter((item) => worst === undefined || excess(item) >= excess(worst) / 10);
}

/** The worst of each name, but none that lies inside one already listed. */
export function worstOutliersOf(trace: Trace, { parentOf }: Layout): number[] {
  const outliers = outliersOf(trace);
  const outermost = outliers.filter((item) => !outliers.includes(parentOf[item]));
  const names = outermost.map((item) => trace.typeOf(item).name);
  return outermost.filter((_, at) => names.indexOf(names[at]) === at);
}

const MOST_IN_A_LANE = 500;
const TIMES_THE_MEDIAN = 20;
const BOUNDS = new WeakMap<Trace, number[]>();
const SLOW_ITEMS = new WeakMap<Uint32Array, Uint32Array>();

/** By type: how long a span must be to count as slow. */
function boundsOf(trace: Trace): number[] {
  const known = BOUNDS.get(trace);
  if (known) return known;
  const medians = new Map(trace.facts.stats.spans.map(({ name, p50_ns }) => [name, p50_ns]));
  const bounds = trace.facts.types.map(({ kind, name }) =>
    isSpan(kind) && kind !== "wait" ? (medians.get(name) ?? Infinity) * TIMES_THE_MEDIAN : Infinity,
  );
  BOUNDS.set(trace, bounds);
  return bounds;
}

/** Those of a lane that took many times as long as their name's median, the slowest first. */
export function slowAmong(trace: Trace, items: Uint32Array): Uint32Array {
  const known = SLOW_ITEMS.get(items);
  if (known) return known;
  const { start, end, type } = trace.columns;
  const bounds = boundsOf(trace);
  const slow = [];
  for (let at = 0; at < items.length; at++) {
    const item = items[at];
    if (end[item] - start[item] > bounds[type[item]]) slow.push(item);
  }
  slow.sort((a, b) => trace.durationOf(b) - trace.durationOf(a));
  const slowest = Uint32Array.from(slow.slice(0, MOST_IN_A_LANE));
  SLOW_ITEMS.set(items, slowest);
  return slowest;
}
