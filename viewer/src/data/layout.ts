// Sorts the items into tracks, and each track's into lanes.
import { threadName } from "../words";
import { type Kind, NO_END, type Process } from "./format";
import { type Trace, titleOfType } from "./trace";

/** In order from the top of a track. A summary lies behind all the others. */
const STYLES = ["summary", "states", "bars", "points", "samples", "losses", "counter"] as const;
export type Style = (typeof STYLES)[number];

const HEIGHTS: Record<Style, number> = {
  summary: 0,
  states: 6,
  bars: 18,
  points: 11,
  samples: 7,
  losses: 16,
  counter: 32,
};
const STYLE_OF: Record<Kind, Style> = {
  span: "bars",
  async: "bars",
  wait: "bars",
  event: "points",
  log: "points",
  mark: "points",
  alloc: "points",
  counter: "counter",
  lost: "losses",
  sample: "samples",
  sched: "states",
  summary: "summary",
};
const PADDING = 3;
const LEAST_HEIGHT = 24;
// Further spans share the last lane.
const DEEPEST = 64;
const MOST_SIDE_BY_SIDE = 16;

export interface Lane {
  number: number;
  track: Track;
  style: Style;
  depth: number;
  /** In order of start. */
  items: Uint32Array;
  /** From the top of its track. */
  top: number;
  height: number;
}

/** In order within a process. */
const ROLES = ["process", "counter", "async", "thread"] as const;

export interface Track {
  role: (typeof ROLES)[number];
  group: number;
  name: string;
  note: string;
  /** Of a thread's track; otherwise -1. */
  thread: number;
  lanes: Lane[];
  height: number;
  /** The start and the end of its process's records. */
  from: number;
  until: number;
  /** Of a process's own track. */
  process?: Process;
}

export function emptyTrack(role: Track["role"], group: number, name: string): Track {
  const height = LEAST_HEIGHT;
  return { role, group, name, note: "", thread: -1, lanes: [], height, from: 0, until: 0 };
}

export interface Layout {
  tracks: Track[];
  lanes: Lane[];
  laneOf: Uint32Array;
  /** The thread's span that an item lies in, or -1. */
  parentOf: Int32Array;
}

interface Draft {
  track: Track;
  byStyle: (Lane | undefined)[];
  byDepth: Lane[];
  /** A thread's open spans; or of cross-thread spans, the latest in each lane. */
  open: number[];
}

class Builder {
  readonly tracks: Track[] = [];
  readonly lanes: Lane[] = [];
  private readonly threads: (Draft | undefined)[];
  /** By type, then by process. */
  private readonly series: (Draft | undefined)[][];
  private readonly named = new Map<string, Draft>();

  constructor(private readonly trace: Trace) {
    const { threads, types } = trace.facts;
    this.threads = threads.map(() => undefined);
    this.series = types.map(() => []);
    const leaders = new Map(threads.map((thread) => [thread.group, thread]));
    for (const thread of threads) if (thread.process) leaders.set(thread.group, thread);
    for (const [group, { process, pid, source }] of leaders) {
      this.add("process", group, process ?? "process", `${pid}${source ? ` in ${source}` : ""}`);
    }
  }

  private add(role: Track["role"], group: number, name: string, note = "", thread = -1): Draft {
    const track = { ...emptyTrack(role, group, name), note, thread };
    this.tracks.push(track);
    return { track, byStyle: STYLES.map(() => undefined), byDepth: [], open: [] };
  }

  private addLane({ track }: Draft, style: Style, depth: number): Lane {
    const items = new Uint32Array();
    const number = this.lanes.length;
    const lane = { number, track, style, depth, items, top: 0, height: HEIGHTS[style] };
    this.lanes.push(lane);
    track.lanes.push(lane);
    return lane;
  }

  ofThread(number: number): Draft {
    const thread = this.trace.facts.threads[number];
    this.threads[number] ??= this.add(
      "thread",
      thread.group,
      threadName(thread),
      thread.tid ? String(thread.tid) : "",
      number,
    );
    return this.threads[number];
  }

  /** Sites of one name share a track. */
  ofSeries(role: "counter" | "async", type: number, thread: number): Draft {
    const { group } = this.trace.facts.threads[thread];
    let draft = this.series[type][group];
    if (!draft) {
      const name = titleOfType(this.trace.facts.types[type]);
      const key = `${role} ${group} ${name}`;
      draft = this.named.get(key) ?? this.add(role, group, name);
      this.named.set(key, draft);
      this.series[type][group] = draft;
    }
    return draft;
  }

  lane(draft: Draft, style: number): Lane {
    draft.byStyle[style] ??= this.addLane(draft, STYLES[style], 0);
    return draft.byStyle[style];
  }

  barLane(draft: Draft, depth: number): Lane {
    draft.byDepth[depth] ??= this.addLane(draft, "bars", depth);
    return draft.byDepth[depth];
  }
}

function stackLanes(track: Track): void {
  track.lanes.sort(
    (a, b) => STYLES.indexOf(a.style) - STYLES.indexOf(b.style) || a.depth - b.depth,
  );
  let top = PADDING;
  for (const lane of track.lanes) {
    lane.top = top;
    top += lane.height;
  }
  track.height = Math.max(LEAST_HEIGHT, top + PADDING);
  const [first] = track.lanes;
  if (first?.style === "summary") first.height = track.height - 2 * PADDING;
}

function fillLanes(lanes: Lane[], laneOf: Uint32Array): void {
  const sizes = new Uint32Array(lanes.length);
  for (let item = 0; item < laneOf.length; item++) sizes[laneOf[item]]++;
  const all = new Uint32Array(laneOf.length);
  const next = new Uint32Array(lanes.length);
  let from = 0;
  for (const lane of lanes) {
    next[lane.number] = from;
    lane.items = all.subarray(from, from + sizes[lane.number]);
    from += sizes[lane.number];
  }
  for (let item = 0; item < laneOf.length; item++) all[next[laneOf[item]]++] = item;
}

/** Also cuts a span without an end where the one around it ends, as after a longjmp. */
export function layOut(trace: Trace): Layout {
  const { start, end, type, thread, flags } = trace.columns;
  const { types, threads } = trace.facts;
  const builder = new Builder(trace);
  const laneOf = new Uint32Array(trace.count);
  const parentOf = new Int32Array(trace.count).fill(-1);
  const lastTimes = new Float64Array(threads.length); // by process
  const kinds = types.map(({ kind }) => kind);
  const styles = kinds.map((kind) => STYLES.indexOf(STYLE_OF[kind]));

  const placeAcrossThreads = (item: number): Lane => {
    const draft = builder.ofSeries("async", type[item], thread[item]);
    const { open } = draft;
    let depth = 0;
    while (depth < open.length && end[open[depth]] > start[item]) depth++;
    depth = Math.min(depth, MOST_SIDE_BY_SIDE - 1);
    open[depth] = item;
    return builder.barLane(draft, depth);
  };

  const placeInThread = (item: number, kind: Kind): Lane => {
    const draft = builder.ofThread(thread[item]);
    const { open } = draft;
    while (open.length > 0 && end[open[open.length - 1]] <= start[item]) open.pop();
    const parent = open.length > 0 ? open[open.length - 1] : -1;
    parentOf[item] = parent;
    if (kind !== "span" && kind !== "wait") return builder.lane(draft, styles[type[item]]);
    if (parent >= 0 && flags[item] & NO_END) end[item] = Math.min(end[item], end[parent]);
    return builder.barLane(draft, Math.min(open.push(item), DEEPEST) - 1);
  };

  for (let item = 0; item < trace.count; item++) {
    const kind = kinds[type[item]];
    let lane: Lane;
    if (kind === "counter") {
      lane = builder.lane(builder.ofSeries(kind, type[item], thread[item]), styles[type[item]]);
    } else {
      lane = kind === "async" ? placeAcrossThreads(item) : placeInThread(item, kind);
    }
    laneOf[item] = lane.number;
    lastTimes[lane.track.group] = Math.max(lastTimes[lane.track.group], end[item]);
  }

  const { tracks, lanes } = builder;
  fillLanes(lanes, laneOf);
  const firstTimes = new Float64Array(threads.length).fill(Infinity);
  for (const { track, items, style } of lanes) {
    if (style === "losses") continue;
    firstTimes[track.group] = Math.min(firstTimes[track.group], start[items[0]]);
  }
  const processes = new Map(trace.facts.processes.map((each) => [trace.groupOf(each), each]));
  for (const track of tracks) {
    stackLanes(track);
    track.until = lastTimes[track.group];
    track.from = Math.min(firstTimes[track.group], track.until);
    if (track.role === "process") track.process = processes.get(track.group);
  }
  tracks.sort(
    (a, b) =>
      a.group - b.group ||
      ROLES.indexOf(a.role) - ROLES.indexOf(b.role) ||
      (a.role === "thread"
        ? threads[a.thread].tid - threads[b.thread].tid
        : a.name.localeCompare(b.name)),
  );
  return { tracks, lanes, laneOf, parentOf };
}
