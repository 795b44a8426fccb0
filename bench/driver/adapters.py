"""Python, Rust, and the commands that follow a busy process or query it."""

import json
import os
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from processes import Command, MeasurementError, read_line
from rows import Line, Row
from trials import MILLION, Sample, Trials
from workspace import Workspace, removed_afterwards

PYTHON_PROGRAM = Path(__file__).resolve().parent.parent / "programs/python_spans.py"
VIZTRACER = ("viztracer", "viztracer, a call")
FILE_LOGGER = "tracing's file logger"
# The example server writes seven records for each job.
JOBS_A_SECOND = 100_000 // 7


def why_viztracer_is_missing() -> str | None:
    return None if os.environ.get("VIZTRACER_PYTHON") else "put micromamba on the PATH"


@dataclass(frozen=True)
class AdapterTrials:
    workspace: Workspace
    seconds: int

    def python_span(self, tool: str) -> Sample:
        """All tools run in one interpreter."""
        python = os.environ.get("VIZTRACER_PYTHON") or sys.executable
        command = self.workspace.command(python, "-B", PYTHON_PROGRAM, tool)
        package = {"PYTHONPATH": str(self.workspace.programs.parent / "python")}
        return {"ns": float(self._output(command.with_environment(package), tool == "Lookback"))}

    def rust(self, mode: str) -> Sample:
        if not self.workspace.has_program("rust"):
            raise MeasurementError("install cargo and librust-tracing-subscriber-dev")
        libraries = {"LD_LIBRARY_PATH": str(self.workspace.programs.parent / "src/runtime")}
        program = self.workspace.program("rust")(mode).with_environment(libraries)
        with removed_afterwards(self.workspace.disk / "trace"):
            span, event = self._output(program, mode in ("macro", "layer")).split()
        return {"ns": float(span), "ns an event": float(event)}

    def follow(self, *words: str) -> Sample:
        """The CPU time of a command, once it has read the history of a profiled server."""
        server = self.workspace.lookback("run", "--", self.workspace.programs / "bench_example")
        with server("--rate", JOBS_A_SECOND, "--duration", 3600).start(stdout=None) as served:
            pid = f"pid:{served.pid}"
            clock = self.workspace.lookback("top", pid, "--json", "--count", self.seconds + 1)
            while not any(self.workspace.buffers.iterdir()):
                if served.poll() is not None:
                    raise MeasurementError("the server ended early")
            follower = self.workspace.lookback(words[0], pid, *words[1:])
            with (
                open(os.devnull, "wb") as nowhere,
                follower.start(stdout=nowhere, stderr=nowhere) as following,
                clock.start() as ticking,
            ):
                run_times = Path(f"/proc/{following.pid}/schedstat")
                read_line(ticking, clock)
                before = int(run_times.read_text().split()[0])
                frames = [json.loads(read_line(ticking, clock)) for _ in range(self.seconds)]
                used = int(run_times.read_text().split()[0]) - before
                if following.poll() is not None:
                    raise MeasurementError(f"'{follower}' ended early")
        self.workspace.lookback("clean").output()
        elapsed = sum(frame["duration_ns"] for frame in frames)
        if sum(frame["records"] for frame in frames) < 0.95 * elapsed / 1e9 * 100_000:
            raise MeasurementError("the server did not reach its rate")
        return {"% CPU": used / elapsed * 100}

    def query(self, *words: str) -> Sample:
        with removed_afterwards(self.workspace.disk / "trace") as trace:
            server = self.workspace.programs / "bench_example"
            jobs = self.seconds * 50_000
            record = self.workspace.lookback("record", "-o", trace, "--", server)
            record("--rate", 0, "--jobs", jobs).output()
            records = json.loads(self.workspace.lookback("stats", trace, "--json").output())
            seconds = self.workspace.lookback(words[0], trace, *words[1:]).seconds()
        return {"M/s": records["records"] / seconds / MILLION}

    def _output(self, command: Command, records: bool) -> str:
        output = command.with_environment({"LOOKBACK_KEEP": "always"}).output()
        buffers = list(self.workspace.buffers.iterdir())
        try:
            last = [
                self.workspace.lookback("print", each, "--last", 2).output() for each in buffers
            ]
            if records != any("n=" in line for line in last):
                raise MeasurementError("nothing was recorded" if records else "it was recorded")
        finally:
            for buffer in buffers:
                buffer.unlink()
        return output


def rows(trials: Trials, quick: bool) -> list[Row]:
    own = AdapterTrials(trials.workspace, 1 if quick else 4)
    sampling = ("tail", "--format", "otlp", "-o", "-", "--filter", "duration > 10ms")
    query = "SELECT customer, percentile(duration_ns, 99) FROM spans GROUP BY 1"
    single = [
        ("top", Line("top at 100,000 records a second", "% CPU", at_most=5), own.follow, ("top",)),
        ("tail-otlp", Line("tail sampling at that rate", "% CPU"), own.follow, sampling),
        ("sql", Line("sql: records read for a percentile", "M/s"), own.query, ("sql", query)),
        (
            "diff",
            Line("stats --diff: records of each", "M/s"),
            own.query,
            ("stats", "--diff=trace"),
        ),
    ]
    return [
        Row(
            "python",
            [Line("Python: a span", "ns", at_most=300)],
            {tool: partial(own.python_span, tool) for tool in ("Lookback", *VIZTRACER)},
        ),
        Row(
            "rust",
            [Line("Rust: a span", "ns", at_most=30), Line("  an event", "ns an event")],
            {"Lookback": partial(own.rust, "macro"), "floor": partial(floor, trials)},
        ),
        Row(
            "rust-layer",
            [
                Line("Rust's tracing: a span", "ns", FILE_LOGGER, at_most=0.2),
                Line("  a log", "ns an event", FILE_LOGGER, at_most=0.2),
            ],
            {
                "Lookback": partial(own.rust, "layer"),
                FILE_LOGGER: partial(own.rust, "file"),
                "its registry alone": partial(own.rust, "registry"),
            },
            repetitions=5,
        ),
        *(
            Row(name, [line], {"Lookback": partial(trial, *words)}, repetitions=3)
            for name, line, trial, words in single
        ),
    ]


def floor(trials: Trials) -> Sample:
    cost = trials.cost("floor", "event", 1)["ns"]
    return {"ns": cost, "ns an event": cost}
