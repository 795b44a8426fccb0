import { useSignal } from "@preact/signals";
import { type FunctionRow, functionsIn } from "../data/flame";
import type { Session } from "../session";
import { percent } from "../words";
import { NOTHING_TO_WEIGH, ProfileTools } from "./ProfileTools";
import { comparerOf, Headings, More, type Order, ROWS_AT_A_TIME } from "./Table";

const HEADINGS = [
  ["Function", "name"],
  ["Self", "self"],
  ["Total", "total"],
] as const;

export function Functions({ session }: { session: Session }) {
  const { profile } = session;
  const order = useSignal<Order<keyof FunctionRow>>({ key: "self" });
  const shown = useSignal(ROWS_AT_A_TIME);
  if (session.tab.value !== "Functions") return null;
  if (profile.views.length === 0) return <p class="empty">{NOTHING_TO_WEIGH}</p>;
  const root = profile.topDown.value;
  const query = profile.query.value.trim().toLowerCase();
  const rows = functionsIn(root)
    .filter(({ name }) => name.toLowerCase().includes(query))
    .sort(comparerOf(order.value));
  const open = ({ name, self }: FunctionRow) => {
    if (self > 0) {
      session.showCallersOf(name);
      return;
    }
    // It is at the end of no stack, so it is marked among its callers instead.
    profile.query.value = name;
    profile.isBottomUp.value = false;
    profile.zoom.value = [];
    session.tab.value = "Flame graph";
  };
  return (
    <>
      <ProfileTools session={session} />
      <div class="scrolls" tabIndex={-1}>
        <table id="functions" class="figures">
          <thead>
            <tr>
              <Headings headings={HEADINGS} order={order} />
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, shown.value).map((row) => (
              <tr key={row.name} class="name" onClick={() => open(row)}>
                <td>
                  <button type="button" class="clipped" title={row.name}>
                    <code>{row.name}</code>
                  </button>
                </td>
                {[row.self, row.total].map((weight, at) => (
                  <td key={at}>
                    {profile.view.format(weight)}{" "}
                    <span class="faint share">{percent(weight, root.weight)}</span>
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
        {rows.length === 0 && <p class="empty">No such function is in that time.</p>}
        <More shown={shown} total={rows.length} things="functions" />
      </div>
    </>
  );
}
