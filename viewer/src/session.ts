// What the user is looking at, and the ways to change that.
import { batch, computed, signal } from "@preact/signals";
import type { Range, Writer } from "./data/format";
import { type Layout, layOut, type Track } from "./data/layout";
import { search } from "./data/search";
import { partition, type Trace } from "./data/trace";

export const TABS = ["Spans", "Flame graph", "Log"] as const;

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
  readonly tab = signal<(typeof TABS)[number]>("Spans");
  readonly isDark = signal(false);
  readonly showsHelp = signal(false);

  constructor(readonly trace: Trace) {
    this.layout = layOut(trace);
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
  }

  /** The tracks that aren't folded away. */
  readonly rows = computed(() => {
    const rows: Row[] = [];
    let top = 0;
    for (const track of this.layout.tracks) {
      if (track.role !== "process" && this.collapsed.value.has(track.group)) continue;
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

  readonly matches = computed(() => {
    if (!this.query.value.trim()) return undefined;
    const isRecord = (item: number) => this.trace.typeOf(item).kind !== "summary";
    return search(this.trace, this.query.value, isRecord);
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
    const collapsed = new Set(this.collapsed.value);
    if (!collapsed.delete(group)) collapsed.add(group);
    this.collapsed.value = collapsed;
    this.scrollTo(this.scroll.value);
  }

  frame({ from, until }: Range): void {
    const margin = (until - from) / 4;
    this.show({ from: from - margin, until: until + margin });
  }

  /** Selects an item, and brings it into view. */
  reveal(item: number): void {
    const { start, end } = this.trace.columns;
    const lane = this.layout.lanes[this.layout.laneOf[item]];
    const { from, until } = this.view.value;
    const half = Math.min(until - from, AROUND_AN_INSTANT) / 2;
    batch(() => {
      this.selected.value = item;
      if (end[item] > start[item]) this.frame({ from: Math.max(start[item], 0), until: end[item] });
      else this.show({ from: start[item] - half, until: start[item] + half });
      const holder = this.trace.explanations.get(item)?.holders.at(-1);
      if (holder) this.revealThread(holder);
      this.revealTrack(lane.track, lane.top + lane.height);
    });
  }

  trackOf(writer: Writer): Track | undefined {
    const thread = this.trace.findThread(writer);
    return thread < 0 ? undefined : this.layout.tracks.find((track) => track.thread === thread);
  }

  revealThread(writer: Writer): void {
    const track = this.trackOf(writer);
    if (track) this.revealTrack(track, 0);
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
    this.selected.value = item;
    const { from, until } = this.view.value;
    const time = this.trace.columns.start[item];
    if (time < from || time > until) this.pan((time - from) / (until - from) - 0.5);
  }
}
