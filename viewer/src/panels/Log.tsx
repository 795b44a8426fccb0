import { useComputed, useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { type ItemType, LEVELS } from "../data/format";
import { search } from "../data/search";
import { partition, titleOfType } from "../data/trace";
import type { Session } from "../session";
import { useSize } from "../size";
import { count, offset } from "../words";
import { SearchBox } from "./SearchBox";

const ROW_HEIGHT = 22;
// Browsers limit an element's height. In a longer list, a pixel of scrolling passes more rows.
const TALLEST = 8e6;

const isMessage = ({ kind }: ItemType) => kind === "log" || kind === "mark" || kind === "lost";
const SCOPES: Record<string, (type: ItemType) => boolean> = {
  Messages: isMessage,
  "Messages and events": (type) => isMessage(type) || type.kind === "event",
  "All records": ({ kind }) => kind !== "summary",
};

function Line({ session, item }: { session: Session; item: number }) {
  const { trace } = session;
  const type = trace.typeOf(item);
  const isLog = type.kind === "log";
  const length = trace.durationOf(item) > 0 ? ` ${trace.lengthText(item)}` : "";
  return (
    <button
      type="button"
      class="line"
      aria-current={item === session.selected.value}
      onClick={() => session.reveal(item)}
    >
      <span class="faint">{offset(trace.columns.start[item], 1e3)}</span>
      <span class="clipped">{trace.threadNameOf(item)}</span>
      <span class={type.kind === "lost" ? "error" : type.level}>
        {isLog ? type.level : type.kind}
      </span>
      <code class="clipped">
        {!isMessage(type) && <b>{`${titleOfType(type)}${length} `}</b>}
        {trace.describe(item)}
      </code>
    </button>
  );
}

/** Only the lines in view are in the page. */
function Lines({ session, items }: { session: Session; items: Uint32Array }) {
  const scroller = useRef<HTMLDivElement>(null);
  const size = useSignal({ width: 0, height: 0 });
  const scroll = useSignal(0);
  useSize(scroller, size);
  useLayoutEffect(() => scroller.current?.scrollTo(0, 0), [items]);

  const { height } = size.value;
  const whole = items.length * ROW_HEIGHT;
  const tall = Math.min(whole, TALLEST);
  const top = Math.min(scroll.value, Math.max(0, tall - height));
  const passed = whole > tall ? (top * (whole - height)) / (tall - height) : top;
  const first = Math.floor(passed / ROW_HEIGHT);
  const shown = [...items.subarray(first, first + Math.ceil(height / ROW_HEIGHT) + 1)];
  return (
    <div
      id="log"
      class="scrolls"
      ref={scroller}
      onScroll={({ currentTarget }) => {
        scroll.value = currentTarget.scrollTop;
      }}
    >
      <div style={{ height: `${tall}px`, overflow: "clip" }}>
        <div style={{ translate: `0 ${top - (passed % ROW_HEIGHT)}px` }}>
          {shown.map((item) => (
            <Line key={item} session={session} item={item} />
          ))}
        </div>
      </div>
    </div>
  );
}

export function Log({ session }: { session: Session }) {
  const { trace } = session;
  const { types, windows } = trace.facts;
  const query = useSignal("");
  const scope = useSignal(types.some(isMessage) ? "Messages" : "All records");
  const leastLevel = useSignal(LEVELS.length - 1);
  const found = useComputed(() => {
    const wanted = types.map(
      (type) =>
        SCOPES[scope.value](type) &&
        (LEVELS.indexOf(type.level) <= leastLevel.value || type.kind === "lost"),
    );
    return search(trace, query.value, (item) => wanted[trace.columns.type[item]]);
  });
  const items = useComputed(() => {
    const all = found.value;
    const range = session.range.value;
    if (!range) return all;
    const { start } = trace.columns;
    return all.subarray(
      partition(0, all.length, (at) => start[all[at]] < range.from),
      partition(0, all.length, (at) => start[all[at]] <= range.until),
    );
  });
  return (
    <>
      <div class="tools">
        <SearchBox id="log-search" label="Search the log" placeholder="Search" query={query} />
        <select
          aria-label="Records"
          value={scope.value}
          onChange={({ currentTarget }) => {
            scope.value = currentTarget.value;
          }}
        >
          {Object.keys(SCOPES).map((title) => (
            <option key={title}>{title}</option>
          ))}
        </select>
        <select
          aria-label="Level"
          value={leastLevel.value}
          onChange={({ currentTarget }) => {
            leastLevel.value = currentTarget.selectedIndex;
          }}
        >
          {LEVELS.map((level, at) => (
            <option key={level} value={at}>
              {level === "trace" ? "Any level" : level === "error" ? "error" : `${level} and above`}
            </option>
          ))}
        </select>
        <output id="log-count" class="faint clipped">
          {count(items.value.length, "line")}
          {session.range.value && " in the selected range"}
          {windows && ", without what is summarised"}
        </output>
      </div>
      <Lines session={session} items={items.value} />
    </>
  );
}
