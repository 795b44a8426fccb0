import { useLayoutEffect, useRef } from "preact/hooks";
import type { Session } from "../session";

const SECTIONS: Record<string, [string, string][]> = {
  Pointer: [
    ["wheel", "zoom; over the names, scroll"],
    ["drag", "pan and scroll"],
    ["click", "details; twice, zoom to it"],
    ["Shift+drag", "select a range, as on the ruler"],
  ],
  Keys: [
    ["W S", "zoom in and out"],
    ["A D ← →", "pan"],
    ["↑ ↓", "scroll"],
    ["0", "show all"],
    ["F", "zoom to what is selected"],
    ["M", "select the selected span's range"],
    [", .", "previous and next in its lane"],
    ["/", "search"],
    ["N P", "next and previous match"],
    ["Esc", "undo the flame graph's zoom, then select nothing"],
  ],
  Search: [
    ["cedar", "in a name, value, thread or stack"],
    ['"is empty"', "a phrase"],
    ["id=7", "a field, name, level, thread, tid or pid"],
    ["items>99", "also !=, <, <= and >="],
    [">10ms", "longer spans; < for shorter"],
    ["&& || ! ( )", "as in --filter"],
  ],
};

const COLOURS = [
  ["running", "above a thread, running; below it, a sample"],
  ["preempted", "pre-empted"],
  ["blocked", "asleep or blocked"],
  ["lock", "waiting for a lock"],
  ["condition", "waiting on a condition"],
  ["warn", "a warning, or a slow span that is too narrow to draw"],
  ["bad", "an error, a loss or a death; dashed, a lock's holder"],
  ["path", "the critical path; dashed, a link that is inferred"],
];

export function Help({ session: { showsHelp } }: { session: Session }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const isShown = showsHelp.value;
  useLayoutEffect(
    () => (isShown ? dialog.current?.showModal() : dialog.current?.close()),
    [isShown],
  );
  // The browser tells of a closing later, when the dialog may be open again.
  const onClose = () => {
    showsHelp.value = dialog.current?.open ?? false;
  };
  const close = () => {
    showsHelp.value = false;
  };
  return (
    <dialog ref={dialog} aria-label="Help" onClose={onClose}>
      <div class="columns">
        {Object.entries(SECTIONS).map(([title, lines]) => (
          <section key={title}>
            <h3>{title}</h3>
            {lines.map(([keys, meaning]) => (
              <p key={keys}>
                <kbd>{keys}</kbd> {meaning}
              </p>
            ))}
          </section>
        ))}
        <section>
          <h3>Colours</h3>
          {COLOURS.map(([name, meaning]) => (
            <p key={name}>
              <i class="swatch" style={{ background: `var(--${name})` }} />
              {meaning}
            </p>
          ))}
        </section>
      </div>
      <button type="button" onClick={close}>
        Close
      </button>
    </dialog>
  );
}
