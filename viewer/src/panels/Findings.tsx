// What the page opens on: how each process ended, and what stood out. Each leads to its place.
import { useSignal } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { flameTree, functionsIn } from "../data/flame";
import type { Place, Process } from "../data/format";
import { worstOutliersOf } from "../data/outliers";
import type { Session } from "../session";
import { count, endedBadly, percent, threadText } from "../words";
import { More } from "./Table";

const MOST_OUTLIERS = 5;
const MOST_NAMES = 8;
const MOST_PROCESSES = 3;
const THREADS_AT_FIRST = 12;
const FRAMES = 12;

interface Props {
  session: Session;
  process: Process;
}

const go = ({ session, process }: Props, { tid, time }: Place) =>
  session.goTo({ ...process, tid }, time);

function Ending(props: Props) {
  const { process } = props;
  const place = process.death ?? { tid: process.pid, time: process.last_seen };
  return (
    <>
      <button
        type="button"
        class={endedBadly(process) ? "verdict bad" : "verdict calm"}
        onClick={() => go(props, place)}
      >
        {process.sentence}
        {process.death && (
          <code class="faint">{process.death.stack.slice(0, FRAMES).join(" < ")}</code>
        )}
      </button>
      {process.notes.map((note) => (
        <p key={note} class="faint">
          Note: {note}.
        </p>
      ))}
    </>
  );
}

function Troubles(props: Props) {
  const { deadlocks, errors, error_count } = props.process;
  return (
    <>
      {deadlocks.map(({ waits }) => (
        <div key={waits[0].tid} class="verdict bad">
          <b>Deadlock</b>
          {waits.map((wait) => (
            <button key={wait.tid} type="button" class="finding" onClick={() => go(props, wait)}>
              {wait.text}
            </button>
          ))}
        </div>
      ))}
      {errors.length > 0 && (
        <div class="verdict bad">
          <b>
            {count(error_count, "error")} in {props.process.process}
            {error_count > errors.length && ", of which the latest are"}
          </b>
          {errors.map((error, at) => (
            <button key={at} type="button" class="finding" onClick={() => go(props, error)}>
              <code>{error.text}</code>
            </button>
          ))}
        </div>
      )}
    </>
  );
}

function LastMoments(props: Props) {
  const { process } = props;
  const shown = useSignal(THREADS_AT_FIRST);
  const threads = process.threads.toSorted((a, b) => Number(b.is_busy) - Number(a.is_busy));
  if (threads.length === 0) return null;
  return (
    <section class="last-moments">
      <h3>
        The last moment of each thread of {process.process} ({process.pid})
      </h3>
      {threads.slice(0, shown.value).map((thread) => (
        <button key={thread.tid} type="button" class="finding" onClick={() => go(props, thread)}>
          <b>{threadText({ ...process, ...thread })}</b>
          {thread.lines.map((line, at) => (
            <span key={at} class={line.startsWith(" ") ? "faint clipped" : ""}>
              {line}
            </span>
          ))}
        </button>
      ))}
      <More shown={shown} total={threads.length} things="threads" />
    </section>
  );
}

function Outliers({ session }: { session: Session }) {
  const { trace, layout } = session;
  const listed = worstOutliersOf(trace, layout).slice(0, MOST_OUTLIERS);
  if (listed.length === 0)
    return <p class="faint">No span that was explained took unusually long.</p>;
  return (
    <>
      {listed.map((item) => (
        <button key={item} type="button" class="verdict" onClick={() => session.reveal(item)}>
          {trace.explanations.get(item)?.verdict} <span class="link">Show it</span>
        </button>
      ))}
    </>
  );
}

function HottestFunctions({ session }: { session: Session }) {
  const { trace, layout, profile, bounds } = session;
  const [view] = profile.views;
  const root = useMemo(
    () => flameTree(trace, layout, { view, range: bounds, thread: -1, foldsLibraries: true }),
    [session],
  );
  const rows = functionsIn(root)
    .filter(({ self }) => self > 0)
    .sort((a, b) => b.self - a.self);
  return (
    <section id="hottest">
      <h3>
        The hottest functions, by{" "}
        {view.title.replace(/^[A-Z](?=[a-z])/, (letter) => letter.toLowerCase())}
      </h3>
      {rows.slice(0, MOST_NAMES).map(({ name, self }) => (
        <button key={name} type="button" class="line" onClick={() => session.showCallersOf(name)}>
          <span>{percent(self, root.weight)}</span>
          <code class="clipped">{name}</code>
        </button>
      ))}
    </section>
  );
}

function CommonestEvents({ session }: { session: Session }) {
  const { events, counters } = session.trace.facts.stats;
  const own = [...events, ...counters].filter(({ name }) => !name.startsWith("lookback."));
  const shown = useSignal(MOST_NAMES);
  const find = (name: string) => {
    session.query.value = `name == "${name.replace(/[*?[]/g, "\\$&").replaceAll('"', "?")}"`;
    session.stepThroughMatches(1);
  };
  if (own.length === 0) return null;
  return (
    <section id="commonest">
      <h3>Events</h3>
      {own
        .sort((a, b) => b.count - a.count)
        .slice(0, shown.value)
        .map(({ name, count: records }, at) => (
          <button key={at} type="button" class="line" onClick={() => find(name)}>
            <span>{count(records)}</span>
            <code class="clipped">{name}</code>
          </button>
        ))}
      <More shown={shown} total={own.length} things="names" />
    </section>
  );
}

export function Findings({ session }: { session: Session }) {
  const { processes, types } = session.trace.facts;
  const shown = useSignal(MOST_PROCESSES);
  const hasSpans = types.some(({ kind }) => kind === "span" || kind === "async");
  const urgency = (process: Process) =>
    process.deadlocks.length > 0 || endedBadly(process) ? 2 : Number(process.error_count > 0);
  const isNotable = (process: Process) =>
    urgency(process) > 0 ||
    process.ending !== "unknown" ||
    process.threads.some(({ is_busy }) => is_busy);
  const notable = processes.filter(isNotable).sort((a, b) => urgency(b) - urgency(a));
  const listed = notable.slice(0, shown.value).map((process) => ({ session, process }));
  return (
    <div id="findings" class="scrolls" tabIndex={-1}>
      {listed.map((props, at) => (
        <div key={at}>
          {props.process.ending !== "unknown" && <Ending {...props} />}
          <Troubles {...props} />
        </div>
      ))}
      {hasSpans && <Outliers session={session} />}
      {session.profile.views[0]?.kind === "sample" && <HottestFunctions session={session} />}
      {!hasSpans && <CommonestEvents session={session} />}
      {listed.map(
        (props, at) => props.process.ending !== "exited" && <LastMoments key={at} {...props} />,
      )}
      <More shown={shown} total={notable.length} things="processes" />
    </div>
  );
}
