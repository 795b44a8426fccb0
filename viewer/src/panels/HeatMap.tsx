import { useComputed, useSignal, useSignalEffect } from "@preact/signals";
import { useRef } from "preact/hooks";
import { HEAT_COLUMNS, type Heat, heatOf } from "../data/heat";
import { outliersOf } from "../data/outliers";
import { isSpan } from "../data/trace";
import type { Session } from "../session";
import { useSize } from "../size";
import { follow } from "../timeline/gestures";
import { readPalette } from "../timeline/palette";
import { ticksOf } from "../timeline/ruler";
import { Surface } from "../timeline/surface";
import { paintRange } from "../timeline/tracks";
import { count, duration, offset } from "../words";
import { RangeChip } from "./RangeChip";

const MOST_NAMES_LISTED = 2000;
// In pixels.
const AXIS = 16;
const LEAST_LABEL_GAP = 24;
const REACH = 6;

/** The shade is logarithmic, so that a single slow span shows beside thousands. */
function paintHeat(surface: Surface, { rows, floorOf, counts }: Heat): void {
  const { palette, width } = surface;
  const height = surface.height - AXIS;
  const [across, up] = [width / HEAT_COLUMNS, height / rows];
  const peak = Math.log1p(Math.max(...counts));
  for (let row = 0; row < rows; row += Math.ceil(LEAST_LABEL_GAP / up)) {
    const [label, y] = [duration(floorOf(row)), height - row * up];
    surface.fill(palette.line, 0, y - 1, width, 1);
    surface.write(palette.faint, label, 0, y - 7);
  }
  counts.forEach((spans, cell) => {
    if (spans === 0) return;
    const [x, y] = [
      (cell % HEAT_COLUMNS) * across,
      height - (Math.floor(cell / HEAT_COLUMNS) + 1) * up,
    ];
    surface.fill(palette.accent, x, y, across - 1, up - 1, 0.3 + (0.7 * Math.log1p(spans)) / peak);
  });
  const { step, times } = ticksOf(surface);
  for (const time of times) {
    surface.fill(palette.line, surface.x(time), height, 1, AXIS);
    surface.write(palette.faint, offset(time, step), surface.x(time) + 4, height + AXIS / 2);
  }
}

/** The cell under the pointer or, if that is empty, one that is very near. */
function cellAt(
  { rows, counts }: Heat,
  canvas: HTMLElement,
  x: number,
  y: number,
): number | undefined {
  const near = [0, -REACH, REACH];
  return near
    .flatMap((dx) => near.map((dy) => [x + dx, y + dy]))
    .filter(([across]) => across >= 0 && across < canvas.clientWidth)
    .map(
      ([across, down]) =>
        Math.floor((1 - down / (canvas.clientHeight - AXIS)) * rows) * HEAT_COLUMNS +
        Math.floor((across / canvas.clientWidth) * HEAT_COLUMNS),
    )
    .find((cell) => counts[cell] > 0);
}

function firstName({ trace, selected }: Session, names: string[]): string {
  const item = [selected.peek(), ...outliersOf(trace)].find(
    (each) => each !== undefined && isSpan(trace.typeOf(each).kind),
  );
  return item === undefined ? names[0] : trace.typeOf(item).name;
}

export function HeatMap({ session }: { session: Session }) {
  const { trace, bounds } = session;
  const names = useComputed(() =>
    trace.facts.stats.spans
      .toSorted((a, b) => b.count - a.count)
      .slice(0, MOST_NAMES_LISTED)
      .map(({ name }) => name),
  ).value;
  const name = useSignal(firstName(session, names));
  const heat = useComputed(() => heatOf(trace, name.value, bounds));
  const pointed = useSignal<number | undefined>(undefined);
  const canvas = useRef<HTMLCanvasElement>(null);
  const size = useSignal({ width: 0, height: 0 });
  useSize(canvas, size);
  useSignalEffect(() => {
    if (size.value.width === 0 || !canvas.current) return;
    const surface = new Surface(
      canvas.current,
      bounds,
      trace,
      readPalette([], session.isDark.value),
    );
    if (heat.value) paintHeat(surface, heat.value);
    if (session.range.value) paintRange(surface, session.range.value);
  });
  if (names.length === 0)
    return <p class="empty">There are no spans. LOOKBACK_SPAN records one.</p>;

  const cellUnder = ({ offsetX, offsetY }: PointerEvent) =>
    heat.value && canvas.current ? cellAt(heat.value, canvas.current, offsetX, offsetY) : undefined;
  const press = (down: PointerEvent) => {
    const cell = cellUnder(down);
    const { offsetX } = down;
    const timeAt = (x: number) =>
      bounds.from + ((bounds.until - bounds.from) * x) / size.value.width;
    follow(down, {
      move: (dx) => {
        const [from, until] = [
          timeAt(offsetX + Math.min(dx, 0)),
          timeAt(offsetX + Math.max(dx, 0)),
        ];
        session.range.value = { from, until };
        session.frame({ from, until });
      },
      click: () => cell !== undefined && heat.value && session.reveal(heat.value.slowest[cell]),
    });
  };
  const hint = () => {
    const [cells, cell] = [heat.value, pointed.value];
    if (!cells) return "None has both its begin and its end here.";
    if (cell === undefined || !cells.counts[cell])
      return "Click for the slowest span of a cell, or drag for a range.";
    return `${count(cells.counts[cell], "span")}, the slowest ${trace.lengthText(cells.slowest[cell])}`;
  };
  return (
    <>
      <div class="tools">
        <select
          aria-label="Span"
          value={name.value}
          onChange={({ currentTarget }) => {
            name.value = currentTarget.value;
          }}
        >
          {[...new Set([...names, name.value])].map((each) => (
            <option key={each} value={each}>
              {each}
            </option>
          ))}
        </select>
        <RangeChip session={session} />
        <output id="heat-hint" class="faint">
          {hint()}
        </output>
      </div>
      {trace.facts.windows && (
        <p class="caveat" role="alert">
          This shows only the time that is not summarised, which is around the slowest spans.
        </p>
      )}
      <div class="heat">
        <canvas
          id="heat"
          ref={canvas}
          onPointerDown={press}
          onPointerMove={(event) => {
            pointed.value = cellUnder(event);
          }}
          onPointerLeave={() => {
            pointed.value = undefined;
          }}
        />
      </div>
    </>
  );
}
