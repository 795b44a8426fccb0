import { useSignal } from "@preact/signals";
import { useRef } from "preact/hooks";
import { Details } from "./panels/Details";
import { Findings } from "./panels/Findings";
import { Flame } from "./panels/Flame";
import { Functions } from "./panels/Functions";
import { Header, Notices } from "./panels/Header";
import { HeatMap } from "./panels/HeatMap";
import { Help } from "./panels/Help";
import { Log } from "./panels/Log";
import { SpanTable } from "./panels/SpanTable";
import { type Session, TABS } from "./session";
import { Timeline } from "./timeline/Timeline";

const PANELS = {
  Findings,
  Spans: SpanTable,
  "Heat map": HeatMap,
  "Flame graph": Flame,
  Functions,
  Log,
};
// The header, the overview and the ruler, in pixels.
const ABOVE_TRACKS = 110;

/** Hidden panels stay in the page, and so keep their settings. */
function Tabs({ session }: { session: Session }) {
  const opened = useRef(new Set<string>()).current.add(session.tab.value);
  return (
    <section class="tabs">
      <div role="tablist">
        {TABS.map((tab) => (
          <button
            key={tab}
            type="button"
            role="tab"
            aria-selected={tab === session.tab.value}
            onClick={() => {
              session.tab.value = tab;
            }}
          >
            {tab}
          </button>
        ))}
      </div>
      {TABS.filter((tab) => opened.has(tab)).map((tab) => {
        const Panel = PANELS[tab];
        return (
          <div key={tab} role="tabpanel" aria-label={tab} hidden={tab !== session.tab.value}>
            <Panel session={session} />
          </div>
        );
      })}
    </section>
  );
}

const within = (least: number, value: number, most: number) =>
  Math.max(least, Math.min(value, most));

function Drawer({ session }: { session: Session }) {
  // It starts with the room that a short timeline leaves.
  const share = useSignal(
    within(0.4, 1 - (session.rows.peek().height + ABOVE_TRACKS + 40) / innerHeight, 0.6),
  );
  const resize = (event: PointerEvent) => {
    if (event.buttons !== 0) share.value = within(0.05, 1 - event.clientY / innerHeight, 0.8);
  };
  return (
    <div class="drawer" style={{ height: `${share.value * 100}vh` }}>
      <div
        class="grip"
        title="Drag to resize"
        onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
        onPointerMove={(event) =>
          event.currentTarget.hasPointerCapture(event.pointerId) && resize(event)
        }
      />
      <Tabs session={session} />
      <Details session={session} />
    </div>
  );
}

export function App({ session }: { session: Session }) {
  return (
    <>
      <Header session={session} />
      <Notices facts={session.trace.facts} />
      {session.trace.count === 0 ? (
        <div class="empty">
          <p>There are no records to show.</p>
          {session.trace.facts.processes.map(({ sentence }) => (
            <p key={sentence}>{sentence}</p>
          ))}
        </div>
      ) : (
        <>
          <Timeline session={session} />
          <Drawer session={session} />
        </>
      )}
      <Help session={session} />
    </>
  );
}
