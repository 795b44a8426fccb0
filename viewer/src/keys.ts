import type { Session } from "./session";

interface Binding {
  keys: string[];
  act: (session: Session) => void;
}

function focusOnSelection(session: Session): void {
  const { selected, range } = session;
  if (selected.value !== undefined) session.reveal(selected.value);
  else if (range.value) session.frame(range.value);
}

function selectTimeOfItem({ selected, range, trace }: Session): void {
  const item = selected.value;
  if (item === undefined || trace.durationOf(item) === 0) return;
  range.value = { from: trace.columns.start[item], until: trace.columns.end[item] };
}

function dismiss(session: Session): void {
  const { showsHelp, range, selected, profile } = session;
  if (showsHelp.value) showsHelp.value = false;
  else if (session.tab.value === "Flame graph" && profile.zoom.value.length > 0)
    profile.zoom.value = [];
  else if (range.value) range.value = undefined;
  else {
    selected.value = undefined;
    session.gather(undefined);
  }
}

function toggleHelp({ showsHelp }: Session): void {
  showsHelp.value = !showsHelp.value;
}

const BINDINGS: Binding[] = [
  { keys: ["w", "+", "="], act: (session) => session.zoom(2 / 3) },
  { keys: ["s", "-"], act: (session) => session.zoom(3 / 2) },
  { keys: ["a", "arrowleft"], act: (session) => session.pan(-0.15) },
  { keys: ["d", "arrowright"], act: (session) => session.pan(0.15) },
  { keys: ["arrowup"], act: (session) => session.scrollTo(session.scroll.value - 60) },
  { keys: ["arrowdown"], act: (session) => session.scrollTo(session.scroll.value + 60) },
  { keys: ["0"], act: (session) => session.show(session.bounds) },
  { keys: ["f"], act: focusOnSelection },
  { keys: ["m"], act: selectTimeOfItem },
  { keys: [","], act: (session) => session.stepAlongLane(-1) },
  { keys: ["."], act: (session) => session.stepAlongLane(1) },
  { keys: ["/"], act: () => document.querySelector<HTMLInputElement>("#search")?.select() },
  { keys: ["n"], act: (session) => session.stepThroughMatches(1) },
  { keys: ["p"], act: (session) => session.stepThroughMatches(-1) },
  { keys: ["escape"], act: dismiss },
  { keys: ["?"], act: toggleHelp },
];

/** Whether the key belongs to whatever has the focus. */
function isTaken(session: Session, { target, key }: KeyboardEvent): boolean {
  if (!(target instanceof Element)) return false;
  if (session.showsHelp.value) return key !== "Escape" && key !== "?";
  if (target.matches("input:not([type=checkbox]), select")) return true;
  if (key === "Enter") return target.matches("button, summary");
  return key.startsWith("Arrow") && target.closest(".drawer, #notices") !== null;
}

export function onKey(session: Session, event: KeyboardEvent): void {
  if (isTaken(session, event) || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key === "Enter" ? (event.shiftKey ? "p" : "n") : event.key.toLowerCase();
  const binding = BINDINGS.find(({ keys }) => keys.includes(key));
  if (!binding) return;
  event.preventDefault();
  binding.act(session);
}
