// Draws the tracks.
import type { Range } from "../data/format";
import type { Lane } from "../data/layout";
import type { Session } from "../session";
import { PAINTERS } from "./lanes";
import { paintDeaths, paintSelection } from "./overlays";
import { ticksOf } from "./ruler";
import type { Surface } from "./surface";

const DIMMED = 0.22;

const MATCHES_BY_LANE = new WeakMap<Uint32Array, Map<number, Uint32Array>>();

export function matchesIn(session: Session, matches: Uint32Array, lane: Lane): Uint32Array {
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
  paintDeaths(surface, session);
  paintSelection(surface, session);
}
