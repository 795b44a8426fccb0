import type { Range } from "../data/format";
import type { Lane } from "../data/layout";
import type { Trace } from "../data/trace";
import type { Palette } from "./palette";

/** In pixels: the finest detail that is drawn. */
export const COLUMN = 2;

export const columnAt = (x: number) => Math.floor(x / COLUMN) * COLUMN;

/** A cleared canvas, in CSS pixels, with a range of time across its width. */
export class Surface {
  readonly pen: CanvasRenderingContext2D;
  readonly width: number;
  readonly height: number;
  readonly pixelsPerNanosecond: number;
  private colour = "";
  private alpha = 0;

  constructor(
    canvas: HTMLCanvasElement,
    readonly view: Range,
    readonly trace: Trace,
    readonly palette: Palette,
  ) {
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    this.pixelsPerNanosecond = this.width / (view.until - view.from);
    const [width, height] = [this.width, this.height].map((size) =>
      Math.round(size * devicePixelRatio),
    );
    if (canvas.width !== width) canvas.width = width;
    if (canvas.height !== height) canvas.height = height;
    const pen = canvas.getContext("2d");
    if (!pen) throw new Error("this browser can't draw on a canvas");
    this.pen = pen;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.font = palette.font;
    pen.textRendering = "optimizeSpeed"; // without ligatures, which turn 0x7f into 0×7f
    pen.textBaseline = "middle";
    this.fill(palette.ground, 0, 0, this.width, this.height);
  }

  /** Never far outside the canvas, where drawing loses precision. */
  x(time: number): number {
    const x = (time - this.view.from) * this.pixelsPerNanosecond;
    return Math.max(-20, Math.min(x, this.width + 20));
  }

  time(x: number): number {
    return this.view.from + x / this.pixelsPerNanosecond;
  }

  /** Setting the pen takes as long as a rectangle does, even to what it has already. */
  dip(colour: string, alpha = 1): void {
    if (colour !== this.colour) this.pen.fillStyle = colour;
    if (alpha !== this.alpha) this.pen.globalAlpha = alpha;
    this.colour = colour;
    this.alpha = alpha;
  }

  fill(colour: string, x: number, y: number, width: number, height: number, alpha = 1): void {
    this.dip(colour, alpha);
    this.pen.fillRect(x, y, width, height);
  }

  /** `y` is the middle of the line. What doesn't fit in `room` is cut. */
  write(colour: string, text: string, x: number, y: number, room = Infinity, alpha = 1): void {
    let shown = text.slice(0, room / 3);
    const width = this.pen.measureText(shown).width;
    if (width > room || shown !== text) {
      const fitting = Math.floor(shown.length * Math.min(1, room / width)) - 2;
      if (fitting < 5) return;
      shown = `${shown.slice(0, fitting)}…`;
    }
    this.dip(colour, alpha);
    this.pen.fillText(shown, x, y, Number.isFinite(room) ? room : undefined);
  }
}

/** One lane, to be painted. */
export interface Stroke {
  surface: Surface;
  lane: Lane;
  /** The lane's items, or those of them that match a search. */
  items: Uint32Array;
  top: number;
  alpha: number;
  /** Tiny items are to be seen one by one. */
  isEmphatic: boolean;
}
