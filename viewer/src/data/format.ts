// The data in a page, as the files in src/output/report write it. The command embeds the
// viewer, so the two always agree and the format is private to them.
//
// Three script elements hold deflated bytes in base 64:
//
//   facts   JSON: Facts
//   items   numbers of seven bits a byte, the lowest first. The count of items; how long before the
//           origin the first one starts; then a column each of: the time since the previous start,
//           the duration, the type, the thread, the stack, the flags and the value. A counter's
//           value is a little-endian double instead.
//   text    a line for each item: the values of its type's keys and context, with tabs between
//
// Times are nanoseconds since the origin. Items are in order of start, a span before those in it.

export type Kind =
  | "span"
  | "async" // a span that may cross threads
  | "wait" // for a lock
  | "event"
  | "log"
  | "mark"
  | "counter"
  | "lost" // the value is the count
  | "sample" // the value is the weight
  | "alloc" // likewise
  | "sched" // the value is the CPU
  | "summary"; // the value is the count of records that it stands for

export const LEVELS = ["error", "warn", "info", "debug", "trace"] as const;
export type Level = (typeof LEVELS)[number];

export const NO_BEGIN = 1;
export const NO_END = 2;
export const TRUNCATED = 4;

export interface ItemType {
  name: string;
  kind: Kind;
  /** The state of a switch, the event of a sample or the kind of a wait. */
  variant: string;
  level: Level;
  site: string;
  keys: string[];
  context: string[];
}

export interface Writer {
  pid: number;
  tid: number;
  process?: string;
  thread?: string;
  source?: string;
}

export interface Thread extends Writer {
  /** The number of its process in the page. */
  group: number;
}

export interface Range {
  from: number;
  until: number;
}

export interface Facts {
  sources: string[];
  /** The sources, as words of a shell. */
  arguments: string;
  origin_ns: string;
  duration_ns: number;
  damage: string[];
  notes: string[];
  stats: Stats;
  /** The slowest spans of each name, the most telling first. */
  highlights: { item: number; explanation?: Explanation }[];
  /** Of a summarised trace: the stretches that have every record. */
  windows?: Range[];
  processes: Process[];
  /** The CPUs in use in equal parts of the time up to `recorded_ns`. Empty if nothing tells. */
  cpus_busy: number[];
  /** Without context switches, a thread's time is spread over where it may have been spent. */
  cpus_exact: boolean;
  recorded_ns: number;
  types: ItemType[];
  threads: Thread[];
  /** `library` is for code of the kernel, or of the libraries of C and C++. */
  frames: { function: string; library: boolean; site: string }[];
  /** A frame and a calling stack for each stack, from stack 1 on. Stack 0 is empty. */
  calls: number[];
}

/** A thread of a process, and a moment of it. */
export interface Place {
  tid: number;
  time?: number;
}

/** What `summary` says of a process. */
export interface Process extends Omit<Writer, "tid"> {
  ending: "unknown" | "running" | "exited" | "crashed" | "killed" | "dead";
  exit_status: number | null;
  signal: string | null;
  sentence: string;
  notes: string[];
  command?: string;
  last_seen?: number;
  cpu_ns?: number;
  cpu_basis?: "switches" | "usage" | "samples";
  death?: Place & { stack: string[] };
  deadlocks: { waits: (Place & { text: string })[] }[];
  /** A busy one is in a span. */
  threads: (Place & { thread: string; is_busy: boolean; lines: string[] })[];
  error_count: number;
  errors: (Place & { text: string })[];
}

// The rest is what the viewer uses of `stats --json` and `explain --json`.

export interface Stats {
  records: number;
  lost: number;
  lost_by_cause: Record<string, number>;
  spans: SpanStats[];
  counters: { name: string; count: number }[];
  events: { name: string; count: number }[];
}

export interface SpanStats {
  name: string;
  count: number;
  without_begin: number;
  without_end: number;
  total_ns?: number;
  p50_ns?: number;
  p99_ns?: number;
  p999_ns?: number;
  max_ns?: number;
  histogram?: { from_ns: number; to_ns: number; count: number }[];
}

export type State =
  "running" | "preempted" | "lock" | "condition" | "blocked" | "faulting" | "unknown";

export interface Lock {
  kind: string;
  address: string;
  name?: string;
}

interface Timed {
  duration_ns: number;
}

export interface Wait extends Timed {
  lock: Lock;
  /** Only from the profile library. */
  call?: string;
  function?: string;
  stack?: string[];
  holders: ({ function?: string } & Writer & Timed)[];
}

export interface Hotspots {
  count: number;
  functions: { function: string; count: number }[];
}

/** Its `time_ns` count from the Unix epoch, and so are rounded to some hundred nanoseconds. */
export interface Activity extends Writer, Timed {
  time_ns: number;
  states: Partial<Record<`${State}_ns`, number>>;
  spans: ({ path: string[] | null } & Timed)[];
  waits: Wait[];
  preempted_by: (Writer & Timed)[];
  victims: ({ lock: Lock } & Writer & Timed)[];
  meanwhile: ({ name: string; time_ns: number } & Writer & Timed)[];
  samples: Hotspots;
  page_faults: Hotspots;
}

/** Time in a queue or on the way has no thread. */
export interface Step extends Partial<Writer>, Timed {
  time_ns: number;
  cause: State | "queued" | "transit";
  inferred: boolean;
  lock?: Lock;
  call?: string;
  function?: string;
  span?: string;
}

export interface Explanation {
  name: string;
  verdict: string;
  cause: State | "page_faults";
  unusual: boolean;
  span: Activity & { open?: boolean };
  typical?: Activity;
  holders: Activity[];
  path: Step[];
  notes: string[];
}
