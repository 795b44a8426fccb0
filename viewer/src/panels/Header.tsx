import type { Facts } from "../data/format";
import type { Session } from "../session";
import { switchTheme } from "../theme";
import { count, duration, percent } from "../words";
import { SearchBox } from "./SearchBox";

const MOST_DAMAGE_SHOWN = 3;

function Matches({ session }: { session: Session }) {
  const total = session.matches.value?.length;
  const problem = session.found.value?.problem;
  if (problem)
    return (
      <output id="matches" class="problem">
        {problem}
      </output>
    );
  if (total === undefined) return null;
  const place = session.matchPlace.value;
  return (
    <div class="buttons">
      <output id="matches" class="faint">
        {place >= 0 ? `${count(place + 1)} of ${count(total)}` : `${count(total)} found`}
      </output>
      <button type="button" title="Previous (P)" onClick={() => session.stepThroughMatches(-1)}>
        ‹
      </button>
      <button type="button" title="Next (N)" onClick={() => session.stepThroughMatches(1)}>
        ›
      </button>
    </div>
  );
}

export function Header({ session }: { session: Session }) {
  const { trace, isDark, showsHelp } = session;
  const { sources, stats, duration_ns } = trace.facts;
  const began = trace.dateOf(0).replace("T", " ").replace(/\..*/, " UTC");
  return (
    <header>
      <b class="brand">Lookback</b>
      <h1 class="clipped">{sources.join(", ")}</h1>
      <span id="extent" class="faint clipped">
        {stats.records > 0 &&
          `${count(stats.records, "record")} over ${duration(duration_ns)}, from ${began}`}
      </span>
      <Matches session={session} />
      <SearchBox
        id="search"
        label="Search"
        placeholder="Search: text, items > 99, >10ms"
        query={session.query}
        onEnter={(backwards) => session.stepThroughMatches(backwards ? -1 : 1)}
      />
      <div class="buttons">
        <button type="button" onClick={() => switchTheme(isDark)}>
          {isDark.value ? "Light" : "Dark"}
        </button>
        <button
          type="button"
          title="Keys and colours (?)"
          onClick={() => {
            showsHelp.value = true;
          }}
        >
          Help
        </button>
      </div>
    </header>
  );
}

export function Notices({ facts }: { facts: Facts }) {
  const { damage, notes, windows, stats } = facts;
  const causes = Object.entries(stats.lost_by_cause).map(([why, lost]) => `${count(lost)} ${why}`);
  const detailed = windows?.reduce((sum, { from, until }) => sum + until - from, 0) ?? 0;
  const unlisted = damage.length - MOST_DAMAGE_SHOWN;
  return (
    <div id="notices">
      {damage.length > 0 && (
        <p class="bad" role="alert">
          <b>Damaged.</b> Only what is sound is shown.{" "}
          {damage.slice(0, MOST_DAMAGE_SHOWN).join("; ")}
          {unlisted > 0 && `; and ${count(unlisted)} more`}
        </p>
      )}
      {windows && (
        <p>
          <b>Summarised.</b> The trace is too big for one page.{" "}
          {percent(detailed, facts.duration_ns)} of its time, around the slowest spans and at the
          end, has every record. The shaded rest shows little more than how busy each thread was.
          The span table counts everything.
        </p>
      )}
      {stats.lost > 0 && (
        <p>
          <b>{count(stats.lost, "record")} lost:</b> {causes.join(", ")}.
        </p>
      )}
      {notes.map((note) => (
        <p key={note}>{note}</p>
      ))}
    </div>
  );
}
