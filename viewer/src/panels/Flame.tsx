import { useComputed, useSignal, useSignalEffect } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { type FlameNode, flameTree, flameViews } from "../data/flame";
import type { Session } from "../session";
import { colourOf, spanColours } from "../timeline/palette";
import { duration, percent, threadText } from "../words";

const ROW_HEIGHT = 19;
const NARROWEST = 0.002; // of the width
const PAUSE_MS = 120; // after a pan or a zoom
const MOST_THREADS_LISTED = 1000;

interface Box {
  node: FlameNode;
  depth: number;
  left: number;
  width: number;
}

/** `focus` fills the width, below its callers. The heaviest come first. */
function boxesOf(focus: FlameNode): Box[] {
  const boxes: Box[] = [];
  const depth = focus.path.length;
  for (let node: FlameNode | undefined = focus; node; node = node.parent) {
    boxes.unshift({ node, depth: depth - boxes.length, left: 0, width: 1 });
  }
  for (let at = depth; at < boxes.length; at++) {
    const parent = boxes[at];
    let { left } = parent;
    for (const node of [...parent.node.children.values()].sort((a, b) => b.weight - a.weight)) {
      const width = node.weight / focus.weight;
      if (!(width >= NARROWEST)) break;
      boxes.push({ node, depth: parent.depth + 1, left, width });
      left += width;
    }
  }
  return boxes;
}

const hashOf = (text: string) =>
  [...text].reduce((hash, character) => (hash * 31 + character.charCodeAt(0)) >>> 0, 0);

export function Flame({ session }: { session: Session }) {
  const { trace, layout } = session;
  const views = useMemo(() => flameViews(trace.facts.types), [trace]);
  const chosen = useSignal(0);
  const thread = useSignal(-1);
  const showsLibraries = useSignal(false);
  const focusPath = useSignal<string[]>([]);
  const range = useSignal(session.range.peek() ?? session.view.peek());
  useSignalEffect(() => {
    if (session.tab.value !== "Flame graph") return undefined;
    const wanted = session.range.value ?? session.view.value;
    const timer = setTimeout(() => {
      range.value = wanted;
    }, PAUSE_MS);
    return () => clearTimeout(timer);
  });
  const tree = useComputed(
    () =>
      views[chosen.value] &&
      flameTree(trace, layout, {
        view: views[chosen.value],
        range: range.value,
        thread: thread.value,
        foldsLibraries: !showsLibraries.value,
      }),
  );

  const view = views[chosen.value];
  if (!view) {
    return (
      <p class="empty">There are no samples or spans. 'lookback record --sample 999' takes some.</p>
    );
  }
  const root = tree.value;
  const focus = focusPath.value.reduce((node, name) => node.children.get(name) ?? node, root);
  const boxes = root.weight > 0 ? boxesOf(focus) : [];
  const isDark = session.isDark.value;
  const colours = view.kind === "span" ? spanColours(trace.facts.types, isDark) : undefined;
  const colour = ({ name, parent, isLibrary }: FlameNode) =>
    parent && !isLibrary
      ? (colours?.get(name) ?? colourOf(hashOf(name), isDark))
      : "var(--condition)";
  const isPartial = trace.facts.windows && (view.kind === "span" || view.kind === "wait");
  const length = duration(range.value.until - range.value.from);
  return (
    <>
      <div class="tools">
        <select
          aria-label="Weight"
          onChange={({ currentTarget }) => {
            chosen.value = currentTarget.selectedIndex;
            focusPath.value = [];
          }}
        >
          {views.map(({ title }) => (
            <option key={title}>{title}</option>
          ))}
        </select>
        <select
          aria-label="Thread"
          onChange={({ currentTarget }) => {
            thread.value = Number(currentTarget.value);
          }}
        >
          <option value={-1}>All threads</option>
          {layout.tracks
            .filter((track) => track.thread >= 0)
            .slice(0, MOST_THREADS_LISTED)
            .map((track) => (
              <option key={track.thread} value={track.thread}>
                {threadText(trace.facts.threads[track.thread])}
              </option>
            ))}
        </select>
        {view.kind !== "span" && (
          <label>
            <input
              type="checkbox"
              checked={showsLibraries.value}
              onChange={({ currentTarget }) => {
                showsLibraries.value = currentTarget.checked;
              }}
            />
            Library code
          </label>
        )}
        <span class="faint clipped">
          {session.range.value
            ? `The selected ${length}.`
            : `The ${length} in view. The ruler selects a range.`}
          {isPartial && " Summarised time is left out."}
        </span>
      </div>
      <div class="scrolls">
        {boxes.length === 0 && <p class="empty">Nothing of this kind is in that time.</p>}
        <div id="flame" style={{ height: `${((boxes.at(-1)?.depth ?? -1) + 1) * ROW_HEIGHT}px` }}>
          {boxes.map(({ node, depth, left, width }) => (
            <button
              key={`${depth} ${left}`}
              type="button"
              class="clipped"
              title={`${node.name}\n${view.format(node.weight)}, ${percent(node.weight, root.weight)}`}
              style={{
                top: `${depth * ROW_HEIGHT}px`,
                left: `${left * 100}%`,
                width: `${width * 100}%`,
                background: colour(node),
              }}
              onClick={() => {
                focusPath.value = node.path;
              }}
            >
              {width > 0.02 && `${node.name}  ${view.format(node.weight)}`}
            </button>
          ))}
        </div>
      </div>
    </>
  );
}
