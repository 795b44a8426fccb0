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

function dismiss({ showsHelp, range, selected }: Session): void {
  if (showsHelp.value) showsHelp.value = false;
  else if (range.value) range.value = undefined;
  else selected.value = undefined;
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

export function onKey(session: Session, event: KeyboardEvent): void {
  const isTyping = event.target instanceof Element && event.target.matches("input, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const binding = BINDINGS.find(({ keys }) => keys.includes(event.key.toLowerCase()));
  if (!binding) return;
  event.preventDefault();
  binding.act(session);
}
