// One browser for all tests. The traces are those of tests/report/scenes.hpp.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch } from "../tools/chromium";
import { MS, ReportPage, writeReport } from "./report_page";

const browser = await launch();
const context = await browser.newContext({ viewport: { width: 1400, height: 1000 } });
context.setDefaultTimeout(Number(process.env.PATIENCE_MS ?? 120_000));
export const report = await ReportPage.create(context);
export const { page } = report;
after(() => browser.close());

const files = new Map<string, string>();

/** Every test also checks that the page logs nothing and requests nothing. */
export function scene(words: string, promise: string, body: () => Promise<void>): void {
  test(promise, async () => {
    const file = files.get(words) ?? writeReport(...words.split(" "));
    files.set(words, file);
    await report.open(file);
    await body();
    assert.deepEqual(report.complaints.splice(0), []);
  });
}

export function assertNear(actual: number, expected: number, tolerance = 0.3 * MS): void {
  assert(Math.abs(actual - expected) <= tolerance, `${actual} is not near ${expected}`);
}
