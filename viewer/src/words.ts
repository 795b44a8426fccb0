// Figures and names as the page shows them.
import type { Lock, Process, Wait, Writer } from "./data/format";

const UNITS = [
  { name: "s", size: 1e9 },
  { name: "ms", size: 1e6 },
  { name: "us", size: 1e3 },
  { name: "ns", size: 1 },
];

export const unitFor = (nanoseconds: number) =>
  UNITS.find(({ size }) => Math.abs(nanoseconds) >= size * 0.9995) ?? UNITS[3];

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

function threeDigits(value: number): string {
  return Math.abs(value) >= 99.95 ? grouped.format(value) : value.toPrecision(3);
}

/** To three digits: "87ns", "12.4us", "1.50ms". */
export function duration(nanoseconds: number): string {
  const { name, size } = unitFor(nanoseconds);
  return (size === 1 ? Math.round(nanoseconds) : threeDigits(nanoseconds / size)) + name;
}

/** A time in the trace, with the digits that `precision` nanoseconds need: "1.204 500s". */
export function offset(nanoseconds: number, precision = 1): string {
  const digits = Math.max(0, Math.min(9, 9 - Math.floor(Math.log10(precision))));
  const [whole, fraction] = (nanoseconds / 1e9).toFixed(digits).split(".");
  return `${whole}${fraction ? `.${fraction.replace(/(\d{3})(?=\d)/g, "$1\u2009")}` : ""}s`;
}

export function count(value: number, noun?: string): string {
  return grouped.format(value) + (noun ? ` ${noun}${value === 1 ? "" : "s"}` : "");
}

export function bytes(value: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  return power === 0
    ? `${value} B`
    : `${threeDigits(value / 1024 ** power)} ${"KMGT"[power - 1]}iB`;
}

const compact = new Intl.NumberFormat("en-US", {
  notation: "compact",
  maximumSignificantDigits: 4,
});
const exact = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 6 });
export const level = (value: number) => (Math.abs(value) < 1e6 ? exact : compact).format(value);

export const percent = (part: number, whole: number) =>
  whole > 0 ? `${((100 * part) / whole).toFixed(1)}%` : "";

export const threadName = ({ thread, process, tid }: Writer) =>
  tid === 0 ? "no thread" : thread || process || "thread";

export const threadText = (writer: Writer) =>
  `${threadName(writer)} (${writer.pid}/${writer.tid}${writer.source ? ` in ${writer.source}` : ""})`;

export const lockText = ({ kind, name, address }: Lock) => `${kind} ${name ?? address}`;

export const isLock = (kind: string) => ["mutex", "read", "write"].includes(kind);

export function waitText({ lock, call }: Pick<Wait, "lock" | "call">): string {
  if (!call || lock.address !== "0x0") return lockText(lock);
  return lock.name ? `${call}(${lock.name})` : call;
}

export const endedBadly = ({ ending }: Process) => ["crashed", "killed", "dead"].includes(ending);

export function endingText({ ending, exit_status, signal }: Process): string {
  if (ending === "dead") return "ended without calling exit";
  if (ending === "running") return "still running";
  if (exit_status !== null) return `exited with status ${exit_status}`;
  return signal ? `${ending} ${ending === "killed" ? "by" : "with"} ${signal}` : ending;
}

export const shellWord = (word: string) =>
  /^[\w.:/-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

const UNSEEN = /[\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff]/gu;
const BY_LETTER: Record<string, string> = { "\n": "\\n", "\t": "\\t", "\r": "\\r" };

/** As `lookback print` shows it, so that no name can hide or reorder the text around it. */
export function escaped(text: string): string {
  return text.replace(UNSEEN, (character) => {
    const code = character.charCodeAt(0);
    const [letter, digits] = code < 0x80 ? ["x", 2] : ["u", 4];
    return BY_LETTER[character] ?? `\\${letter}${code.toString(16).padStart(digits, "0")}`;
  });
}
