// Keeps what the user is looking at in the page's address, for a reload, for Back and for a link.
import { batch, effect } from "@preact/signals";
import type { Range } from "./data/format";
import { type Session, TABS } from "./session";

// A drag or a turn of the wheel is one step for Back.
const PAUSE_MS = 300;

const rangeText = (range?: Range) =>
  range && `${Math.round(range.from)}_${Math.round(range.until)}`;

function rangeIn(text: string | null): Range | undefined {
  const [from, until] = (text ?? "").split("_").map(Number);
  return Number.isFinite(until - from) && from <= until ? { from, until } : undefined;
}

function addressOf(session: Session): string {
  const { profile } = session;
  const parts = {
    view: rangeText(session.view.value),
    range: rangeText(session.range.value),
    item: session.selected.value,
    path: session.gathered.value,
    scroll: session.scroll.value || undefined,
    search: session.query.value || undefined,
    tab: session.tab.value,
    weight: profile.chosen.value || undefined,
    thread: profile.thread.value < 0 ? undefined : profile.thread.value,
    up: profile.isBottomUp.value || undefined,
    libraries: profile.showsLibraries.value || undefined,
  };
  const words = new URLSearchParams();
  for (const [key, value] of Object.entries(parts)) {
    if (value !== undefined) words.set(key, String(value));
  }
  for (const name of profile.zoom.value) words.append("zoom", name);
  return `#${words}`;
}

/** An address may be of another report, so whatever doesn't fit this one is left out. */
function adopt(session: Session, address: string): void {
  const { profile, trace } = session;
  const words = new URLSearchParams(address.slice(1));
  const placeAmong = (size: number, key: string) => {
    const place = Number(words.get(key) ?? Number.NaN);
    return Number.isInteger(place) && place >= 0 && place < size ? place : undefined;
  };
  batch(() => {
    session.show(rangeIn(words.get("view")) ?? session.bounds);
    session.range.value = rangeIn(words.get("range"));
    session.selected.value = placeAmong(trace.count, "item");
    session.gather(placeAmong(trace.count, "path"));
    session.scrollTo(placeAmong(Infinity, "scroll") ?? 0);
    session.query.value = words.get("search") ?? "";
    session.tab.value = TABS.find((tab) => tab === words.get("tab")) ?? TABS[0];
    profile.chosen.value = placeAmong(profile.views.length, "weight") ?? 0;
    profile.thread.value = placeAmong(trace.facts.threads.length, "thread") ?? -1;
    profile.isBottomUp.value = words.has("up");
    profile.showsLibraries.value = words.has("libraries");
    profile.zoom.value = words.getAll("zoom");
  });
}

export function followAddress(session: Session): void {
  const opening = addressOf(session);
  let shown = opening;
  const follow = () => {
    adopt(session, location.hash || opening);
    shown = addressOf(session);
  };
  if (location.hash) follow();
  addEventListener("popstate", follow);
  effect(() => {
    const address = addressOf(session);
    const timer = setTimeout(() => {
      if (address === shown) return;
      shown = address;
      try {
        history.pushState(null, "", address);
      } catch {
        // A page in a sandboxed frame has no address of its own.
      }
    }, PAUSE_MS);
    return () => clearTimeout(timer);
  });
}
