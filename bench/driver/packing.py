"""Packed files beside CTF folders: how fast they are written and read, and their size."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from processes import Command, MeasurementError
from rows import Line, Row
from trials import MILLION, Sample, expect_count
from workspace import Workspace, removed_afterwards, size_of

CTF = "CTF"
JOBS_A_SECOND = 14_286  # of seven records each


def cpu_seconds(pid: int) -> float:
    """Of all its threads, also those that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True)
class PackingTrials:
    workspace: Workspace
    events: int

    def full_speed(self, tool: str) -> Sample:
        program = self.workspace.program("Lookback")("emit", self.events)
        with removed_afterwards(self._trace) as trace:
            os.sync()
            seconds = self._record(tool, program).seconds()
            expect_count(self._records(), self.events)
            last = self.workspace.lookback("print", trace, "--last", 5).seconds()
            return {"M/s": self.events / seconds / MILLION, "ms": last * 1000}

    def example(self, tool: str) -> Sample:
        program = self.workspace.program("example")("--rate", 0, "--jobs", self.events // 10)
        with removed_afterwards(self._trace) as trace:
            self._record(tool, program).output()
            records = self._records()
            seconds = self.workspace.lookback("stats", trace).seconds()
            return {"bytes": size_of(trace) / records, "M/s": records / seconds / MILLION}

    def large(self, records: int) -> Sample:
        program = self.workspace.program("Lookback")("spans", records // 2)
        with removed_afterwards(self._trace) as trace:
            self._record("Lookback", program).output()
            began = time.perf_counter()
            whole = json.loads(self.workspace.lookback("stats", trace, "--json").output())
            reading = time.perf_counter() - began
            expect_count(whole["records"], records)
            # As many records as a program that writes a million a second would in one.
            since = whole["duration_ns"] // 2
            until = since + whole["duration_ns"] * MILLION // records
            part = self.workspace.lookback("stats", trace, "--json", f"--since={since}ns")
            part = part(f"--until={until}ns")
            if json.loads(part.output())["records"] == 0:
                raise MeasurementError("the selected time has no records")
            explain = self.workspace.lookback("explain", trace, "bench.span", "--json")
            slowest = json.loads(explain.output())["span"]["duration_ns"]
            if slowest != whole["spans"][0]["max_ns"]:
                raise MeasurementError("another span than the slowest was explained")
            return {
                "s, a part": part.seconds(),
                "s, explain": explain.seconds(),
                "M/s": records / reading / MILLION,
            }

    def archive(self, seconds: float) -> Sample:
        """Measures the last third of the time, in which old records are being thinned."""
        server = self.workspace.program("example")("--rate", JOBS_A_SECOND, "--duration", seconds)
        with removed_afterwards(self._trace) as folder:
            archive = self.workspace.lookback("archive", "-o", folder, "--max-size", "12M")
            with archive.start(stderr=subprocess.DEVNULL) as keeper, server.start() as running:
                time.sleep(seconds * 2 / 3)
                before = cpu_seconds(keeper.pid)
                running.wait()
                used = cpu_seconds(keeper.pid) - before
                status = Path(f"/proc/{keeper.pid}/status").read_text()
            lost = json.loads(self.workspace.lookback("stats", folder, "--json").output())
            if set(lost["lost_by_cause"]) - {"thinned"}:
                raise MeasurementError("the archive missed records")
        peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
        return {"% CPU": used / (seconds / 3) * 100, "MiB": peak}

    @property
    def _trace(self) -> Path:
        return self.workspace.disk / "trace"

    def _record(self, tool: str, program: Command) -> Command:
        form = () if tool == CTF else ("--pack",)
        return self.workspace.lookback("record", *form, "-o", self._trace, "--", *program.words)

    def _records(self) -> int:
        stats = json.loads(self.workspace.lookback("stats", self._trace, "--json").output())
        return int(stats["records"])


def rows(workspace: Workspace, events: int, quick: bool) -> list[Row]:
    trials = PackingTrials(workspace, events)
    measured = [
        (
            "packed",
            trials.full_speed,
            [Line("record --pack, none lost", "M/s", at_least=40), Line("  print --last 5", "ms")],
        ),
        (
            "packed-example",
            trials.example,
            [
                Line("the job server, packed: a record", "bytes", at_most=2.2),
                Line("  stats", "M/s", at_least=60),
            ],
        ),
    ]
    records = MILLION if quick else 1000 * MILLION
    large = [
        Line(f"stats of a million out of {records:,} records", "s, a part", at_most=0.2),
        Line("  the slowest span explained", "s, explain", at_most=1),
        Line("  stats of them all", "M/s", at_least=60),
    ]
    archive = [
        Line("archive at 100,000 records a second", "% CPU", at_most=2),
        Line("  peak memory", "MiB", at_most=64),
    ]
    return [
        *(
            Row(name, lines, {tool: partial(trial, tool) for tool in ("Lookback", CTF)}, 3)
            for name, trial, lines in measured
        ),
        Row("billion", large, {"Lookback": partial(trials.large, records)}, 1),
        Row("archive", archive, {"Lookback": partial(trials.archive, 1 if quick else 120)}, 1),
    ]
