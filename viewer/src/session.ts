// What the user is looking at, and the ways to change that.
import { batch, computed, signal } from "@preact/signals";
import type { Range, Writer } from "./data/format";
import { emptyTrack, type Layout, layOut, type Track } from "./data/layout";
import { search } from "./data/search";
import { partition, type Trace } from "./data/trace";
import { Profile } from "./profile";

export const TABS = ["Findings", "Spans", "Heat map", "Flame graph", "Functions", "Log"] as const;

/** The group of the heading above a critical path's tracks. */
export const PATH_GROUP = -1;

const NARROWEST = 20;
const AROUND_AN_INSTANT = 1e6;

export interface Row {
  track: Track;
  top: number;
}

export class Session {
  readonly layout: Layout;
  /** The whole trace, with a margin. */
  readonly bounds: Range;

  readonly view;
  readonly scroll = signal(0);
  /** Of the tracks' part of the timeline, in pixels. */
  readonly size = signal({ width: 0, height: 0 });
  readonly selected = signal<number | undefined>(undefined);
  readonly range = signal<Range | undefined>(undefined);
  readonly query = signal("");
  readonly collapsed = signal<ReadonlySet<number>>(new Set());
  readonly tab = signal<(typeof TABS)[number]>("Findings");
  /** The span whose critical path has its tracks brought to the top. */
  readonly gathered = signal<number | undefined>(undefined);
  readonly profile: Profile;
  readonly isDark = signal(false);
  readonly showsHelp = signal(false);
  private readonly threadTracks = new Map<number, Track>();

  constructor(readonly trace: Trace) {
    this.layout = layOut(trace);
    for (const track of this.layout.tracks) {
      if (track.thread >= 0) this.threadTracks.set(track.thread, track);
    }
    const length = trace.facts.duration_ns;
    const margin = Math.max(length / 100, NARROWEST);
    this.bounds = { from: -margin, until: length + margin };
    // In a ring that has wrapped, quiet threads reach back much further than busy ones.
    const busyFrom = trace.columns.start[Math.floor(trace.count / 20)];
    const isLopsided = trace.facts.stats.lost_by_cause.overwritten > 0 && busyFrom > length * 0.75;
    const rest = Math.max(length - busyFrom, NARROWEST);
    this.view = signal(
      isLopsided ? { from: busyFrom - rest / 5, until: length + rest / 100 } : this.bounds,
    );
    this.profile = new Profile(this);
  }

  /** The tracks that aren't folded away. */
  readonly rows = computed(() => {
    const rows: Row[] = [];
    let top = 0;
    const first = this.gathered.value === undefined ? [] : this.tracksOnPath(this.gathered.value);
    const rest = this.layout.tracks.filter(
      (track) =>
        track.role === "process" ||
        !(this.collapsed.value.has(track.group) || first.includes(track)),
    );
    const heading = first.length > 0 ? [emptyTrack("process", PATH_GROUP, "Critical path")] : [];
    for (const track of [...heading, ...first, ...rest]) {
      rows.push({ track, top });
      top += track.height;
    }
    return { rows, height: top };
  });

  readonly visibleRows = computed(() => {
    const { rows } = this.rows.value;
    const [top, bottom] = [this.scroll.value, this.scroll.value + this.size.value.height];
    return rows.slice(
      partition(0, rows.length, (at) => rows[at].top + rows[at].track.height <= top),
      partition(0, rows.length, (at) => rows[at].top < bottom),
    );
  });

  readonly found = computed(() =>
    this.query.value.trim() ? search(this.trace, this.query.value) : undefined,
  );

  readonly matches = computed(() =>
    this.found.value?.problem ? undefined : this.found.value?.items,
  );

  /** The span whose path is drawn: the selected one, one around it, or the gathered one. */
  readonly explained = computed(() => {
    const { parentOf } = this.layout;
    const gathered = this.gathered.value;
    const selected = this.selected.value ?? -1;
    if (gathered !== undefined && !this.trace.explanations.has(selected)) return gathered;
    let item = selected;
    while (item >= 0 && !this.trace.explanations.has(item)) item = parentOf[item];
    return item < 0 ? undefined : item;
  });

  /** The selected item's place among the matches, or -1. */
  readonly matchPlace = computed(
    () => this.matches.value?.indexOf(this.selected.value ?? -1) ?? -1,
  );

  show({ from, until }: Range): void {
    const { bounds } = this;
    const width = Math.min(Math.max(until - from, NARROWEST), bounds.until - bounds.from);
    const left = Math.max(bounds.from, Math.min((from + until - width) / 2, bounds.until - width));
    this.view.value = { from: left, until: left + width };
  }

  /** `anchor` is the part of the width, from the left, that stays in place. */
  zoom(factor: number, anchor = 0.5): void {
    const { from, until } = this.view.value;
    const width = Math.max((until - from) * factor, NARROWEST);
    const left = from + (until - from - width) * anchor;
    this.show({ from: left, until: left + width });
  }

  /** By a part of the width. */
  pan(part: number): void {
    const { from, until } = this.view.value;
    this.show({ from: from + (until - from) * part, until: until + (until - from) * part });
  }

  scrollTo(top: number): void {
    const most = this.rows.value.height - this.size.value.height;
    this.scroll.value = Math.round(Math.max(0, Math.min(top, most)));
  }

  toggle(group: number): void {
    if (group === PATH_GROUP) {
      this.gather(undefined);
      return;
    }
    const collapsed = new Set(this.collapsed.value);
    if (!collapsed.delete(group)) collapsed.add(group);
    this.collapsed.value = collapsed;
    this.scrollTo(this.scroll.value);
  }

  frame({ from, until }: Range): void {
    const margin = (until - from) / 4;
    this.show({ from: from - margin, until: until + margin });
  }

  /** A range that has nothing to do with the item would leave the panels somewhere else. */
  select(item: number | undefined): void {
    const range = this.range.value;
    const { start, end } = this.trace.columns;
    this.selected.value = item;
    if (item === undefined || !range) return;
    if (end[item] < range.from || start[item] > range.until) this.range.value = undefined;
  }

  /** Selects an item, and brings it into view. */
  reveal(item: number): void {
    const { start, end } = this.trace.columns;
    const lane = this.layout.lanes[this.layout.laneOf[item]];
    batch(() => {
      this.select(item);
      if (end[item] > start[item]) this.frame({ from: Math.max(start[item], 0), until: end[item] });
      else this.showMoment(start[item]);
      const gathered = this.gathered.value;
      if (this.trace.explanations.has(item)) this.gather(item);
      else if (
        gathered !== undefined &&
        (end[item] < start[gathered] || start[item] > end[gathered])
      )
        this.gather(undefined);
      this.revealTrack(lane.track, lane.top + lane.height);
    });
  }

  private showMoment(time: number): void {
    const { from, until } = this.view.value;
    const half = Math.min(until - from, AROUND_AN_INSTANT) / 2;
    this.show({ from: time - half, until: time + half });
  }

  /** Reveals the innermost item that a thread began at a time, or else only that time. */
  goTo(writer: Writer, time: number | undefined): void {
    const { start, thread, type } = this.trace.columns;
    const { types } = this.trace.facts;
    const number = this.trace.findThread(writer);
    if (time !== undefined) {
      const after = partition(0, this.trace.count, (item) => start[item] <= time);
      for (let item = after - 1; item >= 0 && start[item] === time; item--) {
        if (thread[item] !== number || types[type[item]].kind === "sched") continue;
        this.reveal(item);
        return;
      }
      this.showMoment(time);
    }
    this.revealThread(writer);
  }

  /** Its own, and then the others in the order of the path. None if there is no other. */
  tracksOnPath(item: number): Track[] {
    const steps = this.trace.explanations.get(item)?.path ?? [];
    const own = this.layout.lanes[this.layout.laneOf[item]].track;
    const tracks = new Set([own, ...steps.flatMap((step) => this.trackOf(step) ?? [])]);
    return tracks.size > 1 ? [...tracks] : [];
  }

  gather(item: number | undefined): void {
    const hasPath = item !== undefined && this.tracksOnPath(item).length > 0;
    this.gathered.value = hasPath ? item : undefined;
    this.scrollTo(hasPath ? 0 : this.scroll.value);
  }

  trackOf(writer: Partial<Writer>): Track | undefined {
    return this.threadTracks.get(this.trace.findThread(writer));
  }

  revealThread(writer: Partial<Writer>): void {
    const track = this.trackOf(writer);
    if (track) this.revealTrack(track, 0);
  }

  revealProcess(track: Track): void {
    this.frame(track);
    if (this.collapsed.value.has(track.group)) this.toggle(track.group);
    this.scrollTo(this.rows.value.rows.find((row) => row.track === track)?.top ?? 0);
  }

  /** Opens the flame graph from the bottom up, on one function. */
  showCallersOf(name: string): void {
    batch(() => {
      this.profile.isBottomUp.value = true;
      this.profile.zoom.value = [name];
      this.tab.value = "Flame graph";
    });
  }

  /** Opens the flame graph on one span. */
  showFlameOf(item: number): void {
    const { start, end, thread } = this.trace.columns;
    batch(() => {
      this.range.value = { from: start[item], until: end[item] };
      this.profile.range.value = this.range.value;
      this.profile.thread.value = this.trace.typeOf(item).kind === "async" ? -1 : thread[item];
      this.profile.zoom.value = [];
      this.tab.value = "Flame graph";
    });
  }

  /** Scrolls as little as it can. Of a tall track, it shows the part down to `depth`. */
  private revealTrack(track: Track, depth: number): void {
    if (this.collapsed.value.has(track.group)) this.toggle(track.group);
    const top = this.rows.value.rows.find((row) => row.track === track)?.top ?? 0;
    const { height } = this.size.value;
    const shown = Math.min(Math.max(this.scroll.value, top + track.height - height), top);
    this.scrollTo(Math.max(shown, top + depth - height));
  }

  /** To the next or the previous match, from the selected item or else from the view's edge. */
  stepThroughMatches(direction: 1 | -1): void {
    const matches = this.matches.value;
    if (!matches?.length) return;
    const selected = this.selected.value;
    const { from, until } = this.view.value;
    const { start } = this.trace.columns;
    const after = partition(0, matches.length, (at) =>
      selected === undefined
        ? start[matches[at]] < (direction > 0 ? from : until)
        : matches[at] < selected + (direction > 0 ? 1 : 0),
    );
    const place = direction > 0 ? after : after - 1;
    this.reveal(matches[(place + matches.length) % matches.length]);
  }

  /** To the selected item's neighbour in its lane, at the same zoom. */
  stepAlongLane(direction: 1 | -1): void {
    const selected = this.selected.value;
    if (selected === undefined) return;
    const { items } = this.layout.lanes[this.layout.laneOf[selected]];
    const item = items[items.indexOf(selected) + direction];
    if (item === undefined) return;
    this.select(item);
    const { from, until } = this.view.value;
    const time = this.trace.columns.start[item];
    if (time < from || time > until) this.pan((time - from) / (until - from) - 0.5);
  }
}
