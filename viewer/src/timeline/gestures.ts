// What the pointer does on each canvas.
import { batch } from "@preact/signals";
import type { Range } from "../data/format";
import type { Session } from "../session";
import { itemAt } from "./tracks";

const LEAST_DRAG = 4; // pixels; anything less is a click
const PIXELS_PER_LINE = 30;

interface Drag {
  move: (dx: number, dy: number) => void;
  click: () => void;
}

function follow(down: PointerEvent, drag: Drag): void {
  const element = down.currentTarget;
  if (down.button !== 0 || !(element instanceof HTMLElement)) return;
  const ended = new AbortController();
  let hasMoved = false;
  const onMove = (event: PointerEvent) => {
    const [dx, dy] = [event.clientX - down.clientX, event.clientY - down.clientY];
    hasMoved ||= Math.hypot(dx, dy) >= LEAST_DRAG;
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
  const { from, until } = session.view.value;
  const time = swept(session, session.bounds, down, 0).from;
  follow(down, {
    move: (dx) => session.show(swept(session, session.bounds, down, dx)),
    click: () => session.pan((time - from) / (until - from) - 0.5),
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
    click: () => {
      session.selected.value = itemAt(session, offsetX, offsetY);
    },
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
