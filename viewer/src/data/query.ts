// Parses a search. It is the language of --filter, in which a bare word or "phrase" is looked for in
// the text, terms side by side must all hold, and ">10ms" compares the duration.

export type Operator = "==" | "!=" | "<" | "<=" | ">" | ">=";

export interface Comparison {
  is: "comparison";
  key: string;
  mask?: string;
  operator: Operator;
  value: string;
  isQuoted: boolean;
}

export type Query =
  | { is: "text"; text: string }
  | { is: "not"; part: Query }
  | { is: "all" | "any"; parts: Query[] }
  | Comparison;

export class QueryError extends Error {}

export const UNIT = /ns|us|µs|μs|ms|sec|s|min|h|d|[kmgt](?:ib|i|b)?|b/i;

const QUOTED = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`/;
const TOKEN = new RegExp(`${QUOTED.source}|&&|\\|\\||[=!<>]=|[=<>!()&|]|[^\\s=<>!()&|"]+|"`, "g");
const IS_UNIT = new RegExp(`^(?:${UNIT.source})$`, "i");
const OPERATORS: Record<string, Operator> = {
  "=": "==",
  "==": "==",
  "!=": "!=",
  "<": "<",
  "<=": "<=",
  ">": ">",
  ">=": ">=",
};

const operatorOf = (token = "") => (Object.hasOwn(OPERATORS, token) ? OPERATORS[token] : undefined);
const isQuoted = (token: string) => /^(["'`]).*\1$/s.test(token);
const bare = (token: string) => (isQuoted(token) ? token.slice(1, -1) : token);
const textOf = (token: string): Query => ({ is: "text", text: bare(token).replaceAll('\\"', '"') });

class Parser {
  private at = 0;

  constructor(
    private readonly tokens: string[],
    private readonly isKey: (word: string) => boolean,
  ) {}

  whole(): Query {
    const query = this.any();
    if (this.at < this.tokens.length) this.fail("an operator");
    return query;
  }

  private fail(wanted: string): never {
    const found = this.tokens[this.at];
    throw new QueryError(found ? `expected ${wanted} at '${found}'` : `it ends before ${wanted}`);
  }

  private isAt(...words: string[]): boolean {
    return words.includes(this.tokens[this.at]?.toLowerCase());
  }

  private take(...words: string[]): boolean {
    const isThere = this.isAt(...words);
    if (isThere) this.at++;
    return isThere;
  }

  private word(wanted: string): string {
    const token = this.tokens[this.at];
    if (!token || /^(?:[=<>!()&|]+|")$/.test(token)) this.fail(wanted);
    this.at++;
    return token;
  }

  private any(): Query {
    const parts = [this.all()];
    while (this.take("||", "or")) parts.push(this.all());
    return parts.length === 1 ? parts[0] : { is: "any", parts };
  }

  private all(): Query {
    const parts = [this.term()];
    while (
      this.take("&&", "and") ||
      (this.at < this.tokens.length && !this.isAt("||", "or", ")"))
    ) {
      parts.push(this.term());
    }
    return parts.length === 1 ? parts[0] : { is: "all", parts };
  }

  private term(): Query {
    if (this.take("!", "not")) return { is: "not", part: this.term() };
    const isMaskInBrackets = this.tokens[this.at + 2] === "&" && this.tokens[this.at + 4] === ")";
    const opens = this.take("(");
    if (opens && !isMaskInBrackets) {
      const inner = this.any();
      if (!this.take(")")) this.fail("')'");
      return inner;
    }
    if (operatorOf(this.tokens[this.at])) return this.comparison("duration");
    const word = this.word("a word or a key");
    const mask = this.take("&") ? this.word("a mask") : undefined;
    if (opens) this.at++;
    if (operatorOf(this.tokens[this.at]) && !this.isAtLength(word)) {
      return this.comparison(bare(word), mask);
    }
    if (mask === undefined) return textOf(word);
    return { is: "comparison", key: bare(word), mask, operator: "!=", value: "0", isQuoted: false };
  }

  /** "job >10ms" is a word and a length, unless there is such a key. */
  private isAtLength(word: string): boolean {
    const next = this.tokens.slice(this.at, this.at + 3).join(" ");
    return /^[<>]=? [\d.]+ ?(?:[nuµm]?s|min)\b/i.test(next) && !this.isKey(bare(word));
  }

  private comparison(key: string, mask?: string): Comparison {
    const operator = OPERATORS[this.tokens[this.at++]];
    const token = this.word("a value");
    const hasUnit = /^-?[\d.]+$/.test(token) && IS_UNIT.test(this.tokens[this.at] ?? "");
    const isKeyNext = operatorOf(this.tokens[this.at + 1]) && this.isKey(this.tokens[this.at]);
    const value = bare(token) + (hasUnit && !isKeyNext ? this.tokens[this.at++] : "");
    return { is: "comparison", key, mask, operator, value, isQuoted: isQuoted(token) };
  }
}

/** Throws QueryError. */
export function parseQuery(text: string, isKey: (word: string) => boolean): Query {
  const tokens = text.match(TOKEN) ?? [];
  // Without an operator it is only words, such as "not found (again!)".
  if (tokens.some((token) => operatorOf(token) || ["&&", "||", "&"].includes(token))) {
    return new Parser(tokens, isKey).whole();
  }
  return { is: "all", parts: (text.match(/"(?:[^"\\]|\\.)*"|\S+/g) ?? []).map(textOf) };
}
