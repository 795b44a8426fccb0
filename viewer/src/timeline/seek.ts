import type { Trace } from "../data/trace";

export function gather(column: Float64Array, items: Uint32Array): Float64Array {
  const gathered = new Float64Array(items.length);
  for (let at = 0; at < items.length; at++) gathered[at] = column[items[at]];
  return gathered;
}

const STARTS = new WeakMap<Uint32Array, Float64Array>();

/** Side by side, since seeking through the whole trace's column misses the cache at every step. */
export function startsOf(trace: Trace, items: Uint32Array): Float64Array {
  const starts = STARTS.get(items) ?? gather(trace.columns.start, items);
  STARTS.set(items, starts);
  return starts;
}

/** The first place from `low` on that has `time` or later. Quick when it is near. */
export function seek(starts: Float64Array, low: number, time: number): number {
  let from = low;
  let until = low;
  for (let step = 1; until < starts.length && starts[until] < time; step *= 4) {
    from = until + 1;
    until += step;
  }
  until = Math.min(until, starts.length);
  while (from < until) {
    const middle = (from + until) >>> 1;
    if (starts[middle] < time) from = middle + 1;
    else until = middle;
  }
  return from;
}
