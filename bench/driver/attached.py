"""A program that was not built for tracing: Lookback beside bpftrace, strace and perf."""

import re
import shutil
from dataclasses import dataclass
from functools import partial

from processes import Command, MeasurementError
from rows import Line, Row
from trials import Sample
from workspace import Workspace, removed_afterwards, size_of

ALONE = "alone"
# The program repeats its steps this often, and prints the median.
BATCHES = 15


@dataclass(frozen=True)
class AttachedTrials:
    workspace: Workspace
    scale: float

    def probe(self, tool: str) -> Sample:
        """Each tool takes the argument and the result, and times the call."""
        program = self._program("probed", 1000)
        if tool == "bpftrace":
            place = f"{program.words[0]}:probed"
            script = (
                f"uprobe:{place} {{ @start[tid] = nsecs; @id[tid] = arg0; }} "
                f"uretprobe:{place} {{ @took = hist(nsecs - @start[tid]); @result[tid] = retval; }}"
            )
            line = " ".join(map(str, program.words))
            program = self._peer("bpftrace", "-e", script, "-c", line)
        return self._measure(tool, program, "--probe", "probed(arg0:i64)")

    def system_calls(self, tool: str) -> Sample:
        program = self._program("calls", 300 if tool == "strace" else 10_000)
        if tool == "strace":
            program = self._peer("strace", "-f", "-o", "trace", *program.words)
        return self._measure(tool, program, "--syscalls")

    def waits(self, tool: str) -> Sample:
        program = self._program("switches", 1000)
        steps = BATCHES * self._scaled(1000)
        if tool == "perf":
            options = ("-N", "-e", "context-switches", "-c1", "--call-graph", "dwarf", "-m16M")
            program = self._peer("perf", "record", "-o", "trace", *options, *program.words)
        sample = self._measure(tool, program, "--waits-from", "kernel")
        return {"us": sample["us"], "bytes": sample["bytes"] / steps / 2}

    def _scaled(self, count: int) -> int:
        return max(round(count * self.scale), 1)

    def _program(self, what: str, count: int) -> Command:
        return self.workspace.program("requests")(what, self._scaled(count))

    def _peer(self, name: str, *words: object) -> Command:
        if not shutil.which(name):
            raise MeasurementError(f"install {name}")
        return self.workspace.command(name, *words)

    def _measure(self, tool: str, program: Command, *options: str) -> Sample:
        with removed_afterwards(self.workspace.disk / "trace") as trace:
            if tool == "Lookback":
                program = self.workspace.lookback("record", "-o", trace, *options, *program.words)
            figure = re.search(r"^[0-9]+\.[0-9]+$", program.output(), re.MULTILINE)
            if not figure:
                raise MeasurementError(f"'{program}' printed no time")
            if tool == "Lookback" and '"lost":0,' not in self._stats():
                raise MeasurementError(f"'{program}' lost records")
            return {"us": float(figure[0]) / 1000, "bytes": size_of(trace)}

    def _stats(self) -> str:
        return self.workspace.lookback("stats", "trace", "--json").output()


def rows(workspace: Workspace, quick: bool) -> list[Row]:
    trials = AttachedTrials(workspace, 0.05 if quick else 1)
    measured = [
        ("probe", trials.probe, "bpftrace", [Line("--probe: a call", "us", "bpftrace", 1)]),
        (
            "syscalls",
            trials.system_calls,
            "strace",
            [Line("--syscalls: a call", "us", "strace", 0.1)],
        ),
        (
            "waits",
            trials.waits,
            "perf",
            [
                Line("--waits: two switches", "us", "perf", 1),
                Line("  on disk, for each", "bytes", "perf", 0.02),
            ],
        ),
    ]
    return [
        Row(name, lines, {tool: partial(trial, tool) for tool in ("Lookback", peer, ALONE)}, 5)
        for name, trial, peer, lines in measured
    ]
