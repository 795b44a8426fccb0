import { useSignal } from "@preact/signals";
import type { Track } from "../data/layout";
import type { Session } from "../session";
import { count, duration, endingText, offset } from "../words";
import { Fact } from "./Fact";
import { More } from "./Table";

const SHOWN_AT_FIRST = 20;

const BASES = { switches: "", usage: ", from usage records", samples: ", estimated from samples" };

function ProcessFacts({ session, track }: { session: Session; track: Track }) {
  const { process, from, until } = track;
  const ending = process && process.ending !== "unknown" ? `, ${endingText(process)}` : "";
  return (
    <section class="process-facts">
      <h3>
        <button type="button" class="link" onClick={() => session.revealProcess(track)}>
          {track.name}
        </button>{" "}
        <span class="faint">{track.note}</span>
      </h3>
      <dl>
        <Fact name="Command">
          {process?.command ? (
            <code>{process.command}</code>
          ) : (
            <span class="faint">not recorded</span>
          )}
        </Fact>
        <Fact name="First record">{offset(from, 1e3)}</Fact>
        <Fact name="Last record">
          {offset(until, 1e3)}
          {ending}
        </Fact>
        <Fact name="CPU time">
          {process?.cpu_basis ? (
            duration(process.cpu_ns ?? 0) + BASES[process.cpu_basis]
          ) : (
            <span class="faint">not recorded</span>
          )}
        </Fact>
      </dl>
    </section>
  );
}

/** Those that used most CPU time come first. */
export function Processes({ session }: { session: Session }) {
  const shown = useSignal(SHOWN_AT_FIRST);
  const tracks = session.layout.tracks
    .filter(({ role }) => role === "process")
    .sort((a, b) => (b.process?.cpu_ns ?? 0) - (a.process?.cpu_ns ?? 0));
  return (
    <>
      <h2>{tracks.length === 1 ? "1 process" : `${count(tracks.length)} processes`}</h2>
      <p class="faint">Click anything on the timeline for its details. The wheel zooms.</p>
      {tracks.slice(0, shown.value).map((track) => (
        <ProcessFacts key={track.group} session={session} track={track} />
      ))}
      <More shown={shown} total={tracks.length} things="processes" />
    </>
  );
}
