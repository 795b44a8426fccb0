// What the pointer does on each canvas.
import { batch } from "@preact/signals";
import type { Range } from "../data/format";
import { outliersOf } from "../data/outliers";
import type { Session } from "../session";
import { MARKS_HEIGHT } from "./overview";
import { itemAt, slowestNear } from "./pick";

const LEAST_DRAG = 4; // pixels; anything less is a click
// A slip there would zoom far in.
const LEAST_DRAG_ON_OVERVIEW = 12;
const PIXELS_PER_LINE = 30;

interface Drag {
  move: (dx: number, dy: number) => void;
  click: () => void;
  least?: number;
}

export function follow(down: PointerEvent, drag: Drag): void {
  const element = down.currentTarget;
  if (down.button !== 0 || !(element instanceof HTMLElement)) return;
  const ended = new AbortController();
  let hasMoved = false;
  const onMove = (event: PointerEvent) => {
    const [dx, dy] = [event.clientX - down.clientX, event.clientY - down.clientY];
    hasMoved ||= Math.hypot(dx, dy) >= (drag.least ?? LEAST_DRAG);
    if (hasMoved) batch(() => drag.move(dx, dy));
  };
  const onEnd = () => ended.abort();
  const onUp = () => hasMoved || drag.click();
  element.setPointerCapture(down.pointerId);
  element.addEventListener("pointermove", onMove, { signal: ended.signal });
  element.addEventListener("pointerup", onUp, { signal: ended.signal });
  element.addEventListener("lostpointercapture", onEnd, { signal: ended.signal });
}

/** The time from where the pointer went down to `dx` pixels further, where `shown` fills the width. */
function swept(session: Session, shown: Range, down: PointerEvent, dx: number): Range {
  const perPixel = (shown.until - shown.from) / session.size.value.width;
  const [a, b] = [down.offsetX, down.offsetX + dx].map((x) => shown.from + x * perPixel);
  return { from: Math.min(a, b), until: Math.max(a, b) };
}

export function pressRuler(session: Session, down: PointerEvent): void {
  follow(down, {
    move: (dx) => {
      session.range.value = swept(session, session.view.value, down, dx);
    },
    click: () => {
      session.range.value = undefined;
    },
  });
}

export function pressOverview(session: Session, down: PointerEvent): void {
  const { bounds, trace } = session;
  const { from, until } = session.view.value;
  const perPixel = (bounds.until - bounds.from) / session.size.value.width;
  const time = swept(session, bounds, down, 0).from;
  const isZoomed = until - from < (bounds.until - bounds.from) * 0.999;
  const isOnBox = isZoomed && from - 4 * perPixel <= time && time <= until + 4 * perPixel;
  const marks = down.offsetY < MARKS_HEIGHT ? outliersOf(trace) : [];
  const marked = slowestNear(trace, marks, time, perPixel);
  follow(down, {
    least: isOnBox ? undefined : LEAST_DRAG_ON_OVERVIEW,
    move: (dx) => {
      if (isOnBox) session.show({ from: from + dx * perPixel, until: until + dx * perPixel });
      else if (Math.abs(dx) >= LEAST_DRAG_ON_OVERVIEW)
        session.show(swept(session, bounds, down, dx));
    },
    click: () =>
      marked === undefined
        ? session.pan((time - from) / (until - from) - 0.5)
        : session.reveal(marked),
  });
}

export function pressTracks(session: Session, down: PointerEvent): void {
  if (down.shiftKey) {
    pressRuler(session, down);
    return;
  }
  const { from, until } = session.view.value;
  const scroll = session.scroll.value;
  const { offsetX, offsetY } = down;
  follow(down, {
    move: (dx, dy) => {
      const shift = (dx * (until - from)) / session.size.value.width;
      session.show({ from: from - shift, until: until - shift });
      session.scrollTo(scroll - dy);
    },
    click: () => session.select(itemAt(session, offsetX, offsetY)),
  });
}

export function turnWheel(session: Session, event: WheelEvent): void {
  event.preventDefault();
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_PER_LINE;
  const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
  const { width } = session.size.value;
  if (event.shiftKey || Math.abs(dx) > Math.abs(dy)) {
    session.pan((dx || dy) / width);
  } else {
    // A pinch comes as a wheel with Ctrl, in much smaller steps.
    const speed = event.ctrlKey && Math.abs(dy) < 50 ? 0.012 : 0.003;
    session.zoom(Math.exp(dy * speed), event.offsetX / width);
  }
}
