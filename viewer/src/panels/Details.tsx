import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { NO_BEGIN, NO_END, TRUNCATED } from "../data/format";
import { isSpan, type Trace, titleOfType } from "../data/trace";
import type { Session } from "../session";
import { duration, offset, shellWord, threadText } from "../words";
import { Evidence } from "./Evidence";
import { Fact } from "./Fact";
import { Processes } from "./Processes";

/** A selection judges a whole span by the time of its end, and an open one by its begin. */
function explainCommand(trace: Trace, item: number): string {
  const { name } = trace.typeOf(item);
  const isOpen = trace.isOpen(item);
  const time = trace.dateOf(isOpen ? trace.columns.start[item] : trace.columns.end[item]);
  const options = isOpen ? `--open --since ${time}` : `--since ${time} --until ${time}`;
  return `lookback explain ${options} ${trace.facts.arguments} -- ${shellWord(name)}`;
}

function Facts({ session, item }: { session: Session; item: number }) {
  const { trace, layout } = session;
  const { kind, name, site, level, keys } = trace.typeOf(item);
  const start = trace.columns.start[item];
  const flags = trace.columns.flags[item];
  const parent = layout.parentOf[item];
  const median = useMemo(
    () =>
      kind === "wait"
        ? trace.medianOfWaitsLike(item)
        : trace.facts.stats.spans.find((span) => span.name === name)?.p50_ns,
    [item],
  );
  const threadRole = kind !== "async" ? "Thread" : flags & NO_END ? "Began on" : "Ended on";
  return (
    <dl>
      {trace.valuesOf(item).map(([key, value], at) => (
        <Fact key={at} name={at < keys.length ? key : `${key} (context)`}>
          <code>{value}</code>
        </Fact>
      ))}
      {(kind === "sched" || kind === "summary") && <Fact name="What">{trace.describe(item)}</Fact>}
      <Fact name="Time">
        {offset(start)} <span class="faint">{trace.dateOf(start)}</span>
      </Fact>
      {isSpan(kind) && median !== undefined && Number.isFinite(median) && (
        <Fact name="Median">
          {duration(median)}
          {kind === "wait" && (
            <span class="faint">
              {" "}
              of such waits{trace.facts.windows && " that are not summarised"}
            </span>
          )}
        </Fact>
      )}
      <Fact name={threadRole}>{threadText(trace.facts.threads[trace.columns.thread[item]])}</Fact>
      {parent >= 0 && (
        <Fact name="Inside">
          <button type="button" class="link" onClick={() => session.reveal(parent)}>
            {titleOfType(trace.typeOf(parent))} {trace.lengthText(parent)}
          </button>
        </Fact>
      )}
      {level !== "info" && <Fact name="Level">{level}</Fact>}
      {site && <Fact name="Site">{site}</Fact>}
      {(flags & NO_BEGIN) !== 0 && <Fact name="Open">Its begin is not in the trace.</Fact>}
      {(flags & NO_END) !== 0 && <Fact name="Open">Its end is not in the trace.</Fact>}
      {(flags & TRUNCATED) !== 0 && <Fact name="Truncated">A value was cut short.</Fact>}
    </dl>
  );
}

function Item({ session, item }: { session: Session; item: number }) {
  const { trace } = session;
  const type = trace.typeOf(item);
  const explanation = trace.explanations.get(item);
  const stack = trace.stackOf(item);
  const canBeExplained =
    (type.kind === "span" || type.kind === "async") && !(trace.columns.flags[item] & NO_BEGIN);
  return (
    <>
      <h2>
        {titleOfType(type)}{" "}
        {(isSpan(type.kind) || trace.durationOf(item) > 0) && (
          <span class="faint">{trace.lengthText(item)}</span>
        )}
        {(type.kind === "span" || type.kind === "async") && (
          <button type="button" class="link aside" onClick={() => session.showFlameOf(item)}>
            Its flame graph
          </button>
        )}
      </h2>
      {explanation && (
        <div class="faint clipped">
          <code>{trace.describe(item)}</code>
        </div>
      )}
      {explanation && <p class="verdict">{explanation.verdict}</p>}
      {explanation && <Evidence session={session} item={item} explanation={explanation} />}
      {explanation && <h3>The span</h3>}
      <Facts session={session} item={item} />
      {stack.length > 0 && <h3>Stack</h3>}
      {stack.map((frame, depth) => (
        <div key={depth} class="clipped" title={`${frame.function}\n${frame.site}`}>
          <code>{frame.function}</code> <span class="faint">{frame.site}</span>
        </div>
      ))}
      {!explanation && canBeExplained && (
        <>
          <h3>To explain it</h3>
          <code class="command">{explainCommand(trace, item)}</code>
        </>
      )}
    </>
  );
}

export function Details({ session }: { session: Session }) {
  const item = session.selected.value;
  const pane = useRef<HTMLElement>(null);
  useLayoutEffect(() => pane.current?.scrollTo(0, 0), [item]);
  return (
    <aside id="details" class="scrolls" aria-label="Details" tabIndex={-1} ref={pane}>
      {item === undefined ? (
        <Processes session={session} />
      ) : (
        <Item session={session} item={item} />
      )}
    </aside>
  );
}
