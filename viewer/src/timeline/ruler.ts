import type { Range } from "../data/format";
import { duration, offset } from "../words";
import type { Surface } from "./surface";

const LEAST_GAP = 110; // between ticks, in pixels

export function ticksOf(surface: Surface): { step: number; times: number[] } {
  const least = Math.max(1, LEAST_GAP / surface.pixelsPerNanosecond);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const first = Math.ceil(surface.view.from / step);
  const length = Math.max(0, Math.floor(surface.view.until / step) - first + 1);
  return { step, times: Array.from({ length }, (_, at) => (first + at) * step) };
}

export function paintRuler(surface: Surface, range: Range | undefined): void {
  const { palette, height } = surface;
  const { step, times } = ticksOf(surface);
  for (const time of times) {
    const x = Math.round(surface.x(time));
    surface.fill(palette.line, x, 4, 1, height);
    surface.write(palette.faint, offset(time, step), x + 5, height / 2 + 1);
  }
  if (!range) return;
  const [left, right] = [surface.x(range.from), surface.x(range.until)];
  const label = duration(range.until - range.from);
  const width = surface.pen.measureText(label).width + 10;
  const x = (left + right - width) / 2;
  surface.fill(palette.accent, left, height - 3, right - left + 1, 3);
  if (right < 0 || left > surface.width) return;
  surface.fill(palette.accent, x, 3, width, height - 3);
  surface.write(palette.ground, label, x + 5, height / 2 + 1);
}
