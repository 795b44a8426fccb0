import type { Trace } from "../data/trace";
import { level } from "../words";
import { gather, seek, startsOf } from "./seek";
import { COLUMN, type Stroke } from "./surface";

const BLOCK = 32;

/** The least and the greatest finite value of each of some parts of a counter. */
class Extremes {
  readonly low: Float64Array;
  readonly high: Float64Array;

  constructor(parts: number) {
    this.low = new Float64Array(parts).fill(Infinity);
    this.high = new Float64Array(parts).fill(-Infinity);
  }

  widen(part: number, low: number, high: number): void {
    if (low < this.low[part] && low > -Infinity) this.low[part] = low;
    if (high > this.high[part] && high < Infinity) this.high[part] = high;
  }
}

const SERIES = new WeakMap<Uint32Array, { values: Float64Array; blocks: Extremes }>();

function seriesOf(trace: Trace, items: Uint32Array) {
  const known = SERIES.get(items);
  if (known) return known;
  const values = gather(trace.columns.value, items);
  const blocks = new Extremes(Math.ceil(values.length / BLOCK));
  for (let at = 0; at < values.length; at++) {
    blocks.widen(Math.floor(at / BLOCK), values[at], values[at]);
  }
  SERIES.set(items, { values, blocks });
  return { values, blocks };
}

/** Each column has the value that it began with, and those recorded in it. */
function columnsOf({ surface, lane, items }: Stroke): Extremes {
  const { trace } = surface;
  const starts = startsOf(trace, items);
  const { values, blocks } = seriesOf(trace, items);
  const width = Math.max(0, Math.ceil(surface.x(lane.track.until)) + 1);
  const columns = new Extremes(Math.ceil(Math.min(width, surface.width) / COLUMN));
  let first = seek(starts, 0, surface.view.from);
  for (let column = 0; column < columns.low.length; column++) {
    const end = seek(starts, first, surface.time((column + 1) * COLUMN));
    for (let at = Math.max(0, first - 1); at < end; ) {
      if (at % BLOCK === 0 && at + BLOCK <= end) {
        columns.widen(column, blocks.low[at / BLOCK], blocks.high[at / BLOCK]);
        at += BLOCK;
      } else {
        columns.widen(column, values[at], values[at]);
        at++;
      }
    }
    first = end;
  }
  return columns;
}

/** Scaled to what is in view. */
export function paintCounter(stroke: Stroke): void {
  const { surface, lane, top, alpha } = stroke;
  const { low, high } = columnsOf(stroke);
  const peak = Math.max(...high);
  if (peak === -Infinity) return;
  const floor = Math.min(0, ...low);
  const extent = Math.max(0, peak) - floor || 1;
  const y = (value: number) => Math.round(top + (lane.height - 1) * (1 - (value - floor) / extent));

  const steps = [];
  for (let from = 0, until = 1; from < low.length; from = until++) {
    const [upper, lower] = [y(high[from]), y(low[from])];
    while (until < low.length && y(low[until]) === lower && y(high[until]) === upper) until++;
    if (low[from] <= high[from])
      steps.push({ from: from * COLUMN, width: (until - from) * COLUMN, upper, lower });
  }
  const { accent, ground, faint } = surface.palette;
  for (const { from, width, lower } of steps) {
    surface.fill(accent, from, lower, width, y(0) - lower, alpha * 0.18);
  }
  for (const { from, width, upper, lower } of steps) {
    surface.fill(accent, from, upper, width, lower - upper + 1, alpha * 0.6);
  }
  const label = floor < 0 ? `${level(floor)} to ${level(peak)}` : `max ${level(peak)}`;
  surface.fill(ground, 0, top - 1, surface.pen.measureText(label).width + 10, 14, 0.85);
  surface.write(faint, label, 5, top + 6);
}
