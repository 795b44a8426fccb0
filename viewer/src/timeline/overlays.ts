// What is drawn over the tracks: deaths, the selection, who it waited for, and its critical path.
import type { Process, Range, Writer } from "../data/format";
import type { Track } from "../data/layout";
import type { Session } from "../session";
import { endedBadly, endingText } from "../words";
import type { Surface } from "./surface";

/** The top of a track on the canvas, which may be out of sight. Nothing if it is folded away. */
function topOf(session: Session, track: Track | undefined): number | undefined {
  const row = session.rows.value.rows.find((each) => each.track === track);
  return row && row.top - session.scroll.value;
}

/** Nobody saw when a killed process ended, so its line is where it was last seen. */
export function deathsOf({ trace }: Session): { process: Process; time: number }[] {
  const { processes, duration_ns } = trace.facts;
  return processes.filter(endedBadly).map((process) => ({
    process,
    time: Math.min(process.death?.time ?? process.last_seen ?? duration_ns, duration_ns),
  }));
}

export function paintDeaths(surface: Surface, session: Session): void {
  const { palette, pen } = surface;
  for (const { process, time } of deathsOf(session)) {
    const group = session.trace.groupOf(process);
    const x = Math.round(surface.x(time));
    for (const { track, top } of session.visibleRows.value) {
      if (track.group !== group) continue;
      const y = top - session.scroll.value;
      surface.fill(palette.bad, x, y, 2, track.height);
      if (track.role !== "process" || x < 0 || x > surface.width) continue;
      const label = endingText(process) + (process.death ? "" : "; last seen here");
      const width = pen.measureText(label).width;
      surface.write(
        palette.bad,
        label,
        x < width + 12 ? x + 8 : x - width - 6,
        y + track.height / 2,
      );
    }
  }
}

function outline(surface: Surface, range: Range, top: number, height: number, least: number): void {
  const left = surface.x(range.from);
  const width = surface.x(range.until) - left;
  const extra = Math.max(0, least - width);
  surface.pen.strokeRect(left - extra / 2, top, width + extra, height);
}

/** The threads that the selected span waited for. A wait outside any explanation names its own. */
function holdsOf(session: Session): { holder: Partial<Writer>; range: Range }[] {
  const { trace } = session;
  const holders = trace.explanations.get(session.explained.value ?? -1)?.holders ?? [];
  const holds = holders.map((holder) => {
    const from = trace.fromEpoch(holder.time_ns);
    return { holder: holder as Partial<Writer>, range: { from, until: from + holder.duration_ns } };
  });
  const item = session.selected.value;
  if (item === undefined || trace.typeOf(item).kind !== "wait") return holds;
  const range = { from: trace.columns.start[item], until: trace.columns.end[item] };
  const tid = Number(trace.field(item, "holder_tid") || trace.field(item, "waker_tid"));
  const isMarked = holds.some(
    (each) =>
      each.holder.tid === tid && each.range.from < range.until && range.from < each.range.until,
  );
  if (!tid || isMarked) return holds;
  return [...holds, { holder: { ...trace.facts.threads[trace.columns.thread[item]], tid }, range }];
}

function paintHolders(surface: Surface, session: Session): void {
  const { pen, palette } = surface;
  pen.strokeStyle = palette.bad;
  pen.lineWidth = 2;
  pen.setLineDash([4, 3]);
  for (const { holder, range } of holdsOf(session)) {
    const track = session.trackOf(holder);
    const top = topOf(session, track);
    if (track && top !== undefined) outline(surface, range, top + 1, track.height - 3, 4);
  }
}

/** A line along the bottom of whichever track the span depended on. */
function paintPath(surface: Surface, session: Session, item: number): void {
  const { pen, palette, trace } = surface;
  const own = session.layout.lanes[session.layout.laneOf[item]].track;
  const stroke = (from: number[], to: number[], isDashed: boolean) => {
    pen.setLineDash(isDashed ? [3, 3] : []);
    pen.beginPath();
    pen.moveTo(from[0], from[1]);
    pen.lineTo(to[0], to[1]);
    pen.stroke();
  };
  pen.strokeStyle = palette.path;
  let last: { end: number[]; isInferred: boolean } | undefined;
  for (const step of trace.explanations.get(item)?.path ?? []) {
    const thread = session.trackOf(step);
    const top = topOf(session, thread ?? own);
    if (top === undefined) continue;
    const y = top + (thread ?? own).height - 3;
    const from = trace.fromEpoch(step.time_ns);
    const [start, end] = [from, from + step.duration_ns].map((time) => [surface.x(time), y]);
    pen.lineWidth = 1.5;
    if (last) stroke(last.end, start, step.inferred || last.isInferred);
    pen.lineWidth = 4;
    stroke(start, end, !thread);
    last = { end, isInferred: step.inferred };
  }
}

export function paintSelection(surface: Surface, session: Session): void {
  const { pen, palette, trace } = surface;
  const [item, explained] = [session.selected.value, session.explained.value];
  surface.dip(palette.ink);
  paintHolders(surface, session);
  if (explained !== undefined) paintPath(surface, session, explained);
  pen.setLineDash([]);
  if (item === undefined) return;
  const lane = session.layout.lanes[session.layout.laneOf[item]];
  const top = topOf(session, lane.track);
  if (top === undefined) return;
  const range = { from: trace.columns.start[item], until: trace.columns.end[item] };
  pen.lineWidth = 1.5;
  pen.strokeStyle = palette.ink;
  outline(surface, range, top + lane.top, lane.height - 1, lane.style === "points" ? 11 : 4);
}
