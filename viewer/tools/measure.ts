// Prints, as JSON, how long a report takes to open and how smoothly it pans.
//
// usage: node build/tools/measure.js PAGE.html
import { pathToFileURL } from "node:url";
import { launch } from "./chromium";

const FRAMES = 90;

/** In the page: pans at every frame, back and forth, and gives the frames a second. */
async function panningRate(frames: number): Promise<number> {
  const canvas = document.querySelector("#tracks");
  const view = document.querySelector<HTMLElement>("#view");
  const nextFrame = () => new Promise(requestAnimationFrame);
  await nextFrame();
  const began = performance.now();
  for (let frame = 0; frame < frames; frame++) {
    const before = view?.dataset.from;
    canvas?.dispatchEvent(new WheelEvent("wheel", { deltaX: frame % 20 < 10 ? 3 : -3 }));
    await nextFrame();
    if (view?.dataset.from === before) throw new Error("the view did not move");
  }
  return (1000 * frames) / (performance.now() - began);
}

/** In the page: notes when the first frame is out, since polling from outside would notice late. */
function markOpening(): void {
  const observer = new MutationObserver(() => {
    observer.disconnect();
    setTimeout(() => {
      document.body.dataset.opened = String(performance.now());
    });
  });
  observer.observe(document, { subtree: true, attributeFilter: ["data-state"] });
}

const browser = await launch();
try {
  const page = await browser.newPage({ viewport: { width: 1920, height: 1080 } });
  await page.addInitScript(markOpening);
  await page.goto(pathToFileURL(process.argv[2]).href, { waitUntil: "commit" });
  const body = await page.waitForSelector("body[data-opened]", { timeout: 300_000 });
  const seconds = Number(await body.getAttribute("data-opened")) / 1000;
  const notices = await page.textContent("#notices");
  if (notices) throw new Error(`the page lacks some records: ${notices}`);

  // From two thirds of the trace in view down to single spans.
  const rates = [];
  for (const presses of [1, 4, 4, 4, 4]) {
    for (let press = 0; press < presses; press++) await page.keyboard.press("w");
    rates.push(await page.evaluate(panningRate, FRAMES));
  }
  console.log(JSON.stringify({ seconds, frames_per_second: rates }));
} finally {
  await browser.close();
}
