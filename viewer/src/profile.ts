// What the flame graph and the table of functions add up.
import { computed, effect, signal } from "@preact/signals";
import { bottomUp, type FlameView, flameTree, flameViews } from "./data/flame";
import type { Range } from "./data/format";
import type { Session } from "./session";

const PAUSE_MS = 120; // after a pan or a zoom

export class Profile {
  readonly views: FlameView[];
  readonly chosen = signal(0);
  /** -1 for all. */
  readonly thread = signal(-1);
  readonly showsLibraries = signal(false);
  readonly isBottomUp = signal(false);
  /** The names down to the box that fills the width. */
  readonly zoom = signal<string[]>([]);
  readonly query = signal("");
  /** The selected range, or else the one in view. */
  readonly range;

  constructor(private readonly session: Session) {
    this.views = flameViews(session.trace.facts.types);
    this.range = signal<Range>(session.view.peek());
    effect(() => {
      if (!this.isShown) return undefined;
      const follow = (range: Range) => {
        this.range.value = range;
      };
      const timer = setTimeout(follow, PAUSE_MS, session.range.value ?? session.view.value);
      return () => clearTimeout(timer);
    });
  }

  get isShown(): boolean {
    return this.session.tab.value === "Flame graph" || this.session.tab.value === "Functions";
  }

  get view(): FlameView {
    return this.views[this.chosen.value];
  }

  readonly topDown = computed(() =>
    flameTree(this.session.trace, this.session.layout, {
      view: this.view,
      range: this.range.value,
      thread: this.thread.value,
      foldsLibraries: !this.showsLibraries.value,
    }),
  );

  readonly tree = computed(() =>
    this.isBottomUp.value ? bottomUp(this.topDown.value) : this.topDown.value,
  );

  /** Why the shares can't be trusted, in a summarised trace. */
  get caveat(): string | undefined {
    const { windows, duration_ns } = this.session.trace.facts;
    const from = Math.max(this.range.value.from, 0);
    const until = Math.min(this.range.value.until, duration_ns);
    if (!windows || windows.some((each) => each.from <= from && until <= each.until))
      return undefined;
    if (this.view.kind === "span" || this.view.kind === "wait") {
      return "These shares are not those of the trace. Most of this time is summarised, and the spans that were kept are the slow ones. The table of spans counts them all.";
    }
    if (from === 0 && until === duration_ns) return undefined;
    return "These shares are approximate, since some of this time is summarised. They are exact for the whole trace.";
  }
}
