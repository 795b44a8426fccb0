import type { Signal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";

// A search of millions of records takes too long to run at each key.
const PAUSE_MS = 150;

interface Props {
  id: string;
  label: string;
  placeholder: string;
  query: Signal<string>;
  onEnter?: (backwards: boolean) => void;
}

export function SearchBox({ id, label, placeholder, query, onEnter }: Props) {
  const timer = useRef(0);
  const commit = (input: HTMLInputElement) => {
    clearTimeout(timer.current);
    query.value = input.value;
  };
  // Back and a link change the query from outside. The box follows at once, since by the next frame
  // it may hold more of what the user is typing.
  const box = useRef<HTMLInputElement>(null);
  useLayoutEffect(
    () =>
      query.subscribe((text) => {
        if (box.current && box.current.value !== text) box.current.value = text;
      }),
    [query],
  );
  return (
    <input
      ref={box}
      id={id}
      type="search"
      aria-label={label}
      placeholder={placeholder}
      autocomplete="off"
      spellcheck={false}
      onInput={({ currentTarget }) => {
        clearTimeout(timer.current);
        timer.current = window.setTimeout(() => commit(currentTarget), PAUSE_MS);
      }}
      onKeyDown={({ key, shiftKey, currentTarget }) => {
        if (key === "Escape") {
          currentTarget.value = "";
          currentTarget.blur();
        }
        if (key === "Enter" || key === "Escape") commit(currentTarget);
        if (key !== "Enter" || !onEnter) return;
        onEnter(shiftKey);
        // The keys that go on to other matches must not be typed into it.
        currentTarget.blur();
      }}
    />
  );
}
