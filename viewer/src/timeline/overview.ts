// The strip that shows the whole trace, and where the view is in it.
import type { Range } from "../data/format";
import { outliersOf } from "../data/outliers";
import type { Session } from "../session";
import { deathsOf } from "./overlays";
import type { Surface } from "./surface";

const BINS = 400;
/** Of the row of slow spans at the top, in pixels. */
export const MARKS_HEIGHT = 10;

export interface Overview {
  /** How many items start in each part of the trace. */
  counts: Float64Array;
  losses: Range[];
}

export function overviewOf({ trace, bounds }: Session): Overview {
  const { start, end, type, value } = trace.columns;
  const kinds = trace.facts.types.map(({ kind }) => kind);
  const scale = BINS / (bounds.until - bounds.from);
  const binOf = (time: number) => Math.max(0, Math.floor((time - bounds.from) * scale));
  const counts = new Float64Array(BINS);
  const losses: Range[] = [];
  for (let item = 0; item < trace.count; item++) {
    const kind = kinds[type[item]];
    if (kind === "summary") {
      const [first, last] = [binOf(start[item]), binOf(end[item])];
      for (let bin = first; bin <= last; bin++) counts[bin] += value[item] / (last - first + 1);
    } else if (kind === "lost") {
      const previous = losses.at(-1);
      if (previous && binOf(start[item]) <= binOf(previous.until)) {
        previous.until = Math.max(previous.until, end[item]);
      } else {
        losses.push({ from: start[item], until: end[item] });
      }
    } else if (kind !== "counter" && kind !== "sample" && kind !== "alloc") {
      // Summaries don't count those, so they would make steps at the edges of windows.
      counts[binOf(start[item])]++;
    }
  }
  return { counts, losses };
}

export function paintOverview(surface: Surface, session: Session, overview: Overview): void {
  const { pen, palette, width, height, trace } = surface;
  const { cpus_busy, cpus_exact, recorded_ns } = trace.facts;
  // One long computation writes no record, so CPU time is the better measure where it is known.
  const hasCpus = cpus_busy.length > 0;
  const levels = hasCpus ? cpus_busy : overview.counts;
  const [left, right] = hasCpus ? [surface.x(0), surface.x(recorded_ns)] : [0, width];
  const peak = Math.max(...levels) || 1;
  surface.dip(hasCpus ? palette.running : palette.condition, hasCpus ? 0.45 : 1);
  pen.beginPath();
  pen.moveTo(left, height);
  levels.forEach((level: number, bin: number) => {
    const x = left + ((bin + 0.5) * (right - left)) / levels.length;
    pen.lineTo(x, height - ((height - 9) * level) / peak);
  });
  pen.lineTo(right, height);
  pen.fill();
  const label = cpus_exact ? `up to ${peak.toPrecision(2)} CPUs` : "CPU use, estimated";
  if (hasCpus) surface.write(palette.faint, label, left + 4, 15);

  const band = (colour: string, { from, until }: Range, top: number, size: number, alpha = 1) => {
    const x = surface.x(from);
    surface.fill(colour, x, top, Math.max(3, surface.x(until) - x), size, alpha);
  };
  for (const window of trace.facts.windows ?? []) band(palette.accent, window, height - 3, 3);
  for (const loss of overview.losses) band(palette.bad, loss, height - 3, 3);
  for (const item of outliersOf(trace)) {
    band(
      palette.warn,
      { from: trace.columns.start[item], until: trace.columns.end[item] },
      1,
      MARKS_HEIGHT - 2,
    );
  }
  for (const { time } of deathsOf(session))
    surface.fill(palette.bad, surface.x(time) - 1, 0, 2, height);
  const view = session.view.value;
  if (view.until - view.from >= (session.bounds.until - session.bounds.from) * 0.999) return;
  band(palette.accent, view, 0, height, 0.2);
  for (const time of [view.from, view.until]) {
    surface.fill(palette.accent, Math.round(surface.x(time)), 0, 1, height);
  }
}
