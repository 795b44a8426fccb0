// What `lookback explain` prints below its first sentence.
import type { Activity, Explanation, Hotspots, State, Step } from "../data/format";
import type { Session } from "../session";
import { count, duration, isLock, lockText, percent, threadText, waitText } from "../words";

const MOST_ROWS = 8;
const LEAST_STEP = 0.002; // of the span

const STATES: [State, string][] = [
  ["running", "running"],
  ["preempted", "pre-empted"],
  ["lock", "waiting for a lock"],
  ["condition", "waiting on a condition"],
  ["blocked", "asleep or blocked"],
  ["faulting", "page faults"],
  ["unknown", "unknown"],
];

interface Part {
  title: string;
  amount: number;
  typical?: number;
  colour?: string;
}

interface PartsProps {
  heading: string;
  parts: Part[];
  whole: number;
  format?: (amount: number) => string;
}

function Parts({ heading, parts, whole, format = duration }: PartsProps) {
  const present = parts.filter(({ amount, typical }) => amount > 0 || typical);
  if (present.length === 0) return null;
  const hasTypical = present.some(({ typical }) => typical !== undefined);
  const rest = present.slice(MOST_ROWS);
  const rows = present.slice(0, MOST_ROWS);
  if (rest.length > 0) {
    const amount = rest.reduce((sum, part) => sum + part.amount, 0);
    rows.push({ title: `(${count(rest.length)} more)`, amount });
  }
  return (
    <table class="parts">
      <thead>
        <tr>
          <th colSpan={4}>{heading}</th>
          <th>{hasTypical && "Typical"}</th>
        </tr>
      </thead>
      <tbody>
        {rows.map(({ title, amount, typical, colour }, at) => (
          <tr key={at}>
            <td class="clipped" title={title}>
              {title}
            </td>
            <td>
              <i
                class="bar"
                style={{ width: percent(Math.min(amount, whole), whole), background: colour }}
              />
            </td>
            <td>{format(amount)}</td>
            <td class="faint">{percent(amount, whole)}</td>
            <td class="faint">{typical !== undefined && format(typical)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Functions({ heading, spots }: { heading: string; spots: Hotspots }) {
  const parts = spots.functions.map((spot) => ({ title: spot.function, amount: spot.count }));
  return <Parts heading={heading} parts={parts} whole={spots.count} format={count} />;
}

interface ActivityProps {
  activity: Activity;
  typical?: Activity;
  /** The title of time in no child span. */
  rest: string;
}

function ActivityTables({ activity, typical, rest }: ActivityProps) {
  const whole = activity.duration_ns;
  const titleOf = ({ path }: Activity["spans"][number]) =>
    path === null ? "(unknown: records were lost)" : path.join(" › ") || rest;
  const states = STATES.map(([state, title]) => ({
    title,
    amount: activity.states[`${state}_ns`] ?? 0,
    typical: typical && (typical.states[`${state}_ns`] ?? 0),
    colour: `var(--${state === "faulting" ? "warn" : state})`,
  }));
  const spans = activity.spans.map((part) => ({
    title: titleOf(part),
    amount: part.duration_ns,
    typical:
      typical && (typical.spans.find((each) => titleOf(each) === titleOf(part))?.duration_ns ?? 0),
  }));
  const inFunction = (name?: string) => (name ? ` in ${name}` : "");
  const waits = activity.waits.flatMap((wait) => [
    {
      title: waitText(wait) + inFunction(wait.call && wait.function),
      amount: wait.duration_ns,
      colour: "var(--lock)",
    },
    ...wait.holders.map((holder) => ({
      title: `${isLock(wait.lock.kind) ? "held" : "ended"} by ${threadText(holder)}${inFunction(holder.function)}`,
      amount: holder.duration_ns,
      colour: "var(--lock)",
    })),
  ]);
  const rivals = activity.preempted_by.map((rival) => ({
    title: threadText(rival),
    amount: rival.duration_ns,
    colour: "var(--preempted)",
  }));
  const victims = activity.victims.map((victim) => ({
    title: `${threadText(victim)} for ${lockText(victim.lock)}`,
    amount: victim.duration_ns,
    colour: "var(--lock)",
  }));
  return (
    <>
      <Parts heading="By state" parts={states} whole={whole} />
      <Parts heading="By span" parts={spans} whole={whole} />
      <Parts heading="Waited for" parts={waits} whole={whole} />
      {activity.waits[0]?.stack && <code class="faint">{activity.waits[0].stack.join(" < ")}</code>}
      <Parts heading="Had its CPU" parts={rivals} whole={whole} />
      <Parts heading="Kept waiting" parts={victims} whole={whole} />
      <Functions heading="Samples" spots={activity.samples} />
      <Functions heading="Page faults" spots={activity.page_faults} />
    </>
  );
}

function stepText({ cause, lock, call, function: name, span }: Step): string {
  const state =
    STATES.find(([each]) => each === cause)?.[1] ?? (cause === "transit" ? "on the way" : cause);
  const what = lock ? waitText({ lock, call }) : state;
  return `${what}${name ? ` in ${name}` : ""}${span ? `, inside ${span}` : ""}`;
}

interface Props {
  session: Session;
  item: number;
  explanation: Explanation;
}

function Path({ session, item, explanation: { path, span } }: Props) {
  const isGathered = session.gathered.value === item;
  if (session.tracksOnPath(item).length === 0) return null;
  const show = (step: Step) => {
    const from = session.trace.fromEpoch(step.time_ns);
    session.frame({ from, until: from + step.duration_ns });
    session.revealThread(step);
  };
  const steps = path.filter((step) => step.duration_ns >= span.duration_ns * LEAST_STEP);
  return (
    <section id="path">
      <h3>
        Critical path
        <button
          type="button"
          class="link aside"
          onClick={() => session.gather(isGathered ? undefined : item)}
        >
          {isGathered ? "Put its tracks back" : "Bring its tracks together"}
        </button>
      </h3>
      {steps.map((step) => (
        <button
          key={step.time_ns}
          type="button"
          class="line"
          title={stepText(step)}
          onClick={() => show(step)}
        >
          <span>{duration(step.duration_ns)}</span>
          <span class="clipped">{step.thread ?? step.process}</span>
          <span class="clipped">
            {stepText(step)}
            {step.inferred && " (inferred)"}
          </span>
        </button>
      ))}
      {steps.length < path.length && (
        <p class="faint">and {count(path.length - steps.length, "shorter step")}</p>
      )}
    </section>
  );
}

export function Evidence({ session, item, explanation }: Props) {
  const { name, cause, span, typical, holders, notes } = explanation;
  // A coincidence in time is worth showing only where nothing better is known.
  const meanwhile = ["running", "lock", "page_faults"].includes(cause) ? [] : span.meanwhile;
  const others = meanwhile.map((other) => ({
    title: `${other.name} on ${threadText(other)}`,
    amount: other.duration_ns,
  }));
  return (
    <div id="evidence">
      <Path session={session} item={item} explanation={explanation} />
      <ActivityTables activity={span} typical={typical} rest={`${name} itself`} />
      <Parts heading="Meanwhile" parts={others} whole={span.duration_ns} />
      {holders.map((holder) => (
        <section key={holder.tid} class="holder">
          <h3>
            It waited for{" "}
            <button type="button" class="link" onClick={() => session.revealThread(holder)}>
              {threadText(holder)}
            </button>
          </h3>
          <ActivityTables activity={holder} rest="(no span)" />
        </section>
      ))}
      {notes.map((note) => (
        <p key={note} class="faint">
          {note}
        </p>
      ))}
    </div>
  );
}
