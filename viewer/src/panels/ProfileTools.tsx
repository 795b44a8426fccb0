import type { Signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import type { Session } from "../session";
import { duration, threadText } from "../words";
import { RangeChip } from "./RangeChip";
import { SearchBox } from "./SearchBox";

const MOST_THREADS_LISTED = 1000;

export function Switch({
  title,
  isOn,
  onChange,
}: {
  title: string;
  isOn: Signal<boolean>;
  onChange?: () => void;
}) {
  return (
    <label>
      <input
        type="checkbox"
        checked={isOn.value}
        onChange={({ currentTarget }) => {
          isOn.value = currentTarget.checked;
          onChange?.();
        }}
      />
      {title}
    </label>
  );
}

export const NOTHING_TO_WEIGH =
  "There are no samples or spans. 'lookback record --sample 999' takes some.";

/** What the flame graph and the table of functions both have above them. */
export function ProfileTools({
  session,
  children,
}: {
  session: Session;
  children?: ComponentChildren;
}) {
  const { trace, layout, profile } = session;
  const { from, until } = profile.range.value;
  const tracks = layout.tracks
    .filter((track) => track.thread >= 0)
    .filter((track, at) => at < MOST_THREADS_LISTED || track.thread === profile.thread.value);
  return (
    <>
      <div class="tools">
        <select
          aria-label="Weight"
          value={profile.view.title}
          onChange={({ currentTarget }) => {
            profile.chosen.value = currentTarget.selectedIndex;
            profile.zoom.value = [];
          }}
        >
          {profile.views.map(({ title }) => (
            <option key={title}>{title}</option>
          ))}
        </select>
        <select
          aria-label="Thread"
          value={profile.thread.value}
          onChange={({ currentTarget }) => {
            profile.thread.value = Number(currentTarget.value);
          }}
        >
          <option value={-1}>All threads</option>
          {tracks.map((track) => (
            <option key={track.thread} value={track.thread}>
              {threadText(trace.facts.threads[track.thread])}
            </option>
          ))}
        </select>
        <SearchBox
          id="function-search"
          label="Search functions"
          placeholder="Search"
          query={profile.query}
        />
        {profile.view.kind !== "span" && (
          <Switch title="Library code" isOn={profile.showsLibraries} />
        )}
        {children}
        <RangeChip session={session} />
        {!session.range.value && (
          <span class="faint" title="The ruler selects a range.">
            The {duration(until - from)} in view
          </span>
        )}
      </div>
      {profile.caveat && (
        <p class="caveat" role="alert">
          {profile.caveat}
        </p>
      )}
    </>
  );
}
