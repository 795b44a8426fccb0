import type { Session } from "../session";
import { duration, offset } from "../words";

/** The range that a panel is narrowed to, with ways to see it and to clear it. */
export function RangeChip({ session }: { session: Session }) {
  const range = session.range.value;
  if (!range) return null;
  const length = range.until - range.from;
  const clear = () => {
    session.range.value = undefined;
  };
  return (
    <span class="chip">
      <button
        type="button"
        class="clipped"
        title="Show the range"
        onClick={() => session.frame(range)}
      >
        {duration(length)} from {offset(range.from, Math.max(1, length / 10))}
      </button>
      <button type="button" aria-label="Clear the range" onClick={clear}>
        ×
      </button>
    </span>
  );
}
