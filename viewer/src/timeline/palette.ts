import type { ItemType } from "../data/format";
import { isLock } from "../words";

// No reds: those are for waits, errors and losses.
const HUES = [212, 158, 42, 268, 188, 98, 305, 236, 66, 130];

const VARIABLES = [
  "ground",
  "raised",
  "ink",
  "faint",
  "line",
  "accent",
  "bad",
  "warn",
  "running",
  "preempted",
  "lock",
  "condition",
  "blocked",
  "path",
] as const;

export type Palette = Record<(typeof VARIABLES)[number], string> & {
  byType: string[];
  font: string;
};

export function colourOf(number: number, isDark: boolean): string {
  const hue = HUES[number % HUES.length];
  // Yellows and greens are brighter at the same lightness, and light text must be readable on all.
  return isDark ? `hsl(${hue} 46% ${hue < 200 ? 27 : 38}%)` : `hsl(${hue} 68% 74%)`;
}

/** The same for every site of a name, and different for the first ten names. */
export function spanColours(types: ItemType[], isDark: boolean): Map<string, string> {
  const spans = types.filter(({ kind }) => kind === "span" || kind === "async");
  const names = [...new Set(spans.map(({ name }) => name))].sort();
  return new Map(names.map((name, number) => [name, colourOf(number, isDark)]));
}

/** The style sheet has the colours, so read this after a change of theme. */
export function readPalette(types: ItemType[], isDark: boolean): Palette {
  const style = getComputedStyle(document.documentElement);
  const colours = Object.fromEntries(
    VARIABLES.map((name) => [name, style.getPropertyValue(`--${name}`)]),
  ) as Record<(typeof VARIABLES)[number], string>;
  const byName = spanColours(types, isDark);
  const byType = types.map(({ kind, name, variant, level }) => {
    if (kind === "wait") return !variant || isLock(variant) ? colours.lock : colours.condition;
    if (kind === "sched") {
      return variant === "running" || variant === "preempted" ? colours[variant] : colours.blocked;
    }
    if (kind === "span" || kind === "async") return byName.get(name) ?? colours.faint;
    if (kind === "sample") return colours.running;
    if (kind === "lost" || level === "error") return colours.bad;
    if (level === "warn") return colours.warn;
    return kind === "log" || kind === "mark" || kind === "counter" ? colours.accent : colours.faint;
  });
  return { ...colours, byType, font: `11px ${style.fontFamily}` };
}
