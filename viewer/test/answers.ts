// What the page says of an incident.
import assert from "node:assert/strict";
import { LANE, MS } from "./report_page";
import { assertNear, page, report, scene } from "./scene";

scene(
  "killed",
  "it opens on how a process ended, and each finding leads to its place",
  async () => {
    await report.expectText("#findings > :first-child", /^server \(41\) was killed by SIGKILL/);
    await report.expectText(
      "#details",
      /Command\.\/server --port 80.*killed by SIGKILL.*CPU time50\.0ms/,
    );
    assert((await report.pixelsOf("bad", "main")) >= 40);
    await page.click("#findings .finding:has-text('disk.full') >> nth=0");
    await report.expectText("#details h2", "disk.full");
    await page.click(".last-moments .finding:has-text('in job id=2')");
    await report.expectText("#details h2", "step");
  },
);

scene("deadlock", "a deadlock is named, and leads to its waits", async () => {
  await page.click(".verdict:has-text('Deadlock') .finding:has-text('left (41/43) waits')");
  await report.expectText("#details", /^mutex wait.*"b".*Threadleft/);
});

scene(
  "compiler",
  "without spans it opens on functions and events, and shows the CPUs",
  async () => {
    await report.expectText("#hottest .line >> nth=0", "40.0%lookup");
    await report.expectText("#commonest", "2file.done");
    await report.expectText("#details", "1.50s, estimated from samples");
    await report.settled();
    const heights = await page.$eval("#overview", (canvas: HTMLCanvasElement) =>
      [0.25, 0.75].map((part) => {
        const copy = new OffscreenCanvas(1, canvas.height).getContext("2d");
        copy?.drawImage(canvas, -Math.round(canvas.width * part), 0);
        const pixels = copy?.getImageData(0, 0, 1, canvas.height);
        return pixels?.data.filter((red, at) => at % 4 === 0 && red < 200).length ?? 0;
      }),
    );
    assertNear(heights[0], 2 * heights[1], 2);
    assert(heights[1] > 8);
  },
);

scene("compiler", "functions have self and total time, however narrow their boxes", async () => {
  await report.tab("Flame graph");
  await report.expectText("#flame .narrow", "600 more 600ms");
  await report.search("LOOKUP", "#function-search");
  await report.expectText("#flame-matches", "40.0% match");
  await report.search("", "#function-search");
  await report.tab("Functions");
  await report.expectText("#functions", "parse400ms 26.7%400ms 26.7%");
  assert.deepEqual((await report.texts("#functions .name")).slice(0, 2), [
    "lookup600ms 40.0%600ms 40.0%",
    "emit500ms 33.3%500ms 33.3%",
  ]);
  await page.getByRole("button", { name: "Total" }).click();
  await report.expectText("#functions .name >> nth=0", "main0ns 0.0%1.50s 100.0%");
  await page.getByRole("button", { name: "Total" }).click();
  await report.expectText("#functions .name >> nth=0", /^pass_/);

  await page.getByRole("button", { name: "Self" }).click();
  await page.getByRole("button", { name: "emit" }).click();
  await report.expectText("#flame-zoom", "Zoomed to emit");
  assert.deepEqual(await report.texts("#flame button"), [
    "all  1.50s",
    "emit  500ms",
    "main  500ms",
  ]);
  await page.keyboard.press("Escape");
  await report.expectText("#flame button", "lookup 600ms");
  assert.equal(await page.locator("#flame-zoom").count(), 0);
});

scene(
  "server",
  "the critical path is drawn, with its tracks together and its holder marked",
  async () => {
    await page.getByText("Show it").first().click();
    await report.expectText("#path", /housekeeper.*sort_prices/);
    assert.deepEqual((await report.texts(".track > :first-child")).slice(0, 4), [
      ...["Critical path", "worker-1", "housekeeper", "server"],
    ]);
    const drawn = await report.pixelsOf("path", "housekeeper");
    assert(drawn > 1000, `${drawn} pixels of the path`);
    await page.keyboard.press("Escape");
    await report.expectText(".track >> nth=0", "server");
    assert.equal(await report.pixelsOf("bad", "housekeeper"), 0);
    await report.click("worker-1", 60 * MS, LANE.barUnderStates + 2 * LANE.barHeight);
    await report.expectText("#details", /^mutex wait/);
    assert((await report.pixelsOf("bad", "housekeeper")) > 0);
  },
);

scene("server", "a span leads to its own flame graph", async () => {
  await report.click("housekeeper", 60 * MS, LANE.barUnderStates);
  await page.getByRole("button", { name: "Its flame graph" }).click();
  await report.expectText("#flame button", "all 20.0ms");
  await report.expectText(".chip", "21.0ms from 0.049s");
});

scene("busy", "the heat map picks an outlier or a range", async () => {
  await report.tab("Heat map");
  const box = await page.locator("#heat").boundingBox();
  assert(box);
  await page.mouse.click(box.x + box.width * 0.503, box.y + 4);
  await report.expectText("#details", /^job 1\.50ms.*id3000/);
  await page.mouse.move(box.x + box.width * 0.1, box.y + 50);
  await page.mouse.down();
  await page.mouse.move(box.x + box.width * 0.2, box.y + 50);
  await page.mouse.up();
  await report.expectText(".chip", /^1\.2\ds from 1\.1s/);
});

scene("busy", "zoomed out, what stands out is what a click selects", async () => {
  assert((await report.pixelsOf("warn", "worker")) >= 30);
  await report.click("worker", 5980 * MS, LANE.bar);
  await report.expectText("#details", /^job 1\.50ms/);
  await report.click("logger", 9020 * MS, 8);
  await report.expectText("#details h2", "late");
  await page.mouse.move(...(await report.point("depth", 3015 * MS, 20)));
  await report.expectText("[role=tooltip]", "depth90");
  await page.keyboard.press("w");
  await page.locator("[role=tooltip]").waitFor({ state: "detached" });
});

scene("busy", "a wait's median is of waits for the same lock", async () => {
  await report.click("waiter", 5050 * MS, LANE.bar);
  await report.expectText("#details", /cache_lock.*Median100ms of such waits/);
  assert((await report.pixelsOf("bad", "logger")) > 0);
});

scene("big --limit 4000", "a summarised flame graph says when its shares are wrong", async () => {
  await report.tab("Flame graph");
  await report.expectText("#flame button", "all 600ms");
  assert.equal(await page.locator(".caveat").count(), 0);
  await page.getByLabel("Weight").selectOption("Time in spans");
  await report.expectText(".caveat", "not those of the trace");
});
