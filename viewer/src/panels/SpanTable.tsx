import { useSignal } from "@preact/signals";
import { Fragment } from "preact";
import type { SpanStats } from "../data/format";
import { outliersOf } from "../data/outliers";
import type { Session } from "../session";
import { spanColours } from "../timeline/palette";
import { count, duration, offset } from "../words";
import { comparerOf, Headings, More, type Order, ROWS_AT_A_TIME } from "./Table";

const FIGURES = [
  ["Total", "total_ns"],
  ["p50", "p50_ns"],
  ["p99", "p99_ns"],
  ["p99.9", "p999_ns"],
  ["Max", "max_ns"],
] as const;
const HEADINGS = [["Span", "name"], ["Count", "count"], ...FIGURES] as const;
type Key = (typeof HEADINGS)[number][1];

const isWait = ({ name }: SpanStats) => name === "lookback.lock" || name === "lookback.wait";

/** Heights are logarithmic, so that a single slow span shows. */
function Histogram({ span, colour }: { span: SpanStats; colour: string }) {
  const bins = span.histogram ?? [];
  const peak = Math.max(...bins.map((bin) => bin.count));
  return (
    <div class="histogram">
      {bins.map((bin) => (
        <i
          key={bin.from_ns}
          title={`${duration(bin.from_ns)} to ${duration(bin.to_ns)}: ${count(bin.count)}`}
          style={{
            background: colour,
            height: `${bin.count && 15 + (85 * Math.log1p(bin.count)) / Math.log1p(peak)}%`,
          }}
        />
      ))}
    </div>
  );
}

function Slowest({ session, name }: { session: Session; name: string }) {
  const { trace } = session;
  const items = trace.facts.highlights
    .map(({ item }) => item)
    .filter((item) => trace.typeOf(item).name === name)
    .sort((a, b) => trace.durationOf(b) - trace.durationOf(a));
  return (
    <tr class="slowest">
      <td colSpan={HEADINGS.length + 1}>
        {items.length === 0 && <span class="faint">None has both its begin and its end here.</span>}
        {items.map((item) => (
          <button
            key={item}
            type="button"
            class="line"
            aria-current={item === session.selected.value}
            onClick={() => session.reveal(item)}
          >
            <b>{trace.lengthText(item)}</b>
            <span class="faint">at {offset(trace.columns.start[item], 1e6)}</span>
            <span class="clipped">{trace.threadNameOf(item)}</span>
            <code class="clipped">{trace.describe(item)}</code>
          </button>
        ))}
      </td>
    </tr>
  );
}

function openText({ without_begin, without_end }: SpanStats): string {
  const open = without_begin + without_end;
  return open > 0 ? ` +${count(open)} open` : "";
}

export function SpanTable({ session }: { session: Session }) {
  const { trace } = session;
  const order = useSignal<Order<Key>>({ key: "total_ns" });
  const shown = useSignal(ROWS_AT_A_TIME);
  const [worst] = outliersOf(trace);
  const unfolded = useSignal(worst === undefined ? undefined : trace.typeOf(worst).name);
  const colours = spanColours(trace.facts.types, session.isDark.value);
  const compare = comparerOf(order.value);
  // Idle threads' waits would otherwise head the table.
  const spans = trace.facts.stats.spans.toSorted(
    (a, b) => Number(isWait(a)) - Number(isWait(b)) || compare(a, b),
  );
  if (spans.length === 0)
    return <p class="empty">There are no spans. LOOKBACK_SPAN records one.</p>;
  return (
    <div class="scrolls" tabIndex={-1}>
      <table id="spans" class="figures">
        <thead>
          <tr>
            <Headings headings={HEADINGS} order={order} />
            <th>Durations</th>
          </tr>
        </thead>
        <tbody>
          {spans.slice(0, shown.value).map((span) => {
            const isUnfolded = span.name === unfolded.value;
            const colour = colours.get(span.name) ?? "var(--lock)";
            return (
              <Fragment key={span.name}>
                <tr
                  class="name"
                  onClick={() => {
                    unfolded.value = isUnfolded ? undefined : span.name;
                  }}
                >
                  <td>
                    <button type="button" class="clipped" aria-expanded={isUnfolded}>
                      <i class="swatch" style={{ background: colour }} />
                      {span.name}
                    </button>
                  </td>
                  <td>
                    {count(span.count)}
                    <span class="faint">{openText(span)}</span>
                  </td>
                  {FIGURES.map(([, figure]) => (
                    <td key={figure}>{span[figure] !== undefined && duration(span[figure])}</td>
                  ))}
                  <td>
                    <Histogram span={span} colour={colour} />
                  </td>
                </tr>
                {isUnfolded && <Slowest session={session} name={span.name} />}
              </Fragment>
            );
          })}
        </tbody>
      </table>
      <More shown={shown} total={spans.length} things="names" />
    </div>
  );
}
