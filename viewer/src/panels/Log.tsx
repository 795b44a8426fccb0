import { useComputed, useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { type ItemType, LEVELS } from "../data/format";
import { search } from "../data/search";
import { partition, titleOfType } from "../data/trace";
import type { Session } from "../session";
import { useSize } from "../size";
import { count, offset } from "../words";
import { RangeChip } from "./RangeChip";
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

interface LinesProps {
  session: Session;
  items: Uint32Array;
  scroller: { current: HTMLDivElement | null };
}

/** Only the lines in view are in the page. */
function Lines({ session, items, scroller }: LinesProps) {
  const size = useSignal({ width: 0, height: 0 });
  const scroll = useSignal(0);
  useSize(scroller, size);

  const { height } = size.value;
  const whole = items.length * ROW_HEIGHT;
  const tall = Math.min(whole, TALLEST);
  const top = Math.min(scroll.value, Math.max(0, tall - height));
  const passed = whole > tall ? (top * (whole - height)) / (tall - height) : top;
  const first = Math.floor(passed / ROW_HEIGHT);
  const shown = [...items.subarray(first, first + Math.ceil(height / ROW_HEIGHT) + 1)];
  const placeOf = (item: number) => partition(0, items.length, (at) => items[at] < item);
  const scrollToRow = (row: number, above: number) => {
    const wanted = row * ROW_HEIGHT - above;
    scroller.current?.scrollTo(
      0,
      whole > tall ? (wanted * (tall - height)) / (whole - height) : wanted,
    );
  };

  // Another list opens at the selected line, or else at the time that was at the top.
  const selected = session.selected.value;
  const topItem = useRef(0);
  useLayoutEffect(() => {
    const isListed = selected !== undefined && items[placeOf(selected)] === selected;
    scrollToRow(placeOf(isListed ? selected : topItem.current), isListed ? height / 2 : 0);
  }, [items, height > 0]);
  useLayoutEffect(() => {
    topItem.current = first > 0 ? (items[first] ?? topItem.current) : 0;
  });

  const step = (event: KeyboardEvent) => {
    const direction = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (direction === undefined) return;
    event.preventDefault();
    const place =
      selected === undefined
        ? first
        : placeOf(selected + Math.max(direction, 0)) + Math.min(direction, 0);
    if (items[place] === undefined) return;
    session.reveal(items[place]);
    if (place <= first) scrollToRow(place, 0);
    else if ((place + 1) * ROW_HEIGHT > passed + height) scrollToRow(place + 1, height);
  };
  return (
    <div
      id="log"
      role="log"
      tabIndex={-1}
      onKeyDown={step}
      // A line leaves the page when it scrolls out of view, and would take the focus with it.
      onClick={({ currentTarget }) => currentTarget.focus()}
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
  const scroller = useRef<HTMLDivElement>(null);
  const found = useComputed(() => search(trace, query.value));
  const inRange = useComputed(() => {
    const range = session.range.value;
    const { start, end } = trace.columns;
    const { items } = found.value;
    return range
      ? items.filter((item) => end[item] >= range.from && start[item] <= range.until)
      : items;
  });
  const items = useComputed(() => {
    const wanted = types.map(
      (type) =>
        SCOPES[scope.value](type) &&
        (LEVELS.indexOf(type.level) <= leastLevel.value || type.kind === "lost"),
    );
    return inRange.value.filter((item) => wanted[trace.columns.type[item]]);
  });
  const hidden = inRange.value.length - items.value.length;
  const showAll = () => {
    scope.value = "All records";
    leastLevel.value = LEVELS.length - 1;
  };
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
        <RangeChip session={session} />
        <output id="log-count" class={found.value.problem ? "problem" : "faint"}>
          {found.value.problem ?? count(items.value.length, "line")}
          {windows && ", without what is summarised"}
        </output>
        {hidden > 0 && (
          <button id="log-hidden" type="button" class="link" onClick={showAll}>
            Show {count(hidden, "hidden record")}
          </button>
        )}
        <button
          type="button"
          class="link aside"
          onClick={() => scroller.current?.scrollTo(0, TALLEST)}
        >
          To the end
        </button>
      </div>
      <Lines session={session} items={items.value} scroller={scroller} />
    </>
  );
}
