// Finds what is under the pointer. Of many items in one pixel, it is the one that is drawn there.
import type { Lane } from "../data/layout";
import type { Trace } from "../data/trace";
import type { Session } from "../session";
import { markedAmong, urgentAmong } from "./lanes";
import { seek, startsOf } from "./seek";
import { COLUMN } from "./surface";
import { matchesIn } from "./tracks";

const REACH = 4; // of the pointer, in pixels

function nearestIn(trace: Trace, items: Uint32Array, time: number, reach: number) {
  const { start, end } = trace.columns;
  const after = seek(startsOf(trace, items), 0, time);
  const behind = after > 0 ? time - end[items[after - 1]] : Infinity;
  const ahead = after < items.length ? start[items[after]] - time : Infinity;
  if (Math.min(behind, ahead) > reach) return undefined;
  return items[behind <= ahead ? after - 1 : after];
}

/** The value in force, unless one that is further from 0 was recorded within reach. */
function peakIn(trace: Trace, { items }: Lane, time: number, reach: number): number | undefined {
  const { value } = trace.columns;
  const starts = startsOf(trace, items);
  let peak: number | undefined = items[seek(starts, 0, time) - 1];
  for (let at = seek(starts, 0, time - reach); starts[at] <= time + reach; at++) {
    if (peak === undefined || Math.abs(value[items[at]]) > Math.abs(value[peak])) peak = items[at];
  }
  return peak;
}

/** The slowest of some spans that is within reach. */
export function slowestNear(trace: Trace, slowestFirst: number[], time: number, perPixel: number) {
  const { start, end } = trace.columns;
  const reach = (REACH + COLUMN) * perPixel;
  return slowestFirst.find((item) => start[item] - reach <= time && time <= end[item] + reach);
}

/** `x` and `y` are from the corner of the tracks' canvas. */
export function itemAt(session: Session, x: number, y: number): number | undefined {
  const { trace } = session;
  const view = session.view.value;
  const perPixel = (view.until - view.from) / session.size.value.width;
  const [time, reach] = [view.from + x * perPixel, REACH * perPixel];
  const depth = y + session.scroll.value;
  const row = session.visibleRows.value.findLast(({ top }) => top <= depth);
  const matches = session.matches.value;
  for (const lane of row?.track.lanes.toReversed() ?? []) {
    const inside = depth - (row?.top ?? 0) - lane.top;
    if (inside < 0 || inside >= lane.height) continue;
    if (lane.style === "counter") return peakIn(trace, lane, time, reach);
    const prominent =
      lane.style === "points"
        ? nearestIn(trace, urgentAmong(trace, lane.items), time, reach)
        : slowestNear(trace, markedAmong(trace, lane, view, perPixel), time, perPixel);
    const item =
      (matches && nearestIn(trace, matchesIn(session, matches, lane), time, reach)) ??
      prominent ??
      nearestIn(trace, lane.items, time, reach);
    if (item !== undefined) return item;
  }
  return undefined;
}
