"""The profiler's rows: Lookback beside perf, each with DWARF stacks at 999 Hz."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from processes import Command, MeasurementError
from rows import Line, Row
from trials import Sample
from workspace import Workspace, removed_afterwards, size_of

PERF = "perf"
ALONE = "alone"  # the program with no profiler
HOT_FUNCTION = "count_distinct"


def why_perf_is_missing() -> str | None:
    return None if shutil.which(PERF) else "install linux-perf, or on Ubuntu linux-tools-generic"


@dataclass(frozen=True)
class ProfilerTrials:
    workspace: Workspace
    rounds: int  # of the program's work, each about 8 ms

    def run_time(self, tool: str) -> Sample:
        """As the program itself sees it, without the profiler's start and end."""
        if tool == ALONE:
            return {"ms": float(self._work().output())}
        with self._recorded(tool) as (_, milliseconds):
            return {"ms": milliseconds}

    def size_and_report(self, tool: str) -> Sample:
        with self._recorded(tool) as (trace, milliseconds):
            if tool == PERF:
                size = trace.stat().st_size
                report = self._perf("report", "-i", trace, "--stdio", "--no-inline", "-g", "none")
            else:
                size = size_of(trace)
                report = self.workspace.lookback("profile", trace, "--top", 1000)
            start = time.perf_counter()
            text = report.output()
            seconds = time.perf_counter() - start
        if HOT_FUNCTION not in text:
            raise MeasurementError(f"'{report}' does not name {HOT_FUNCTION}")
        return {"kB/s": size / milliseconds, "ms": seconds * 1000}

    def added_to_a_lock(self) -> Sample:
        program = self.workspace.program("profiled")("locks", 2000 * self.rounds)
        with removed_afterwards(self.workspace.disk / "locks") as trace:
            traced = self.workspace.lookback("record", "-o", trace, "--locks", "--", *program.words)
            return {"ns": float(traced.output()) - float(program.output())}

    def _work(self) -> Command:
        return self.workspace.program("profiled")("work", self.rounds)

    def _perf(self, *words: object) -> Command:
        # It would keep copies of programs in the home folder, and look for symbols on the network.
        private = {"HOME": str(self.workspace.disk), "DEBUGINFOD_URLS": ""}
        return self.workspace.command(PERF, *words).with_environment(private)

    @contextmanager
    def _recorded(self, tool: str) -> Iterator[tuple[Path, float]]:
        with removed_afterwards(self.workspace.disk / "samples") as trace:
            if tool == PERF:
                record = self._perf("record", "-N", "-e", "cpu-clock", "-F", 999)
                record = record("--call-graph", "dwarf")
            else:
                record = self.workspace.lookback("record", "--sample", 999)
            yield trace, float(record("-o", trace, "--", *self._work().words).output())


def rows(workspace: Workspace, quick: bool = False) -> list[Row]:
    trials = ProfilerTrials(workspace, rounds=30 if quick else 400)
    return [
        Row(
            "sampling",
            [Line("a program's run time, sampled at 999 Hz", "ms", PERF, at_most=1)],
            {tool: partial(trials.run_time, tool) for tool in ("Lookback", PERF, ALONE)},
        ),
        Row(
            "profile",
            [
                Line("samples on disk, per busy thread", "kB/s", PERF, at_most=1 / 50),
                Line("profile of those samples", "ms", PERF, at_most=1 / 5),
            ],
            {tool: partial(trials.size_and_report, tool) for tool in ("Lookback", PERF)},
            repetitions=3,
        ),
        Row(
            "locks",
            [Line("--locks, added to an uncontended lock and unlock", "ns", at_most=10)],
            {"Lookback": trials.added_to_a_lock},
        ),
    ]
