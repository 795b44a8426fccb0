// Adds up stacks, or nested spans, over a range of time.
import { bytes, count, duration } from "../words";
import type { ItemType, Range } from "./format";
import type { Layout } from "./layout";
import { partition, type Trace, titleOfType } from "./trace";

export class FlameNode {
  weight = 0;
  isLibrary = false;
  readonly children = new Map<string, FlameNode>();

  constructor(
    readonly name: string,
    readonly parent?: FlameNode,
  ) {}

  child(name: string): FlameNode {
    const child = this.children.get(name) ?? new FlameNode(name, this);
    this.children.set(name, child);
    return child;
  }

  /** What none of its children has. */
  get self(): number {
    let { weight } = this;
    for (const child of this.children.values()) weight -= child.weight;
    return Math.max(weight, 0);
  }

  /** Calls `enter` for every node below it, and `leave` after that node's own. */
  walk(enter: (node: FlameNode) => void, leave?: (node: FlameNode) => void): void {
    const pending = [...this.children.values()].map((node) => ({ node, isEntered: false }));
    for (let top = pending.at(-1); top; top = pending.at(-1)) {
      if (top.isEntered) {
        leave?.(top.node);
        pending.pop();
        continue;
      }
      top.isEntered = true;
      enter(top.node);
      for (const node of top.node.children.values()) pending.push({ node, isEntered: false });
    }
  }

  /** Without the root's name. */
  get path(): string[] {
    return this.parent ? [...this.parent.path, this.name] : [];
  }
}

export interface FlameView {
  title: string;
  kind: "span" | "sample" | "alloc" | "wait";
  includes: (type: ItemType) => boolean;
  format: (weight: number) => string;
}

/** Those that the trace has anything for, the most useful first. */
export function flameViews(types: ItemType[]): FlameView[] {
  const variants = (kind: FlameView["kind"]) => [
    ...new Set(types.filter((type) => type.kind === kind).map((type) => type.variant)),
  ];
  const view = (kind: FlameView["kind"], variant: string, title: string, format = duration) => ({
    title,
    kind,
    format,
    includes: (type: ItemType) => type.kind === kind && type.variant === variant,
  });
  return [
    ...variants("sample").map((on) =>
      on === "cpu-clock"
        ? view("sample", on, "CPU time")
        : view("sample", on, `Samples on ${on}`, (weight) => count(weight)),
    ),
    ...variants("span").map((none) => view("span", none, "Time in spans")),
    ...variants("wait")
      .filter((wait) => wait !== "")
      .map((wait) => view("wait", wait, `Waits: ${wait}`)),
    ...variants("alloc").map((none) => view("alloc", none, "Allocated bytes", bytes)),
  ];
}

/** Outermost first. Folded, library code shows only as the last call that the program made. */
function shownFrames(trace: Trace, stack: number, foldsLibraries: boolean) {
  const frames = trace.framesOf(stack).reverse();
  const lastOwn = frames.findLastIndex(({ library }) => !library);
  if (!foldsLibraries || lastOwn < 0) return frames;
  return frames.filter(({ library }, depth) => !library || depth === lastOwn + 1);
}

function addStacks(trace: Trace, weights: Float64Array, root: FlameNode, folds: boolean): void {
  if (weights[0] > 0) root.child("[unknown]").weight = weights[0];
  weights.forEach((weight, stack) => {
    if (weight === 0) return;
    let node = root;
    for (const frame of shownFrames(trace, stack, folds)) {
      node = node.child(frame.function);
      node.weight += weight;
      node.isLibrary = frame.library;
    }
  });
}

export interface FlameQuery {
  view: FlameView;
  range: Range;
  /** -1 for all. */
  thread: number;
  foldsLibraries: boolean;
}

export function flameTree(trace: Trace, layout: Layout, query: FlameQuery): FlameNode {
  const { view, thread } = query;
  const { from, until } = query.range;
  const { start, end, type, stack, value, thread: threadOf } = trace.columns;
  const included = trace.facts.types.map(view.includes);
  const titles = trace.facts.types.map(titleOfType);
  const root = new FlameNode("all");
  const weights = new Float64Array(trace.facts.calls.length / 2 + 1);
  // For each thread, the spans that are open, and their nodes.
  const open = trace.facts.threads.map(() => ({ items: [-1], nodes: [root] }));
  const isTimed = view.kind === "span" || view.kind === "wait";

  const last = partition(0, trace.count, (item) => start[item] <= until);
  for (let item = 0; item < last; item++) {
    if (end[item] < from || !included[type[item]]) continue;
    if (thread >= 0 && threadOf[item] !== thread) continue;
    const weight = isTimed ? Math.min(end[item], until) - Math.max(start[item], from) : value[item];
    if (view.kind !== "span") {
      weights[stack[item]] += weight;
      continue;
    }
    const { items, nodes } = open[threadOf[item]];
    while (items.length > 1 && items[items.length - 1] !== layout.parentOf[item]) {
      items.pop();
      nodes.pop();
    }
    const node = nodes[nodes.length - 1].child(titles[type[item]]);
    node.weight += weight;
    items.push(item);
    nodes.push(node);
  }
  addStacks(trace, weights, root, query.foldsLibraries);
  for (const child of root.children.values()) root.weight += child.weight;
  return root;
}

/** The same weights by the function that had them itself, then by its caller, and so on. */
export function bottomUp(root: FlameNode): FlameNode {
  const inverted = new FlameNode(root.name);
  inverted.weight = root.weight;
  root.walk((node) => {
    const { self } = node;
    let place = inverted;
    for (let at = node; self > 0 && at.parent; at = at.parent) {
      place = place.child(at.name);
      place.weight += self;
      place.isLibrary = at.isLibrary;
    }
  });
  return inverted;
}

export interface FunctionRow {
  name: string;
  self: number;
  /** With what it calls. Recursion counts once. */
  total: number;
}

export function functionsIn(root: FlameNode): FunctionRow[] {
  const rows = new Map<string, FunctionRow & { depth: number }>();
  const rowOf = ({ name }: FlameNode) => {
    const row = rows.get(name) ?? { name, self: 0, total: 0, depth: 0 };
    rows.set(name, row);
    return row;
  };
  root.walk(
    (node) => {
      const row = rowOf(node);
      row.self += node.self;
      if (row.depth++ === 0) row.total += node.weight;
    },
    (node) => rowOf(node).depth--,
  );
  return [...rows.values()];
}

/** The weight of the stacks that have a matching name anywhere. */
export function weightMatching(root: FlameNode, matches: (node: FlameNode) => boolean): number {
  let [weight, depth] = [0, 0];
  root.walk(
    (node) => {
      if (matches(node) && depth++ === 0) weight += node.weight;
    },
    (node) => {
      if (matches(node)) depth--;
    },
  );
  return weight;
}
