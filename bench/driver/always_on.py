"""The profile library's rows: the same program with everything on, and without the library."""

import resource
import shutil
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from processes import Command, MeasurementError
from rows import Line, Row
from trials import START_UPS, Sample, Trials
from workspace import Workspace

WITHOUT = "without"
REQUEST_NS = 5000
# A difference of a few nanoseconds drowns in a busy host's noise, so the fastest of these counts.
TURNS = 5


def cpu_seconds_of(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@cache
def rounds_in_a_request(workspace: Workspace) -> int:
    """How much arithmetic makes a request take 5 us on this machine."""
    program = workspace.program("requests").under("taskset", "-c", 0)
    bare, some = (
        min(float(program("requests", 2000, rounds).output()) for _ in range(TURNS))
        for rounds in (0, 2000)
    )
    return round((REQUEST_NS - bare) / (some - bare) * 2000)


@dataclass(frozen=True)
class AlwaysOnTrials:
    workspace: Workspace
    scale: float

    def added(self, what: str, count: int, unit: str = "ns") -> Sample:
        program = self.workspace.program("requests")(what, self._scaled(count))
        pair = [self._as(tool, program) for tool in ("Lookback", WITHOUT)]
        if what == "signals":
            # The program has a timer of its own, whose handler does nothing.
            plain = self.workspace.program("requests")("samples", self._scaled(count))
            pair = [self._as(WITHOUT, program), self._as(WITHOUT, plain)]
        runs = [[float(each.output()) for each in pair] for _ in range(TURNS)]
        with_it, without = (min(times) for times in zip(*runs, strict=True))
        return {unit: (with_it - without) / (1 if unit == "ns" else 1000)}

    def request(self, tool: str) -> Sample:
        rounds = rounds_in_a_request(self.workspace)
        program = self.workspace.program("requests")("requests", self._scaled(10_000), rounds)
        return {"ns": float(self._as(tool, program).output())}

    def event(self) -> Sample:
        program = self.workspace.program("Lookback")("cost", "event", 1)
        return {"ns": float(self._preloaded(program).output())}

    def start_up(self) -> Sample:
        program = self.workspace.command("true")
        profiled = self._preloaded(program)
        added = [profiled.seconds() - program.seconds() for _ in range(START_UPS)]
        return {"ms": statistics.median(added) * 1000}

    def example(self, tool: str) -> Sample:
        jobs = self._scaled(50_000)
        program = self.workspace.program("example")("--rate", 0, "--jobs", jobs)
        before = cpu_seconds_of_children()
        self._as(tool, program).output()
        return {"us": (cpu_seconds_of_children() - before) / jobs * 1e6}

    def redis(self, tool: str) -> Sample:
        if not shutil.which("redis-server"):
            raise MeasurementError("install redis-server and redis-tools")
        requests = self._scaled(50_000)
        socket = self.workspace.disk / "redis.sock"
        server = self.workspace.command("redis-server", "--port", 0, "--unixsocket", socket)
        load = self.workspace.command("redis-benchmark", "-s", socket, "-t", "set,get", "-q")
        with self._as(tool, server("--save", "", "--loglevel", "warning")).start() as process:
            while not socket.exists() and process.poll() is None:
                time.sleep(0.01)
            before = cpu_seconds_of(process.pid)
            load("-n", requests).under("taskset", "-c", 1).output()
            return {"us": (cpu_seconds_of(process.pid) - before) / (2 * requests) * 1e6}

    def _scaled(self, count: int) -> int:
        return max(round(count * self.scale), 1)

    def _preloaded(self, program: Command) -> Command:
        library = self.workspace.programs.parent / "lib/liblookback-profile.so"
        return program.with_environment({"LD_PRELOAD": str(library)})

    def _as(self, tool: str, program: Command) -> Command:
        """On one CPU, so that the time is the work done and not the luck of scheduling."""
        if tool != WITHOUT:
            library = self._preloaded(program).environment["LD_PRELOAD"]
            program = program.under("env", f"LD_PRELOAD={library}")
        return program.under("taskset", "-c", 0)


def rows(plain: Trials, quick: bool) -> list[Row]:
    trials = AlwaysOnTrials(plain.workspace, 0.05 if quick else 1)

    def compared(name: str, line: Line, trial: Callable[[str], Sample]) -> Row:
        each = {tool: partial(trial, tool) for tool in ("Lookback", WITHOUT)}
        return Row(name, [line], each, repetitions=15)

    def added(name: str, line: Line, count: int) -> Row:
        trial = partial(trials.added, name, count, line.unit)
        return Row(f"on-{name}", [line], {"Lookback": trial})

    return [
        compared(
            "on-example", Line("profiled: the job server", "us", WITHOUT, 1.01), trials.example
        ),
        compared("on-redis", Line("profiled: Redis, a request", "us", WITHOUT, 1.02), trials.redis),
        compared(
            "on-requests", Line("profiled: a 5 us request", "ns", WITHOUT, 1.02), trials.request
        ),
        Row(
            "on-event",
            [Line("profiled: an event", "ns", "floor", at_most=1.1)],
            {"Lookback": trials.event, "floor": partial(plain.cost, "floor", "event", 1)},
        ),
        added("calls", Line("profiled: added to a system call", "ns", at_most=30), 10_000),
        added("locks", Line("profiled: added to a lock and unlock", "ns", at_most=5), 200_000),
        added("samples", Line("profiled: a sample of 25 frames", "us", at_most=5), 100),
        added("signals", Line("profiled: of that, the kernel's signal", "us"), 100),
        added("threads", Line("profiled: added to a thread's start", "us", at_most=20), 200),
        Row(
            "on-start",
            [Line("profiled: added to start-up and exit", "ms", at_most=1)],
            {"Lookback": trials.start_up},
        ),
    ]
