// What long tables share: headings that sort them, and a way to show more rows.
import type { Signal } from "@preact/signals";
import { count } from "../words";

export interface Order<Key> {
  key: Key;
  isReversed?: boolean;
}

/** Names ascend and figures descend, unless the order is reversed. */
export function comparerOf<Key extends string>({ key, isReversed }: Order<Key>) {
  type Row = Partial<Record<Key, string | number>>;
  return (a: Row, b: Row) =>
    (key === "name"
      ? String(a[key]).localeCompare(String(b[key]))
      : Number(b[key] ?? 0) - Number(a[key] ?? 0)) * (isReversed ? -1 : 1);
}

interface Props<Key> {
  headings: readonly (readonly [string, Key])[];
  order: Signal<Order<Key>>;
}

export function Headings<Key extends string>({ headings, order }: Props<Key>) {
  const { key, isReversed = false } = order.value;
  const direction = (key === "name") !== isReversed ? "ascending" : "descending";
  return (
    <>
      {headings.map(([title, each]) => (
        <th key={each} aria-sort={each === key ? direction : "none"}>
          <button
            type="button"
            onClick={() => {
              order.value = { key: each, isReversed: each === key && !isReversed };
            }}
          >
            {title}
          </button>
        </th>
      ))}
    </>
  );
}

export const ROWS_AT_A_TIME = 200;

export function More({
  shown,
  total,
  things,
}: {
  shown: Signal<number>;
  total: number;
  things: string;
}) {
  if (total <= shown.value) return null;
  return (
    <button
      type="button"
      class="link empty"
      onClick={() => {
        shown.value += ROWS_AT_A_TIME;
      }}
    >
      Show more of the {count(total)} {things}
    </button>
  );
}
