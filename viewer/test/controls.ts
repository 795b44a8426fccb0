// The keys, the pointer and the address do what a person expects.
import assert from "node:assert/strict";
import { LANE, MS } from "./report_page";
import { assertNear, page, report, scene } from "./scene";

const addressHas = (text: string) =>
  page.waitForFunction((part) => location.hash.includes(part), text);

scene(
  "server",
  "a reload, Back and a link keep the zoom, the selection and the search",
  async () => {
    const whole = await report.view();
    await report.search("id=7");
    await page.keyboard.press("Enter");
    await addressHas("item=");
    const view = await report.view();
    await report.tab("Log");
    await page.keyboard.press("0");
    await addressHas("tab=Log");
    await addressHas(`view=${Math.round(whole.from)}_`);
    await page.goBack();
    await report.expectText("#view", "150us");
    await page.reload();
    await report.expectText("#details", /^job.*id7/);
    assertNear((await report.view()).from, view.from, 1);
    assert.equal(await page.inputValue("#search"), "id=7");
    await page.goto(`${page.url().split("#")[0]}#item=999999&view=x&tab=none`);
    await report.expectText("#details", "1 process");
    assert.deepEqual(await report.view(), whole);
  },
);

scene("server", "the theme is remembered, and flame labels can be read in both", async () => {
  for (const other of ["Dark", "Light"]) {
    await page.getByRole("button", { name: other }).click();
    await page.reload();
    await report.expectText("header button", other === "Dark" ? "Light" : "Dark");
    await report.tab("Flame graph");
    await report.expectText("#flame button", "all");
    const contrasts = await page.$$eval("#flame button", (buttons) =>
      buttons.map((button) => {
        const { color, backgroundColor } = getComputedStyle(button);
        const [a, b] = [color, backgroundColor].map((rgb) =>
          [0.2126, 0.7152, 0.0722].reduce(
            (sum, weight, at) =>
              sum + weight * ((Number(rgb.match(/\d+/g)?.[at]) / 255 + 0.055) / 1.055) ** 2.4,
            0.05,
          ),
        );
        return Math.max(a / b, b / a);
      }),
    );
    assert(Math.min(...contrasts) >= 4.5, `${contrasts}`);
  }
});

scene("server", "N goes on after Enter, and a query that is not understood says so", async () => {
  await report.search("birch");
  await page.keyboard.press("Enter");
  await page.keyboard.press("n");
  await report.expectText("#matches", "2 of 39");
  const problems = {
    "id >": "a value",
    "idd=7": "key 'idd'",
    "level>=loud": "'loud'",
    "(id=7": "')'",
  };
  for (const [query, problem] of Object.entries(problems)) {
    await report.search(query);
    await report.expectText("#matches.problem", problem);
  }
});

scene(
  "server",
  "a range shows a loss that it is inside, and goes when another span is chosen",
  async () => {
    await report.tab("Log");
    await report.drag("#ruler", 86 * MS, 88 * MS);
    await report.expectText("#log-count", /^1 line/);
    await report.expectText("#log", "1,234 records lost");
    await report.click("worker-1", 60 * MS, LANE.barUnderStates);
    await report.expectText("#log-count", "9 lines");
    await report.drag("#ruler", 86 * MS, 88 * MS);
    await page.getByLabel("Clear the range").click();
    await report.expectText("#log-count", "9 lines");
  },
);

scene("busy", "the log keeps its place, goes to its end, and says what it hides", async () => {
  await report.tab("Log");
  await page.getByLabel("Records").selectOption("Messages");
  await report.search("late", "#log-search");
  await report.expectText("#log-hidden", "Show 1 hidden record");
  await page.click("#log-hidden");
  await page.click("#log .line");
  await report.search("", "#log-search");
  await report.expectText("#log-count", "18,005 lines");
  await report.expectText("#log [aria-current=true]", "late");
  await page.getByRole("button", { name: "To the end" }).click();
  await report.expectText("#log .line", "id=5999");
});

scene("server", "the overview takes a slip for a click, and its box can be dragged", async () => {
  const box = await page.locator("#overview").boundingBox();
  assert(box);
  const drag = async (x: number, dx: number, y = 20) => {
    await page.mouse.move(box.x + x * box.width, box.y + y);
    await page.mouse.down();
    await page.mouse.move(box.x + x * box.width + dx, box.y + y, { steps: 2 });
    await page.mouse.up();
    return report.view();
  };
  const whole = await report.view();
  assert.deepEqual(await drag(0.3, 6), whole);
  const zoomed = await drag(0.1, box.width * 0.2);
  const moved = await drag(0.2, box.width * 0.1);
  assertNear(moved.from, zoomed.from + 10.2 * MS);
  assertNear(moved.until, zoomed.until + 10.2 * MS);
  await drag(0.6, 0, 4);
  await report.expectText("#details", /^(job|ledger\.add) 20/);
});

scene("server", "arrows move what has the focus, and a second click reverses a sort", async () => {
  await page.keyboard.press("w");
  const view = await report.view();
  await page.keyboard.press("?");
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("Escape");
  await report.tab("Spans");
  await page.getByRole("button", { name: /^Span/ }).click();
  await page.keyboard.press("ArrowRight");
  assert.deepEqual(await report.view(), view);
  await report.expectText("tr.name >> nth=0", /^drain/);
  await page.getByRole("button", { name: /^Span/ }).click();
  await report.expectText("tr.name >> nth=0", /^warm_up/);

  await report.tab("Log");
  await page.click("#log .line");
  await page.keyboard.press("ArrowDown");
  await report.expectText("#details", "retry 2 of 8");
});

// On a busy page, several keys arrive before the next frame. These tests send them within one task.

scene("server", "what is typed just after a search has run is kept", async () => {
  await page.$eval("#search", (box: HTMLInputElement) => {
    box.value = "birch";
    box.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
    box.value = "birch id=50";
    box.dispatchEvent(new InputEvent("input"));
  });
  await report.settled();
  assert.equal(await page.inputValue("#search"), "birch id=50");
  await report.expectText("#matches", /^1 (found|of 1)$/);
});

scene("crowd", "a key that scrolls in each frame goes the whole way", async () => {
  await page.evaluate(async () => {
    for (let presses = 0; presses < 10; presses++) {
      dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowDown" }));
      await new Promise(requestAnimationFrame);
    }
  });
  await report.settled();
  assert.equal(await page.$eval(".names", ({ scrollTop }) => scrollTop), 600);
});

scene("server", "help that is closed and at once opened again stays open", async () => {
  await page.keyboard.press("?");
  await page.locator("dialog").waitFor();
  await page.$eval("dialog", async (dialog) => {
    const press = () => dispatchEvent(new KeyboardEvent("keydown", { key: "?" }));
    const told = new Promise((resolve) => dialog.addEventListener("close", resolve));
    // The observer is called as the dialog closes, which is before the browser tells of that.
    const closed = new Promise((resolve) =>
      new MutationObserver(resolve).observe(dialog, { attributeFilter: ["open"] }),
    );
    press();
    await closed;
    press();
    await told;
  });
  await report.settled();
  assert(await page.locator("dialog").isVisible());
});
