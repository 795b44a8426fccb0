import { count, duration, threadName } from "../words";
import type { Explanation, Facts, ItemType, Kind, Process, Writer } from "./format";
import { NO_BEGIN, NO_END } from "./format";

/** An item is its index in each of these. */
export interface Columns {
  start: Float64Array;
  end: Float64Array;
  type: Uint32Array;
  thread: Uint32Array;
  stack: Uint32Array;
  flags: Uint8Array;
  value: Float64Array;
}

/** The value of a switch whose trace does not say on which CPU it was. */
const UNKNOWN_CPU = 0xffffffff;

const TAB = 9;

export const isSpan = (kind: Kind) => kind === "span" || kind === "async" || kind === "wait";

/** The first index from `low` up to `high` that is not before, where those before come first. */
export function partition(low: number, high: number, isBefore: (index: number) => boolean): number {
  let [from, until] = [low, high];
  while (from < until) {
    const middle = (from + until) >>> 1;
    if (isBefore(middle)) from = middle + 1;
    else until = middle;
  }
  return from;
}

export const unquoted = (value: string) => value.replace(/^"(.*)"$/, "$1");

const STATE_NAMES: Record<string, string> = { preempted: "pre-empted" };

export function titleOfType({ kind, name, variant }: ItemType): string {
  if (kind === "wait") return `${variant || "lock"} wait`;
  if (kind === "sched") return STATE_NAMES[variant] ?? variant;
  if (kind === "sample") return `${variant} sample`;
  return name;
}

const keyOf = ({ pid, tid, source }: Partial<Writer>) => `${pid} ${tid} ${source ?? ""}`;

export class Trace {
  readonly count: number;
  readonly explanations = new Map<number, Explanation>();
  private readonly threadNumbers = new Map<string, number>();
  private readonly groups = new Map<string, number>();
  private lines?: Uint32Array;

  constructor(
    readonly facts: Facts,
    readonly columns: Columns,
    readonly text: string,
  ) {
    this.count = columns.start.length;
    facts.threads.forEach((thread, number) => {
      this.threadNumbers.set(keyOf(thread), number);
      this.groups.set(keyOf({ ...thread, tid: 0 }), thread.group);
    });
    for (const { item, explanation } of facts.highlights) {
      if (explanation) this.explanations.set(item, explanation);
    }
  }

  /** Where each item's line starts in `text`, and then the length of that. */
  get lineStarts(): Uint32Array {
    if (!this.lines) {
      const lines = new Uint32Array(this.count + 1);
      for (let item = 0; item < this.count; item++) {
        lines[item + 1] = this.text.indexOf("\n", lines[item]) + 1;
      }
      this.lines = lines;
    }
    return this.lines;
  }

  typeOf(item: number): ItemType {
    return this.facts.types[this.columns.type[item]];
  }

  threadNameOf(item: number): string {
    return threadName(this.facts.threads[this.columns.thread[item]]);
  }

  durationOf(item: number): number {
    return this.columns.end[item] - this.columns.start[item];
  }

  /** Keys and values: the fields, then the context. A summarised sample has none. */
  valuesOf(item: number): [string, string][] {
    const line = this.text.slice(this.lineStarts[item], this.lineStarts[item + 1] - 1);
    if (!line) return [];
    const { keys, context } = this.typeOf(item);
    return line.split("\t").map((value, at) => [keys[at] ?? context[at - keys.length], value]);
  }

  /** One of valuesOf(), by its place. */
  valueAt(item: number, place: number): string | undefined {
    const end = this.lineStarts[item + 1] - 1;
    let from = this.lineStarts[item];
    let passed = 0;
    for (let at = from; at <= end && from < end; at++) {
      if (at < end && this.text.charCodeAt(at) !== TAB) continue;
      if (passed++ === place) return this.text.slice(from, at);
      from = at + 1;
    }
    return undefined;
  }

  /** Without quotes; empty if the item has no such field. */
  field(item: number, key: string): string {
    const place = this.typeOf(item).keys.indexOf(key);
    return place < 0 ? "" : unquoted(this.valueAt(item, place) ?? "");
  }

  /** What a wait was for. */
  objectOf(item: number): string {
    return this.field(item, "object") || this.field(item, "lock_name") || this.field(item, "lock");
  }

  /** Of the waits that are of the same kind as this one, and for the same thing. */
  medianOfWaitsLike(wait: number): number {
    const { type } = this.columns;
    const { variant } = this.typeOf(wait);
    const isAlike = this.facts.types.map(
      (each) => each.kind === "wait" && each.variant === variant,
    );
    const what = this.describe(wait);
    const durations = [];
    for (let item = 0; item < this.count; item++) {
      if (isAlike[type[item]] && !this.isOpen(item) && this.describe(item) === what) {
        durations.push(this.durationOf(item));
      }
    }
    return durations.sort((a, b) => a - b)[(durations.length - 1) >> 1] ?? Number.NaN;
  }

  /** What tells an item from others of its name. */
  describe(item: number): string {
    const { kind, keys } = this.typeOf(item);
    const value = this.columns.value[item];
    if (kind === "summary") return `${count(value, "record")}, not shown one by one`;
    if (kind === "sched") return value === UNKNOWN_CPU ? "" : `CPU ${value}`;
    if (kind === "sample") return this.stackOf(item)[0]?.function ?? "";
    if (kind === "lost") return `${count(value, "record")} lost: ${this.field(item, "cause")}`;
    if (kind === "wait") return `${this.field(item, "call")} ${this.objectOf(item)}`.trim();
    const values = this.valuesOf(item);
    const isBare = keys.length === 1 && (kind === "log" || kind === "mark" || kind === "counter");
    return values
      .map(([key, each], at) => (isBare && at === 0 ? each : `${key}=${each}`))
      .join(" ");
  }

  /** "1.50ms", or "≥ 1.50ms" for a span that lacks its begin or its end. */
  lengthText(item: number): string {
    return (this.isOpen(item) ? "≥ " : "") + duration(this.durationOf(item));
  }

  isOpen(item: number): boolean {
    return (this.columns.flags[item] & (NO_BEGIN | NO_END)) !== 0;
  }

  stackOf(item: number): Facts["frames"] {
    return this.framesOf(this.columns.stack[item]);
  }

  /** Innermost first. */
  framesOf(number: number): Facts["frames"] {
    const { calls, frames } = this.facts;
    const stack = [];
    for (let at = number; at !== 0; at = calls[2 * at - 1]) {
      stack.push(frames[calls[2 * at - 2]]);
    }
    return stack;
  }

  /** The thread's number, or -1. */
  findThread(writer: Partial<Writer>): number {
    return this.threadNumbers.get(keyOf(writer)) ?? -1;
  }

  /** The page's number for its process, or -1. */
  groupOf(process: Process): number {
    return this.groups.get(keyOf({ ...process, tid: 0 })) ?? -1;
  }

  fromEpoch(nanoseconds: number): number {
    return nanoseconds - Number(this.facts.origin_ns);
  }

  /** As --since takes it: "2026-12-25T09:30:00.123456789Z". */
  dateOf(time: number): string {
    const nanoseconds = BigInt(this.facts.origin_ns) + BigInt(Math.round(time));
    const fraction = ((nanoseconds % 1000000000n) + 1000000000n) % 1000000000n;
    const second = new Date(Number((nanoseconds - fraction) / 1000000n));
    return `${second.toISOString().slice(0, -4)}${String(fraction).padStart(9, "0")}Z`;
  }
}
