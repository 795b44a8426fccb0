import { FlameNode, weightMatching } from "../data/flame";
import type { Session } from "../session";
import { colourOf, spanColours } from "../timeline/palette";
import { count, percent } from "../words";
import { NOTHING_TO_WEIGH, ProfileTools, Switch } from "./ProfileTools";

const ROW_HEIGHT = 19;
const NARROWEST = 0.002; // of the width

interface Box {
  node: FlameNode;
  depth: number;
  left: number;
  width: number;
  /** It stands for these, which are too narrow to draw. */
  narrow?: FlameNode[];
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
    const add = (node: FlameNode, narrow?: FlameNode[]) => {
      const width = node.weight / focus.weight;
      boxes.push({ node, depth: parent.depth + 1, left, width, narrow });
      left += width;
    };
    const children = [...parent.node.children.values()].sort((a, b) => b.weight - a.weight);
    const narrow = children.filter(({ weight }) => weight < NARROWEST * focus.weight);
    for (const node of children.slice(0, children.length - narrow.length)) add(node);
    if (narrow.length === 0) continue;
    const rest = new FlameNode(`${count(narrow.length)} more`, parent.node);
    rest.weight = narrow.reduce((sum, { weight }) => sum + weight, 0);
    add(rest, narrow);
  }
  return boxes;
}

const hashOf = (text: string) =>
  [...text].reduce((hash, character) => (hash * 31 + character.charCodeAt(0)) >>> 0, 0);

export function Flame({ session }: { session: Session }) {
  const { trace, profile } = session;
  if (session.tab.value !== "Flame graph") return null;
  if (profile.views.length === 0) return <p class="empty">{NOTHING_TO_WEIGH}</p>;
  const { view, zoom } = profile;
  const root = profile.tree.value;
  const focus = zoom.value.reduce((node, name) => node.children.get(name) ?? node, root);
  const boxes = root.weight > 0 ? boxesOf(focus) : [];
  const query = profile.query.value.trim().toLowerCase();
  const matches = ({ name }: FlameNode) => query !== "" && name.toLowerCase().includes(query);
  const hides = (narrow: FlameNode[]) =>
    query !== "" && narrow.some((node) => matches(node) || weightMatching(node, matches) > 0);
  const isDark = session.isDark.value;
  const colours = view.kind === "span" ? spanColours(trace.facts.types, isDark) : undefined;
  const colour = ({ node, narrow }: Box) => {
    if (narrow ? hides(narrow) : matches(node)) return "var(--match)";
    if (narrow || query || !node.parent || node.isLibrary) return "var(--condition)";
    return colours?.get(node.name) ?? colourOf(hashOf(node.name), isDark);
  };
  const titleOf = ({ node, narrow }: Box) =>
    `${node.name}${narrow ? ", too narrow to draw. The table of functions has them all." : ""}\n` +
    `${view.format(node.weight)}, ${percent(node.weight, root.weight)}`;
  const zoomTo = (node?: FlameNode) => {
    zoom.value = node?.path ?? [];
  };
  const press = ({ node, narrow }: Box) => {
    if (narrow && node.parent === focus) session.tab.value = "Functions";
    else zoomTo(narrow ? node.parent : node);
  };
  return (
    <>
      <ProfileTools session={session}>
        <Switch title="Bottom-up" isOn={profile.isBottomUp} onChange={() => zoomTo()} />
        {query && (
          <output id="flame-matches" class="faint">
            {percent(weightMatching(root, matches), root.weight)} match
          </output>
        )}
        {focus !== root && (
          <span id="flame-zoom" class="chip">
            <span class="clipped">Zoomed to {focus.name}</span>
            <button type="button" aria-label="Undo the zoom" title="Esc" onClick={() => zoomTo()}>
              ×
            </button>
          </span>
        )}
      </ProfileTools>
      <div class="scrolls" tabIndex={-1}>
        {boxes.length === 0 && <p class="empty">Nothing of this kind is in that time.</p>}
        <div id="flame" style={{ height: `${((boxes.at(-1)?.depth ?? -1) + 1) * ROW_HEIGHT}px` }}>
          {boxes.map((box) => (
            <button
              key={`${box.depth} ${box.left}`}
              type="button"
              class={box.narrow ? "clipped narrow" : "clipped"}
              aria-current={box.node === focus && focus !== root}
              title={titleOf(box)}
              style={{
                top: `${box.depth * ROW_HEIGHT}px`,
                left: `${box.left * 100}%`,
                width: `${box.width * 100}%`,
                backgroundColor: colour(box),
              }}
              onClick={() => press(box)}
            >
              {box.width > 0.02 && `${box.node.name}  ${view.format(box.node.weight)}`}
            </button>
          ))}
        </div>
      </div>
    </>
  );
}
