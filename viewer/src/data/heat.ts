// Counts the spans of one name by when they began and by how long they took.
import type { Range } from "./format";
import { isSpan, type Trace } from "./trace";

export const HEAT_COLUMNS = 100;
const MOST_ROWS = 24;

export interface Heat {
  rows: number;
  /** The shortest duration of a row, from 0 at the bottom up to `rows`. They grow by one factor. */
  floorOf: (row: number) => number;
  /** By row, then by column. */
  counts: Uint32Array;
  slowest: Int32Array;
}

export function heatOf(trace: Trace, name: string, { from, until }: Range): Heat | undefined {
  const { start, type } = trace.columns;
  const isNamed = trace.facts.types.map((each) => each.name === name && isSpan(each.kind));
  const items = [];
  let [least, most] = [Infinity, 0];
  for (let item = 0; item < trace.count; item++) {
    if (!isNamed[type[item]] || trace.isOpen(item)) continue;
    items.push(item);
    least = Math.min(least, Math.max(trace.durationOf(item), 1));
    most = Math.max(most, trace.durationOf(item), 1);
  }
  if (items.length === 0) return undefined;
  const lowest = Math.floor(Math.log2(least));
  const octaves = Math.floor(Math.log2(most)) + 1 - lowest;
  const perOctave = 2 ** Math.min(2, Math.floor(Math.log2(MOST_ROWS / octaves)));
  const rows = Math.ceil(octaves * perOctave);
  const counts = new Uint32Array(rows * HEAT_COLUMNS);
  const slowest = new Int32Array(counts.length);
  for (const item of items) {
    const duration = trace.durationOf(item);
    const row = Math.floor((Math.log2(Math.max(duration, 1)) - lowest) * perOctave);
    const column = Math.floor(((start[item] - from) / (until - from)) * HEAT_COLUMNS);
    const cell = row * HEAT_COLUMNS + Math.max(0, Math.min(column, HEAT_COLUMNS - 1));
    if (counts[cell]++ === 0 || duration > trace.durationOf(slowest[cell])) slowest[cell] = item;
  }
  return { rows, floorOf: (row) => 2 ** (lowest + row / perOctave), counts, slowest };
}
