// The page follows the system's theme, unless the user has chosen the other one.
import type { Signal } from "@preact/signals";

const KEY = "lookback.theme";

/** A browser may deny a page its storage, and the choice then lasts as long as the page. */
function withStorage<Result>(use: (storage: Storage) => Result): Result | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

const system = matchMedia("(prefers-color-scheme: dark)");

export function followTheme(isDark: Signal<boolean>): void {
  const adopt = () => {
    const chosen = withStorage((storage) => storage.getItem(KEY));
    isDark.value = chosen ? chosen === "dark" : system.matches;
  };
  system.addEventListener("change", adopt);
  adopt();
  isDark.subscribe((value) => {
    document.documentElement.dataset.theme = value ? "dark" : "light";
  });
}

export function switchTheme(isDark: Signal<boolean>): void {
  isDark.value = !isDark.value;
  withStorage((storage) =>
    isDark.value === system.matches
      ? storage.removeItem(KEY)
      : storage.setItem(KEY, isDark.value ? "dark" : "light"),
  );
}
