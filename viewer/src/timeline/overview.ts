// The strip that shows the whole trace, and where the view is in it.
import type { Range } from "../data/format";
import type { Session } from "../session";
import type { Surface } from "./surface";

const BINS = 400;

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
  const peak = Math.max(1, ...overview.counts);
  surface.dip(palette.condition);
  pen.beginPath();
  pen.moveTo(0, height);
  overview.counts.forEach((count, bin) => {
    pen.lineTo(((bin + 0.5) * width) / BINS, height - ((height - 9) * count) / peak);
  });
  pen.lineTo(width, height);
  pen.fill();

  const band = (colour: string, { from, until }: Range, top: number, size: number, alpha = 1) => {
    const left = surface.x(from);
    surface.fill(colour, left, top, Math.max(2, surface.x(until) - left), size, alpha);
  };
  for (const window of trace.facts.windows ?? []) band(palette.accent, window, height - 3, 3);
  for (const loss of overview.losses) band(palette.bad, loss, height - 3, 3);
  for (const item of outliersOf(session)) {
    band(palette.warn, { from: trace.columns.start[item], until: trace.columns.end[item] }, 2, 4);
  }
  const view = session.view.value;
  if (view.until - view.from >= (session.bounds.until - session.bounds.from) * 0.999) return;
  band(palette.accent, view, 0, height, 0.2);
  for (const time of [view.from, view.until]) {
    surface.fill(palette.accent, Math.round(surface.x(time)), 0, 1, height);
  }
}

/** Explained spans that took far longer than is typical, the greatest excess first. */
export function outliersOf({ trace }: Session): number[] {
  const excess = (item: number) =>
    trace.durationOf(item) - (trace.explanations.get(item)?.typical?.duration_ns ?? 0);
  const unusual = [...trace.explanations]
    .filter(([, { unusual, span, typical }]) => unusual || (span.open && !typical))
    .map(([item]) => item)
    .sort((a, b) => excess(b) - excess(a));
  const worst = unusual.find((item) => !trace.isOpen(item));
  return unusual.filter((item) => worst === undefined || excess(item) >= excess(worst) / 10);
}
