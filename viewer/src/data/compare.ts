// Compares values, as the page has them in text, the way that --filter compares recorded ones.
import { type Comparison, type Operator, QueryError, UNIT } from "./query";
import { unquoted } from "./trace";

type Quantity = number | bigint;

const NANOSECONDS: Record<string, number> = {
  ns: 1,
  us: 1e3,
  µs: 1e3,
  μs: 1e3,
  ms: 1e6,
  s: 1e9,
  sec: 1e9,
  min: 6e10,
  h: 36e11,
  d: 864e11,
};
const WITH_UNIT = new RegExp(`^(-?(?:\\d+\\.?\\d*|\\.\\d+)(?:e[-+]?\\d+)?)(${UNIT.source})?$`, "i");

/** A duration is its nanoseconds. Long integers stay exact. */
export function quantityOf(text: string): Quantity | undefined {
  if (/^-?\d{1,15}$/.test(text)) return Number(text);
  if (/^(?:-?\d+|0x[\da-f]+|0b[01]+)$/i.test(text)) return BigInt(text);
  if (/^(?:true|false)$/i.test(text)) return Number(text.length === 4);
  const [, digits, written = ""] = text.match(WITH_UNIT) ?? [];
  if (digits === undefined) return undefined;
  const unit = written.toLowerCase();
  if (unit === "") return Number(digits);
  return Math.round(Number(digits) * (NANOSECONDS[unit] ?? 1024 ** "bkmgt".indexOf(unit[0])));
}

export function holds<Value>(a: Value, operator: Operator, b: Value): boolean {
  if (a < b) return operator[0] === "<" || operator === "!=";
  if (a > b) return operator[0] === ">" || operator === "!=";
  return operator !== "!=" && operator.endsWith("=");
}

export const literal = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

function patternOf(glob: string): RegExp {
  const source = glob.replace(/\\[*?[]|\[!?[^\]]+\]|./gs, (part) => {
    if (part === "*" || part === "?") return part === "*" ? ".*" : ".";
    if (part.length === 1 || part[0] === "\\") return literal(part.slice(-1));
    return part.replaceAll("\\", "\\\\").replace("[!", "[^");
  });
  try {
    return new RegExp(`^${source}$`, "is");
  } catch {
    throw new QueryError(`'${glob}' has a range that runs backwards`);
  }
}

/** Judges a value as it is shown, with the quotes of a text. Letter case is ignored. */
export function judgeBy({
  mask,
  operator,
  value,
  isQuoted,
}: Comparison): (shown: string) => boolean {
  const number = isQuoted ? undefined : quantityOf(value);
  const bits = mask === undefined ? undefined : quantityOf(mask);
  if (mask !== undefined && (bits === undefined || !Number.isInteger(Number(bits)))) {
    throw new QueryError(`the mask '${mask}' is not an integer`);
  }
  const isEquality = operator === "==" || operator === "!=";
  const pattern = patternOf(value);
  return (shown) => {
    let own = shown[0] === '"' ? undefined : quantityOf(shown);
    if (bits !== undefined) {
      if (own === undefined || !Number.isInteger(Number(own))) return false;
      own = BigInt(own) & BigInt(bits);
    }
    if (own !== undefined && number !== undefined) return holds(own, operator, number);
    // An id that was recorded as text is still found by "id=7".
    if (own !== undefined || number !== undefined) {
      return operator === "==" && unquoted(shown) === value;
    }
    if (isEquality) return pattern.test(unquoted(shown)) === (operator === "==");
    return holds(unquoted(shown).toLowerCase(), operator, value.toLowerCase());
  };
}
