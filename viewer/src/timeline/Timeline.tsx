import { computed, useSignal } from "@preact/signals";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { titleOfType } from "../data/trace";
import type { Row, Session } from "../session";
import { useSize } from "../size";
import { duration } from "../words";
import { pressOverview, pressRuler, pressTracks, turnWheel } from "./gestures";
import { overviewOf, paintOverview } from "./overview";
import { readPalette } from "./palette";
import { itemAt } from "./pick";
import { paintRuler } from "./ruler";
import { Surface } from "./surface";
import { paintTracks } from "./tracks";

interface Hover {
  item: number;
  x: number;
  y: number;
}

function Tooltip({ session, hover }: { session: Session; hover: { value: Hover | undefined } }) {
  if (!hover.value) return null;
  const { item, x, y } = hover.value;
  const { trace } = session;
  const side = x < innerWidth / 2 ? { left: `${x + 12}px` } : { right: `${innerWidth - x + 8}px` };
  return (
    <div role="tooltip" style={{ ...side, top: `${y + 16}px` }}>
      <b>{titleOfType(trace.typeOf(item))}</b>
      {trace.durationOf(item) > 0 && ` ${trace.lengthText(item)}`}
      <div class="faint clipped">{trace.describe(item)}</div>
    </div>
  );
}

function TrackName({ session, row: { track, top } }: { session: Session; row: Row }) {
  const style = { top: `${top}px`, height: `${track.height}px` };
  const title = `${track.name} ${track.note}\n${track.process?.command ?? ""}`.trim();
  const words = (
    <>
      <span class="clipped">{track.name}</span>
      <span class="note clipped">{track.note || (track.role === "async" ? "any thread" : "")}</span>
    </>
  );
  if (track.role !== "process") {
    return (
      <div class="track" style={style} title={title}>
        {words}
      </div>
    );
  }
  return (
    <button
      type="button"
      class="track process"
      style={style}
      title={title}
      aria-expanded={!session.collapsed.value.has(track.group)}
      onClick={() => session.toggle(track.group)}
    >
      {words}
    </button>
  );
}

function TrackNames({ session }: { session: Session }) {
  const scroller = useRef<HTMLDivElement>(null);
  const top = session.scroll.value;
  // If the element lagged by a frame, its next scroll event would bring back the older position.
  useLayoutEffect(() => {
    if (scroller.current && Math.abs(scroller.current.scrollTop - top) >= 1) {
      scroller.current.scrollTop = top;
    }
  }, [top]);
  return (
    <div
      class="names"
      ref={scroller}
      onScroll={(event) => session.scrollTo(event.currentTarget.scrollTop)}
    >
      <div style={{ height: `${session.rows.value.height}px` }}>
        {session.visibleRows.value.map((row) => (
          <TrackName key={row.top} session={session} row={row} />
        ))}
      </div>
    </div>
  );
}

function ViewLength({ session }: { session: Session }) {
  const { from, until } = session.view.value;
  return (
    <span id="view" class="faint" data-from={from} data-until={until}>
      {duration(until - from)} in view
    </span>
  );
}

export function Timeline({ session }: { session: Session }) {
  const { trace } = session;
  const overviewCanvas = useRef<HTMLCanvasElement>(null);
  const rulerCanvas = useRef<HTMLCanvasElement>(null);
  const tracksCanvas = useRef<HTMLCanvasElement>(null);
  const hover = useSignal<Hover | undefined>(undefined);
  const overview = useMemo(() => overviewOf(session), [session]);
  const palette = useMemo(
    () => computed(() => readPalette(trace.facts.types, session.isDark.value)),
    [session],
  );
  useSize(tracksCanvas, session.size);

  // Any number of changes between two frames cost one painting.
  useEffect(() => {
    let frame = 0;
    const paint = () => {
      frame = 0;
      if (!overviewCanvas.current || !rulerCanvas.current || !tracksCanvas.current) return;
      if (session.size.value.width === 0) return;
      const surface = (canvas: HTMLCanvasElement, shown = session.view.value) =>
        new Surface(canvas, shown, trace, palette.value);
      paintOverview(surface(overviewCanvas.current, session.bounds), session, overview);
      paintRuler(surface(rulerCanvas.current), session.range.value);
      paintTracks(surface(tracksCanvas.current), session);
      document.body.dataset.state = "ready";
    };
    const { view, visibleRows, size, selected, explained, range, query, isDark } = session;
    const stops = [view, visibleRows, size, selected, explained, range, query, isDark].map(
      (input) =>
        input.subscribe(() => {
          // Something else may be under the pointer now.
          hover.value = undefined;
          if (frame === 0) frame = requestAnimationFrame(paint);
        }),
    );
    return () => {
      for (const stop of stops) stop();
    };
  }, [session]);

  const onHover = (event: PointerEvent) => {
    const item = event.buttons === 0 ? itemAt(session, event.offsetX, event.offsetY) : undefined;
    hover.value = item === undefined ? undefined : { item, x: event.clientX, y: event.clientY };
  };
  const endHover = () => {
    hover.value = undefined;
  };
  const onWheel = (event: WheelEvent) => turnWheel(session, event);
  const onDoubleClick = () => {
    if (session.selected.value !== undefined) session.reveal(session.selected.value);
  };

  return (
    <section class="timeline" aria-label="Timeline">
      <div class="corner">
        <div class="buttons">
          <button type="button" title="Zoom in (W)" onClick={() => session.zoom(1 / 2)}>
            +
          </button>
          <button type="button" title="Zoom out (S)" onClick={() => session.zoom(2)}>
            −
          </button>
          <button type="button" title="Show all (0)" onClick={() => session.show(session.bounds)}>
            All
          </button>
        </div>
        <ViewLength session={session} />
      </div>
      <canvas
        id="overview"
        ref={overviewCanvas}
        title="The whole trace. Drag to zoom, or drag the box to move it."
        onPointerDown={(event) => pressOverview(session, event)}
      />
      <canvas
        id="ruler"
        ref={rulerCanvas}
        title="Drag to select a range."
        onPointerDown={(event) => pressRuler(session, event)}
        onWheel={onWheel}
      />
      <TrackNames session={session} />
      <canvas
        id="tracks"
        ref={tracksCanvas}
        onPointerDown={(event) => pressTracks(session, event)}
        onPointerMove={onHover}
        onPointerLeave={endHover}
        onDblClick={onDoubleClick}
        onWheel={onWheel}
      />
      <Tooltip session={session} hover={hover} />
    </section>
  );
}
