// Writes a report with the real command, and uses it as a person does.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { BrowserContext, Page } from "playwright-core";
import { setting } from "../tools/chromium";

export const MS = 1e6;

/** The middle of each lane from the top of a track, with and without a strip of states. */
export const LANE = { states: 6, bar: 12, barUnderStates: 18, barHeight: 18 };

export function lookback(...words: string[]) {
  const cwd = setting("REPORT_SCENES");
  return spawnSync(setting("LOOKBACK_COMMAND"), words, { cwd, encoding: "utf8" });
}

let reportsWritten = 0;

export function writeReport(...words: string[]): string {
  const file = join(setting("REPORT_SCENES"), `${reportsWritten++}.html`);
  const { status, stderr } = lookback("report", ...words, "-o", file);
  assert.equal(status, words.includes("damaged") ? 3 : 0, stderr);
  return file;
}

export class ReportPage {
  /** Errors, warnings, dialogs and requests. */
  readonly complaints: string[] = [];

  private constructor(readonly page: Page) {}

  static async create(context: BrowserContext): Promise<ReportPage> {
    const report = new ReportPage(await context.newPage());
    const { page, complaints } = report;
    page.on("console", (message) => complaints.push(`console: ${message.text()}`));
    page.on("pageerror", (error) => complaints.push(`error: ${error.stack}`));
    page.on("dialog", (dialog) => complaints.push(`dialog: ${dialog.message()}`));
    page.on("request", (request) => {
      if (!request.isNavigationRequest()) complaints.push(`request: ${request.url()}`);
    });
    return report;
  }

  async open(file: string): Promise<void> {
    await this.page.goto(pathToFileURL(file).href);
    await this.page.waitForSelector("body[data-state]");
  }

  /** Waits until an element's text matches, and fails with the text that it had instead. */
  async expectText(selector: string, expected: string | RegExp): Promise<void> {
    const element = this.page.locator(selector);
    await element
      .filter({ hasText: expected })
      .first()
      .waitFor()
      .catch(async () => {
        assert.fail(`${selector} lacks ${expected}: ${await element.allTextContents()}`);
      });
  }

  texts(selector: string): Promise<string[]> {
    return this.page.locator(selector).allTextContents();
  }

  view(): Promise<{ from: number; until: number }> {
    return this.page.$eval("#view", ({ dataset }: HTMLElement) => ({
      from: Number(dataset.from),
      until: Number(dataset.until),
    }));
  }

  async x(time: number): Promise<number> {
    const box = await this.page.locator("#tracks").boundingBox();
    const { from, until } = await this.view();
    assert(box);
    return box.x + ((time - from) / (until - from)) * box.width;
  }

  async point(track: string, time: number, depth: number): Promise<[number, number]> {
    const box = await this.page.locator(".track", { hasText: track }).first().boundingBox();
    assert(box);
    return [await this.x(time), box.y + depth];
  }

  async click(track: string, time: number, depth: number): Promise<void> {
    await this.page.mouse.click(...(await this.point(track, time, depth)));
  }

  async drag(canvas: string, from: number, until: number): Promise<void> {
    const box = await this.page.locator(canvas).boundingBox();
    const [left, right] = [await this.x(from), await this.x(until)];
    assert(box);
    await this.page.mouse.move(left, box.y + 10);
    await this.page.mouse.down();
    await this.page.mouse.move(right, box.y + 10, { steps: 2 });
    await this.page.mouse.up();
  }

  /** Red, green and blue of the tracks' canvas, once it has been painted. */
  async colourAt(point: [number, number]): Promise<number[]> {
    return this.page.$eval(
      "#tracks",
      async (canvas: HTMLCanvasElement, [x, y]) => {
        await new Promise(requestAnimationFrame);
        const { left, top } = canvas.getBoundingClientRect();
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy?.drawImage(canvas, Math.round(left - x), Math.round(top - y));
        return [...(copy?.getImageData(0, 0, 1, 1).data.slice(0, 3) ?? [])];
      },
      point,
    );
  }

  async settled(): Promise<void> {
    await this.page.evaluate(() => new Promise(requestAnimationFrame));
  }

  /** How many pixels of a track have exactly the colour of a variable of the style sheet. */
  async pixelsOf(variable: string, track: string): Promise<number> {
    const box = await this.page.locator(".track", { hasText: track }).first().boundingBox();
    assert(box);
    await this.settled();
    return this.page.$eval(
      "#tracks",
      (canvas: HTMLCanvasElement, { y, height, name }) => {
        const copy = new OffscreenCanvas(canvas.width, height).getContext("2d");
        copy?.drawImage(canvas, 0, canvas.getBoundingClientRect().top - y);
        const pixels = new Uint32Array(
          copy?.getImageData(0, 0, canvas.width, height).data.buffer ?? new ArrayBuffer(0),
        );
        const hex = getComputedStyle(canvas).getPropertyValue(`--${name}`).slice(1);
        const wanted = Number.parseInt(`ff${hex.slice(4)}${hex.slice(2, 4)}${hex.slice(0, 2)}`, 16);
        return pixels.filter((pixel) => pixel === wanted).length;
      },
      { ...box, name: variable },
    );
  }

  async search(query: string, box = "#search"): Promise<void> {
    await this.page.fill(box, query);
  }

  async tab(name: string): Promise<void> {
    await this.page.getByRole("tab", { name }).click();
  }
}
