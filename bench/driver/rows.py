"""What is measured, against whom, and with what target."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from code_tracing import CodeTrials
from report_page import many_names_trial, report_trial
from stats import stats_trial
from trials import MILLION, Sample, Trials

PEERS = ("LTTng", "Quill")
RECORDED = "recorded"  # Lookback itself, without the filter


@dataclass(frozen=True)
class Line:
    """One line of the table. With a base, the target is for Lookback's figure over the base's."""

    title: str
    unit: str
    base: str | None = None
    at_most: float | None = None
    at_least: float | None = None


@dataclass(frozen=True)
class Row:
    name: str
    lines: Sequence[Line]
    trials: Mapping[str, Callable[[], Sample]]  # by tool
    repetitions: int = 7


def all_rows(trials: Trials) -> list[Row]:
    def each(trial: Callable[[str], Sample], *peers: str) -> dict[str, Callable[[], Sample]]:
        return {tool: partial(trial, tool) for tool in ("Lookback", *peers)}

    def cost(
        name: str,
        line: Line,
        shape: str,
        threads: int = 1,
        lanes: str = "",
        peers: Sequence[str] = PEERS,
    ) -> Row:
        settings = {"LOOKBACK_CHANNELS": f"default:lanes={lanes}"} if lanes else {}
        lookback = partial(trials.lookback_cost, shape, threads, settings, shape != "disabled")
        floor = {"floor": partial(trials.cost, "floor", "event", threads)} if line.base else {}
        others = {peer: partial(trials.cost, peer, shape, threads) for peer in peers if not lanes}
        return Row(name, [line], {"Lookback": lookback, **floor, **others})

    def worst(name: str, title: str, warm_up: int, prefault: bool) -> Row:
        at_most = 1 if prefault else None
        lines = [
            Line(f"worst calls, {title}", "ns p99.9", "Quill", at_most),
            Line("  and rarer", "ns p99.99", "Quill" if prefault else "floor", 1),
        ]
        trial = partial(trials.worst, warm_up=warm_up, prefault=prefault)
        return Row(name, lines, each(trial, "floor", "Quill"), repetitions=3)

    def over_floor(title: str, at_most: float | None = None) -> Line:
        return Line(title, "ns", "floor", at_most)

    code = CodeTrials(trials.workspace)
    to_disk = f"{trials.sizes.disk_events / MILLION:g} M events to disk, none lost"
    return [
        cost("event", over_floor("event (u32, u64), one thread", 1.1), "event"),
        cost("threads", over_floor("event (u32, u64), two threads", 1.1), "event", threads=2),
        cost("crowd", over_floor("event (u32, u64), twenty threads"), "event", 20, peers=()),
        cost("untimed", over_floor("untimed event", 0.35), "untimed", peers=()),
        cost("disabled", Line("disabled site, with the loop", "ns", at_most=1), "disabled"),
        cost("mixed", over_floor("two ints, a double, 24 characters", 1.3), "mixed"),
        cost("span", over_floor("span (peers: two events)", 2.2), "span"),
        Row(
            "resume",
            [Line("LOOKBACK_RESUME", "ns", "span", at_most=1)],
            {
                "Lookback": partial(trials.lookback_cost, "resume", 1, {}, True),
                "span": partial(trials.lookback_cost, "span", 1, {}, True),
            },
        ),
        cost("traced", over_floor("span inside a trace", 2.4), "traced", peers=("OpenTelemetry",)),
        cost("shared", over_floor("shared lane, uncontended", 1.3), "event", lanes="cpu"),
        cost("contended", over_floor("one lane, two threads"), "event", threads=2, lanes="global"),
        Row(
            "compat",
            [
                over_floor("LTTng's tracepoint source (u32, u64)", 1.3),
                Line("  beside LTTng-UST", "ns", "LTTng", at_most=0.125),
            ],
            {
                "Lookback": partial(trials.lookback_cost, "event", 1, {}, True, "compat"),
                **{tool: partial(trials.cost, tool, "event", 1) for tool in ("floor", "LTTng")},
            },
        ),
        Row(
            "filter",
            [Line("event rejected by a filter", "ns", RECORDED, at_most=0.6)],
            {
                "Lookback": trials.rejected_cost,
                RECORDED: partial(trials.lookback_cost, "event", 1, {}, True),
            },
        ),
        worst("first", "first lap", 0, prefault=False),
        worst("prefault", "first lap, prefaulted", 0, prefault=True),
        worst("steady", "steady state", 500_000, prefault=True),
        Row(
            "processes",
            [Line("added to start-up, among 100 that record", "ms")],
            {"Lookback": partial(trials.start_up_among, 100)},
            repetitions=3,
        ),
        Row(
            "block",
            [Line("compiled-in block", "ns", at_most=4), Line("  in the ring", "bytes", at_most=5)],
            {"Lookback": code.block},
            repetitions=3,
        ),
        Row(
            "call",
            [
                over_floor("traced call, entry and exit", 2.2),
                Line("  beside uftrace", "ns", "uftrace", at_most=0.25),
            ],
            {
                "Lookback": code.call,
                "floor": partial(trials.cost, "floor", "event", 1),
                "uftrace": code.uftrace_call,
                "XRay": code.xray_call,
            },
        ),
        Row(
            "stepping",
            [Line("stepped branches", "k/s")],
            {"Lookback": code.stepping},
            repetitions=3,
        ),
        Row(
            "start",
            [Line("added to start-up and exit, one event", "ms", at_most=0.5)],
            each(trials.start_up, *PEERS),
            repetitions=3,
        ),
        Row(
            "disk",
            [
                Line(to_disk, "M/s", "LTTng", at_least=7),
                Line("  beside the writer alone", "M/s", "alone", at_least=0.8),
                Line("  beside a plain write", "M/s", "write", at_least=0.7),
                Line("  size of an event", "bytes", at_most=18.5),
            ],
            each(trials.to_disk, "alone", "write", *PEERS),
            repetitions=3,
        ),
        Row(
            "print",
            [
                Line("print", "M/s", "babeltrace2", at_least=10),
                Line("  peak memory", "MiB", at_most=64),
            ],
            each(trials.print_trace, "babeltrace2"),
            repetitions=3,
        ),
        Row(
            "stats",
            [
                Line("stats (babeltrace2: decoding alone)", "M/s", "babeltrace2", at_least=10),
                Line("  peak memory", "MiB", at_most=256),
            ],
            each(partial(stats_trial, trials), "babeltrace2"),
            repetitions=3,
        ),
        Row(
            "report",
            [
                Line(f"report of {trials.sizes.report_spans:,} spans opens in", "s", at_most=1),
                Line("  pans, at the slowest zoom", "frames/s", at_least=50),
                Line("  is written in", "ms"),
                Line("  size", "MiB"),
            ],
            {"Lookback": partial(report_trial, trials)},
            repetitions=3,
        ),
        Row(
            "names",
            [
                Line(f"report of {trials.sizes.report_names:,} span names", "MiB", at_most=256),
                Line("  is written in", "s"),
            ],
            {"Lookback": partial(many_names_trial, trials)},
            repetitions=1,
        ),
        Row(
            "large",
            [Line("print, ten times the trace", "M/s"), Line("  peak memory", "MiB", at_most=64)],
            each(partial(trials.print_trace, times=10)),
            repetitions=1,
        ),
        Row(
            "snapshot",
            [Line("snapshot of a full 8 MiB buffer", "ms", at_most=50), Line("  saved", "MiB")],
            each(trials.snapshot, "LTTng"),
        ),
        Row(
            "follow",
            [Line("tail --filter keeps up with", "M/s", at_least=10)],
            {"Lookback": partial(trials.tail_rate, prints_all=False)},
            repetitions=3,
        ),
        Row(
            "tail",
            [Line("tail --json, printing every event", "M/s", at_least=5)],
            {"Lookback": partial(trials.tail_rate, prints_all=True)},
            repetitions=3,
        ),
        Row(
            "idle",
            [Line("tail of a quiet process", "% CPU")],
            {"Lookback": trials.tail_idle},
            repetitions=3,
        ),
        Row(
            "lag",
            [Line("tail --json lag, p99 at 1,000 a second", "ms", at_most=50)],
            {"Lookback": trials.tail_lag},
            repetitions=3,
        ),
    ]
