import { useSignal } from "@preact/signals";
import { Details } from "./panels/Details";
import { Flame } from "./panels/Flame";
import { Header, Notices } from "./panels/Header";
import { Help } from "./panels/Help";
import { Log } from "./panels/Log";
import { SpanTable } from "./panels/SpanTable";
import { type Session, TABS } from "./session";
import { Timeline } from "./timeline/Timeline";

const PANELS = { Spans: SpanTable, "Flame graph": Flame, Log };
// The header, the overview and the ruler, in pixels.
const ABOVE_TRACKS = 110;

/** Hidden panels stay in the page, and so keep their settings. */
function Tabs({ session }: { session: Session }) {
  const opened = useSignal<ReadonlySet<string>>(new Set([session.tab.value]));
  const choose = (tab: (typeof TABS)[number]) => {
    opened.value = new Set([...opened.value, tab]);
    session.tab.value = tab;
  };
  return (
    <section class="tabs">
      <div role="tablist">
        {TABS.map((tab) => (
          <button
            key={tab}
            type="button"
            role="tab"
            aria-selected={tab === session.tab.value}
            onClick={() => choose(tab)}
          >
            {tab}
          </button>
        ))}
      </div>
      {TABS.filter((tab) => opened.value.has(tab)).map((tab) => {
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
        <p class="empty">There are no records to show.</p>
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
