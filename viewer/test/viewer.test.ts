import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setting } from "../tools/chromium";
import "./answers";
import "./controls";
import { LANE, lookback, MS, writeReport } from "./report_page";
import { assertNear, page, report, scene } from "./scene";

scene("server", "each kind of record is on its track, with details on a click", async () => {
  assert.deepEqual(await report.texts(".track > :first-child"), [
    ...["server", "queue.depth", "request"],
    ...["main", "worker-1", "worker-2", "housekeeper"],
  ]);
  const nested = (depth: number) => LANE.barUnderStates + depth * LANE.barHeight;
  const clicks: [string, number, number, RegExp][] = [
    ["worker-1", 60, nested(0), /^job 20\.1ms.*id50customer"birch"/],
    ["worker-1", 60, nested(1), /^ledger\.add 20\.0ms.*Insidejob 20\.1ms/],
    ["worker-1", 60, nested(2), /^mutex wait.*"ledger_lock".*Stack.*waiter/],
    ["worker-1", 60, LANE.states, /^blocked 20\.0ms/],
    ["housekeeper", 73, LANE.states, /^pre-empted 4\.00ms/],
    ["queue.depth", 70, 20, /^queue\.depth value12\.5/],
    [
      "request",
      20,
      LANE.bar,
      /span_id18446744073709551615path"\/orders"status200.*Ended onworker-2/,
    ],
    ["main", 100, 8, /^shutdown .*2026-12-25T09:30:00\.100000000Z/],
    ["worker-2", 30, 26, /messageretry 3 of 8.*src\/db\.cpp:88/],
    ["worker-2", 87, 40, /count1234.*cause"full"/],
    ["worker-2", 2, LANE.bar, /^warm_up ≥ 5\.00ms.*begin is not in the trace/],
    ["worker-2", 99.5, LANE.bar, /^drain ≥ 1\.00ms.*end is not in the trace/],
  ];
  for (const [track, time, depth, expected] of clicks) {
    await report.click(track, time * MS, depth);
    await report.expectText("#details", expected);
  }
  await report.expectText("#notices", "1,234 records lost: 1,234 full");
});

scene("server", "the wheel, drags and keys zoom and pan", async () => {
  const whole = await report.view();
  const [x, y] = await report.point("worker-1", 25 * MS, LANE.bar);
  await page.mouse.move(x, y);
  await page.mouse.wheel(0, -400);
  await report.expectText("#view", /^3\d\.\dms/);
  assertNear(await report.x(25 * MS), x, 4);

  const { from } = await report.view();
  await report.drag("#tracks", 30 * MS, 20 * MS);
  assertNear((await report.view()).from, from + 10 * MS);

  await page.keyboard.press("0");
  assert.deepEqual(await report.view(), whole);
  await report.drag("#overview", 40 * MS, 70 * MS);
  await page.keyboard.press("w");
  await page.keyboard.press("d");
  assertNear((await report.view()).from, 48 * MS);
  assertNear((await report.view()).until, 68 * MS);
});

scene("server", "the span table and its explanations agree with stats and explain", async () => {
  await report.tab("Spans");
  const job = page.locator("tr.name", { has: page.getByRole("button", { name: /^job$/ }) });
  const figures = ["job", "79", "27.9ms", "100us", "20.1ms", "20.1ms", "20.1ms", ""];
  assert.deepEqual(await job.locator("td").allTextContents(), figures);

  await page.locator(".slowest .line").first().click();
  const { verdict } = JSON.parse(lookback("explain", "server", "job", "--json").stdout);
  assert.match(verdict, /ledger_lock, which housekeeper.*sort_prices/);
  assert.deepEqual(await report.texts("#details .verdict"), [verdict]);
  await report.expectText("#evidence tr", /waiting for a lock20\.0ms99\.4%/);
  await report.expectText(".holder", /housekeeper.*sort_prices/);
  const { from, until } = await report.view();
  assert(from < 50 * MS && until > 70.1 * MS && until - from < 40 * MS);
});

scene("server", "the command shown for any other span explains that span", async () => {
  await report.click("worker-1", 33.05 * MS, LANE.barUnderStates);
  const [command] = await report.texts(".command");
  const PATH = `${dirname(setting("LOOKBACK_COMMAND"))}:${process.env.PATH}`;
  const options = { cwd: setting("REPORT_SCENES"), env: { PATH }, encoding: "utf8" } as const;
  assert.match(spawnSync("sh", ["-c", command], options).stdout, /this job .* id=33 /);
});

scene("server", "a search counts its matches and steps through them", async () => {
  const counts = {
    BIRCH: 39,
    "id=5": 1,
    'customer == "alder" && id=7': 1,
    "name=job duration > 10 ms": 1,
    "job.price <41us": 79,
    '"retry 3"': 1,
    sort_prices: 20,
    "(*[": 0,
    "ID=7": 1,
    "id = 7": 1,
    "id>97": 2,
    "id!=7": 78,
    'customer == "b*" && !(id < 90 || id & 2)': 2,
    "level >= warn": 9,
    "duration >= 20ms and name != job": 3,
    "thread=worker-2 retry": 8,
  };
  for (const [query, count] of Object.entries(counts)) {
    await report.search(query);
    await page.keyboard.press("Enter");
    await report.expectText("#matches", new RegExp(count ? ` of ${count}$` : "^0 found"));
  }
  await report.search("ledger.add");
  await page.keyboard.press("Enter");
  await report.search("birch");
  await page.keyboard.press("Enter");
  await report.expectText("#details", /id72/);
  await page.keyboard.press("Shift+Enter");
  await report.expectText("#details", /id50/);
});

scene("server", "the flame graph is of the selected range", async () => {
  await report.tab("Flame graph");
  await report.expectText("#flame button", "all 22.0ms");
  await report.expectText("#flame button", "price_of 2.00ms");
  await report.drag("#ruler", 45 * MS, 60 * MS);
  await report.expectText("#flame button", "all 10.0ms");
  assert.deepEqual(
    await report.texts("#flame button"),
    ["all", "main", "Ledger::compact", "sort_prices", "std::sort"].map((name) => `${name}  10.0ms`),
  );
  await page.getByLabel("Library code").check();
  await report.expectText("#flame button", "std::less 10.0ms");
  await page.getByLabel("Library code").blur();
  await page.keyboard.press("Escape");
  await page.getByLabel("Weight").selectOption("Time in spans");
  await page.getByLabel("Thread").selectOption("worker-1 (41/43)");
  await report.expectText("#flame button", "all 27.9ms");
  await report.expectText("#flame button", "job.price 3.16ms");
});

scene("server", "the log is searched, and a line leads to the timeline", async () => {
  await report.tab("Log");
  await report.expectText("#log-count", "9 lines");
  await report.search("retry 7", "#log-search");
  await report.expectText("#log-count", /^1 line/);
  await page.click("#log .line");
  await report.expectText("#details", "retry 7 of 8");
  const { from, until } = await report.view();
  assertNear((from + until) / 2, 70 * MS);
});

scene("server", "spans are painted, in the system's theme or the chosen one", async () => {
  const span = await report.point("housekeeper", 69 * MS, LANE.barUnderStates);
  const gap = await report.point("housekeeper", 25 * MS, LANE.barUnderStates);
  assert.deepEqual(await report.colourAt(gap), [255, 255, 255]);
  const light = await report.colourAt(span);
  assert.notDeepEqual(light, [255, 255, 255]);

  await page.emulateMedia({ colorScheme: "dark" });
  await report.expectText("header button", "Light");
  assert(Math.max(...(await report.colourAt(gap))) < 50);
  await page.getByRole("button", { name: "Light" }).click();
  assert.deepEqual(await report.colourAt(span), light);
  await page.emulateMedia({ colorScheme: "light" });
});

scene("hostile", "recorded text stays text", async () => {
  const markup = "</script><script>document.title='owned'</script><!--<img src=x onerror=alert(1)>";
  const asName = `${markup}\ufffd\\x1b[2J\\t\\n\\u202e größe`;
  const asValue = asName.replace("\ufffd", "\\xff");
  await report.expectText(".track", asName);
  await report.tab("Spans");
  await report.expectText("tr.name", asName);
  await page.click(".slowest .line");
  await report.expectText("#details .verdict", asName);
  await report.expectText("#details dl", `${asName}"${asValue}"after7`);
  await report.tab("Flame graph");
  await report.expectText("#flame button", asName);
  await report.tab("Log");
  await report.expectText("#log .line", `said ${asValue}`);
  assert.equal(await page.title(), "hostile – Lookback");
  assert.equal(await page.locator("img, #page script").count(), 0);
});

scene(
  "big --limit 4000",
  "a big trace is summarised but for its slowest spans and its end",
  async () => {
    await report.expectText("#notices", "Summarised");
    await report.tab("Spans");
    await report.expectText("tr.name", /^job6,000/);
    await report.tab("Flame graph");
    await report.expectText("#flame button", "all 600ms");
    await report.click("worker", 3000 * MS, LANE.bar);
    await report.expectText("#details", /\d+ records, not shown one by one/);

    const kept = { "id=1000": 1, "id=5999": 1, "id=3000": 0, "value=777": 1, "disk slow": 1 };
    for (const [query, count] of Object.entries(kept)) {
      await report.search(query);
      await page.keyboard.press("Enter");
      await report.expectText("#matches", count ? "1 of 1" : "0 found");
    }
    await report.search("id=1000");
    await page.keyboard.press("Enter");
    await page.locator("#search").blur();
    await page.keyboard.press("m");
    await report.tab("Log");
    await page.getByLabel("Records").selectOption("All records");
    await report.search("name=step", "#log-search");
    await report.expectText("#log-count", /^50 lines/);
    await page.keyboard.press("Escape");
    await page.keyboard.press("Escape");
    await report.expectText("#log-count", /^[\d,]+ lines, without/);
    const [lines] = await report.texts("#log-count");
    assert(Number(lines.replace(/\D/g, "")) < 4000);
  },
);

scene("deadlock", "a span that never ended is explained", async () => {
  await page.getByText("Show it").click();
  await report.expectText("#details", /^transfer ≥ 49\.0ms.*a deadlock/);
});

scene("wrapped", "a ring that has wrapped opens where its busy threads begin", async () => {
  const hour = 3_600_000 * MS;
  await report.click("worker", hour + 50.5 * MS, LANE.bar);
  await report.expectText("#details", /^job 900us.*T10:30:00\.050000000Z/);
  await report.click("worker", hour - 5 * MS, 28);
  await report.expectText("#details", /count1000000.*"overwritten".*T09:29:59\.0/);
});

scene("crowd", "a match among hundreds of threads is scrolled into view", async () => {
  assert((await page.locator(".track").count()) < 50);
  await page.click(".process");
  await report.expectText(".names", /^server41$/);
  await report.search("thread-587");
  await page.keyboard.press("Enter");
  await report.expectText(".track", "thread-587");
  await page.locator("#search").blur();
  await page.keyboard.press("Escape");
  await report.click("thread-587", 487.5 * MS, LANE.bar);
  await report.expectText("#details", "thread-587 (41/587)");
});

scene("deadlock hostile", "equal pids in two sources are two processes", async () => {
  assert.deepEqual((await report.texts(".process .note")).sort(), [
    "41 in deadlock",
    "41 in hostile",
  ]);
});

scene("server --events job --filter id>90", "a selection picks whole spans", async () => {
  await report.tab("Spans");
  assert.deepEqual(await report.texts("tr.name > :nth-child(-n+2)"), ["job", "9"]);
});

scene("damaged", "a damaged trace shows what is sound, and says so", async () => {
  await report.expectText("#notices [role=alert]", "Damaged");
  const [{ count }] = JSON.parse(lookback("stats", "damaged", "--json").stdout).spans;
  assert(count > 400 && count < 500);
  await report.tab("Spans");
  await report.expectText("tr.name", new RegExp(`^job${count}`));
});

scene("only_lost", "a trace of losses alone shows them", async () => {
  await report.click("worker", 2 * MS, LANE.bar);
  await report.expectText("#details", "count9");
  await report.tab("Flame graph");
  await report.expectText(".empty", "no samples");
});

scene("empty", "an empty trace says so, and a page with damaged data does too", async () => {
  await report.expectText("#page", "There are no records");
  const file = writeReport("server");
  writeFileSync(file, readFileSync(file, "utf8").replace(/(id="items">.{40}).{8}/, "$1"));
  await report.open(file);
  await report.expectText("[role=alert]", "can't be opened");
});
