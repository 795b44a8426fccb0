// Draws one lane. The work grows with its width in pixels, and hardly with its count of items.
import { NO_BEGIN, NO_END, type Range } from "../data/format";
import type { Lane } from "../data/layout";
import { slowAmong } from "../data/outliers";
import { type Trace, titleOfType } from "../data/trace";
import { paintCounter } from "./counter";
import { seek, startsOf } from "./seek";
import { COLUMN, columnAt, type Stroke, type Surface } from "./surface";

const NARROWEST_LABEL = 24;
// Crowds of tiny spans are paler, so that a long one stands out among them.
const CROWD_ALPHA = 0.55;
// In pixels.
const MARK_WIDTH = 3;
const LEAST_MARKED_WIDTH = 0.001;

/** Joins neighbouring pixel columns of one colour into one rectangle. */
class Columns {
  private colour = "";
  private from = 0;
  private until = 0;

  constructor(
    private readonly surface: Surface,
    private readonly top: number,
    private readonly height: number,
    private readonly alpha: number,
  ) {}

  add(colour: string, from: number, until: number): void {
    if (colour !== this.colour || from > this.until) {
      this.flush();
      this.colour = colour;
      this.from = from;
    }
    this.until = until;
  }

  flush(): void {
    if (!this.colour) return;
    const { surface, from, until } = this;
    surface.fill(this.colour, from, this.top, until - from, this.height, this.alpha);
    this.colour = "";
  }
}

function labelBar(
  { surface, lane, top, alpha }: Stroke,
  item: number,
  left: number,
  right: number,
): void {
  const { trace, palette } = surface;
  const type = trace.typeOf(item);
  const flags = trace.columns.flags[item];
  const x = Math.max(left, 0) + 4;
  const room = Math.min(right, surface.width) - x - 3;
  let text = type.kind === "lost" ? trace.describe(item) : titleOfType(type);
  if (type.kind !== "lost" && room > text.length * 6 + 50) {
    const open = flags & NO_END ? " (no end)" : flags & NO_BEGIN ? " (no begin)" : "";
    text += `  ${trace.lengthText(item)}${open}`;
    if (room > text.length * 6 + 60) text += `  ${trace.describe(item)}`;
  }
  surface.write(
    type.variant === "condition" ? palette.faint : palette.ink,
    text,
    x,
    top + lane.height / 2,
    room,
    Math.min(1, alpha * 2),
  );
}

function paintWideBar(stroke: Stroke, item: number, left: number, right: number): void {
  const { surface, lane, top, alpha } = stroke;
  const { type, flags } = surface.trace.columns;
  const colour = surface.palette.byType[type[item]];
  const height = lane.height - 1;
  const width = right - left - (lane.style === "states" ? 0 : 0.5);
  const isVague = lane.style === "losses" || (flags[item] & (NO_BEGIN | NO_END)) !== 0;
  surface.fill(colour, left, top, width, height, isVague ? alpha * 0.4 : alpha);
  if (isVague) surface.fill(colour, left, top + height - 2, width, 2, alpha);
  if (lane.style === "states" || width < NARROWEST_LABEL) return;
  labelBar(stroke, item, left, right);
}

/** The slow spans in view that would be lost among the others, the slowest first. */
export function markedAmong(trace: Trace, lane: Lane, view: Range, perPixel: number): number[] {
  if (lane.style !== "bars") return [];
  const { start, end } = trace.columns;
  const marked: number[] = [];
  for (const item of slowAmong(trace, lane.items)) {
    const width = (end[item] - start[item]) / perPixel;
    const isInView = end[item] >= view.from && start[item] <= view.until;
    // Beside one that is far slower, a mark would only distract.
    const isMinor = marked.length > 0 && trace.durationOf(item) < trace.durationOf(marked[0]) / 4;
    if (isMinor || width < LEAST_MARKED_WIDTH) break;
    if (isInView && width < MARK_WIDTH) marked.push(item);
  }
  return marked;
}

function paintBars(stroke: Stroke): void {
  const { surface, lane, items, top, alpha } = stroke;
  const { end, type } = surface.trace.columns;
  const starts = startsOf(surface.trace, items);
  const { view, palette } = surface;
  const crowdAlpha = stroke.isEmphatic || lane.style !== "bars" ? alpha : alpha * CROWD_ALPHA;
  const crowd = new Columns(surface, top, lane.height - 1, crowdAlpha);

  let at = Math.max(0, seek(starts, 0, view.from) - 1);
  while (at < items.length && starts[at] <= view.until) {
    const item = items[at];
    const left = surface.x(starts[at]);
    const right = surface.x(end[item]);
    if (right - left >= COLUMN) {
      crowd.flush();
      paintWideBar(stroke, item, left, right);
      // Only in a lane that overflows do others start inside it.
      at = Math.max(at + 1, seek(starts, at, surface.time(Math.max(left, 0) + COLUMN)) - 1);
      continue;
    }
    const column = columnAt(left);
    const last = Math.max(at, seek(starts, at, surface.time(column + COLUMN)) - 1);
    const colour = stroke.isEmphatic ? palette.accent : palette.byType[type[item]];
    crowd.add(colour, column, column + COLUMN);
    // The last that starts in this column may reach far beyond it.
    const reaches = last > at && surface.x(end[items[last]]) > column + COLUMN;
    at = reaches ? last : last + 1;
  }
  crowd.flush();
  if (stroke.isEmphatic) return;
  for (const item of markedAmong(surface.trace, lane, view, 1 / surface.pixelsPerNanosecond)) {
    const left = surface.x(surface.trace.columns.start[item]);
    surface.fill(palette.warn, left - 1, top, MARK_WIDTH, lane.height - 1, alpha);
  }
}

const URGENT_ITEMS = new WeakMap<Uint32Array, Uint32Array>();

/** Those that must not be hidden by a plain event in the same pixel. */
export function urgentAmong(trace: Trace, items: Uint32Array): Uint32Array {
  let urgent = URGENT_ITEMS.get(items);
  if (!urgent) {
    const isUrgent = trace.facts.types.map(
      ({ kind, level }) => kind === "mark" || level === "error" || level === "warn",
    );
    urgent = items.filter((item) => isUrgent[trace.columns.type[item]]);
    URGENT_ITEMS.set(items, urgent);
  }
  return urgent;
}

/** A point with `room` pixels to itself on both sides is a triangle, and any other a tick. */
function paintPointsAmong(
  stroke: Stroke,
  items: Uint32Array,
  crowdAlpha: number,
  room: number,
): void {
  const { surface, lane, top, alpha } = stroke;
  const { type } = surface.trace.columns;
  const starts = startsOf(surface.trace, items);
  const { pen, palette } = surface;
  const crowd = new Columns(surface, top + 2, lane.height - 3, alpha * crowdAlpha);
  const first = seek(starts, 0, surface.time(-5));
  const end = seek(starts, first, surface.time(surface.width + 5));
  const mayBeSparse = lane.style === "points" && (room > 0 || end - first < surface.width / 8);
  const gapBefore = (at: number) =>
    at > 0 && at < items.length
      ? (starts[at] - starts[at - 1]) * surface.pixelsPerNanosecond
      : room;
  for (let at = first; at < end; ) {
    const item = items[at];
    const x = surface.x(starts[at]);
    const colour = stroke.isEmphatic ? palette.accent : palette.byType[type[item]];
    if (mayBeSparse && gapBefore(at) >= room && gapBefore(at + 1) >= room) {
      surface.dip(colour, alpha);
      pen.beginPath();
      pen.moveTo(x, top + 1);
      pen.lineTo(x + 4, top + lane.height - 2);
      pen.lineTo(x - 4, top + lane.height - 2);
      pen.fill();
    } else {
      crowd.add(colour, columnAt(x), columnAt(x) + COLUMN);
    }
    at = seek(starts, at + 1, surface.time(columnAt(x) + COLUMN));
  }
  crowd.flush();
}

function paintPoints(stroke: Stroke): void {
  paintPointsAmong(stroke, stroke.items, stroke.isEmphatic ? 1 : 0.45, stroke.isEmphatic ? 0 : 8);
  paintPointsAmong(stroke, urgentAmong(stroke.surface.trace, stroke.items), 1, 0);
}

/** Each is as high as its count of records, beside the highest in view. */
function paintSummaries({ surface, lane, items, top }: Stroke): void {
  const { start, end, value } = surface.trace.columns;
  const starts = startsOf(surface.trace, items);
  const first = Math.max(0, seek(starts, 0, surface.view.from) - 1);
  const shown = items.subarray(first, seek(starts, first, surface.view.until));
  const most = shown.reduce((peak, item) => Math.max(peak, value[item]), 1);
  for (const item of shown) {
    const left = Math.floor(surface.x(start[item]));
    const height = Math.max(1, (lane.height * value[item]) / most);
    const width = Math.max(1, Math.ceil(surface.x(end[item])) - left);
    surface.fill(surface.palette.accent, left, top + lane.height - height, width, height, 0.16);
  }
}

export const PAINTERS: Record<Lane["style"], (stroke: Stroke) => void> = {
  bars: paintBars,
  states: paintBars,
  losses: paintBars,
  points: paintPoints,
  samples: paintPoints,
  counter: paintCounter,
  summary: paintSummaries,
};
