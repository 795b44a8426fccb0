// Draws the tracks, and finds what is under the pointer.
import type { Range } from "../data/format";
import type { Lane } from "../data/layout";
import type { Session } from "../session";
import { PAINTERS } from "./lanes";
import { ticksOf } from "./ruler";
import { seek, startsOf } from "./seek";
import type { Surface } from "./surface";

const DIMMED = 0.22;
const REACH = 4; // of the pointer, in pixels

const MATCHES_BY_LANE = new WeakMap<Uint32Array, Map<number, Uint32Array>>();

function matchesIn(session: Session, matches: Uint32Array, lane: Lane): Uint32Array {
  const known = MATCHES_BY_LANE.get(matches) ?? new Map<number, Uint32Array>();
  MATCHES_BY_LANE.set(matches, known);
  const { laneOf } = session.layout;
  const items = known.get(lane.number) ?? matches.filter((item) => laneOf[item] === lane.number);
  known.set(lane.number, items);
  return items;
}

/** The stretches between the windows of a summarised trace. */
export function summarisedRanges(windows: Range[] | undefined, length: number): Range[] {
  if (!windows) return [];
  return [...windows, { from: length, until: length }]
    .map((window, at) => ({ from: windows[at - 1]?.until ?? 0, until: window.from }))
    .filter(({ from, until }) => from < until);
}

function paintBackground(surface: Surface): void {
  const { palette, height, trace } = surface;
  for (const { from, until } of summarisedRanges(trace.facts.windows, trace.facts.duration_ns)) {
    const left = surface.x(from);
    surface.fill(palette.faint, left, 0, surface.x(until) - left, height, 0.08);
  }
  for (const time of ticksOf(surface).times) {
    surface.fill(palette.line, Math.round(surface.x(time)), 0, 1, height, 0.5);
  }
}

function outline(surface: Surface, range: Range, top: number, height: number, least: number): void {
  const left = surface.x(range.from);
  const width = surface.x(range.until) - left;
  const extra = Math.max(0, least - width);
  surface.pen.strokeRect(left - extra / 2, top, width + extra, height);
}

function paintSelection(surface: Surface, session: Session, item: number): void {
  const { pen, palette, trace } = surface;
  const topOf = (track: Lane["track"] | undefined) => {
    const row = session.visibleRows.value.find((each) => each.track === track);
    return row && row.top - session.scroll.value;
  };
  surface.dip(palette.ink);
  pen.lineWidth = 1.5;
  pen.strokeStyle = palette.bad;
  pen.setLineDash([4, 3]);
  for (const holder of trace.explanations.get(item)?.holders ?? []) {
    const track = session.trackOf(holder);
    const top = topOf(track);
    if (!track || top === undefined) continue;
    const from = trace.fromEpoch(holder.time_ns);
    outline(surface, { from, until: from + holder.duration_ns }, top + 1, track.height - 3, 4);
  }
  pen.setLineDash([]);

  const lane = session.layout.lanes[session.layout.laneOf[item]];
  const top = topOf(lane.track);
  if (top === undefined) return;
  const range = { from: trace.columns.start[item], until: trace.columns.end[item] };
  pen.strokeStyle = palette.ink;
  outline(surface, range, top + lane.top, lane.height - 1, lane.style === "points" ? 11 : 4);
}

export function paintRange(surface: Surface, range: Range): void {
  const [left, right] = [surface.x(range.from), surface.x(range.until)];
  const { palette, height } = surface;
  surface.fill(palette.accent, left, 0, right - left, height, 0.12);
  for (const x of [left, right]) surface.fill(palette.accent, Math.round(x), 0, 1, height);
}

export function paintTracks(surface: Surface, session: Session): void {
  const { palette, width } = surface;
  const matches = session.matches.value;
  paintBackground(surface);
  for (const row of session.visibleRows.value) {
    const { track } = row;
    const rowTop = row.top - session.scroll.value;
    if (track.role === "process") surface.fill(palette.raised, 0, rowTop, width, track.height);
    surface.fill(palette.line, 0, rowTop + track.height - 1, width, 1);
    for (const lane of track.lanes) {
      const top = rowTop + lane.top;
      if (top > surface.height || top + lane.height < 0) continue;
      const stroke = { surface, lane, top, items: lane.items, alpha: 1, isEmphatic: false };
      PAINTERS[lane.style](matches ? { ...stroke, alpha: DIMMED } : stroke);
      if (!matches) continue;
      const style = lane.style === "counter" ? "samples" : lane.style;
      PAINTERS[style]({ ...stroke, items: matchesIn(session, matches, lane), isEmphatic: true });
    }
  }
  if (session.range.value) paintRange(surface, session.range.value);
  if (session.selected.value !== undefined)
    paintSelection(surface, session, session.selected.value);
}

function nearestIn(session: Session, items: Uint32Array, time: number, reach: number) {
  const { start, end } = session.trace.columns;
  const after = seek(startsOf(session.trace, items), 0, time);
  const behind = after > 0 ? time - end[items[after - 1]] : Infinity;
  const ahead = after < items.length ? start[items[after]] - time : Infinity;
  if (Math.min(behind, ahead) > reach) return undefined;
  return items[behind <= ahead ? after - 1 : after];
}

/** `x` and `y` are from the corner of the tracks' canvas. */
export function itemAt(session: Session, x: number, y: number): number | undefined {
  const { from, until } = session.view.value;
  const perPixel = (until - from) / session.size.value.width;
  const [time, reach] = [from + x * perPixel, REACH * perPixel];
  const depth = y + session.scroll.value;
  const row = session.visibleRows.value.findLast(({ top }) => top <= depth);
  const matches = session.matches.value;
  for (const lane of row?.track.lanes.toReversed() ?? []) {
    const inside = depth - (row?.top ?? 0) - lane.top;
    if (inside < 0 || inside >= lane.height) continue;
    if (lane.style === "counter") {
      return lane.items[seek(startsOf(session.trace, lane.items), 0, time) - 1];
    }
    const item =
      (matches && nearestIn(session, matchesIn(session, matches, lane), time, reach)) ??
      nearestIn(session, lane.items, time, reach);
    if (item !== undefined) return item;
  }
  return undefined;
}
