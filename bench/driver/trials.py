"""Each public method takes one sample of one tool, and checks that the tool did the work."""

import json
import os
import re
import statistics
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen

from lttng import Lttng
from processes import Command, MeasurementError, read_line, resume
from workspace import Workspace, removed_afterwards, size_of

Sample = dict[str, float]  # by unit

MILLION = 1_000_000
MEBIBYTE = 1 << 20
EVENTS_TO_FILL_BUFFER = 2 * MILLION
START_UPS = 21
BYTES_AN_EVENT = 18


@dataclass(frozen=True)
class Sizes:
    disk_events: int = 20 * MILLION
    print_events: int = 5 * MILLION  # a trace larger than the target for memory
    report_spans: int = MILLION
    report_names: int = 25_000
    tail_seconds: float = 2  # so that the buffer's slack adds only a quarter of a million a second


def expect_count(found: int, written: int) -> None:
    if found != written:
        raise MeasurementError(f"{written} events were written, but {found} were read")


@dataclass(frozen=True)
class Trials:
    workspace: Workspace
    daemon: Lttng | None
    sizes: Sizes

    def cost(self, tool: str, shape: str, threads: int) -> Sample:
        with self._program(tool) as program:
            return {"ns": float(program("cost", shape, threads).output())}

    def lookback_cost(
        self,
        shape: str,
        threads: int,
        settings: Mapping[str, str],
        recorded: bool,
        tool: str = "Lookback",
    ) -> Sample:
        program = self.workspace.program(tool)("cost", shape, threads)
        with program.with_environment({**settings, "LOOKBACK_KEEP": "always"}).start() as process:
            cost = float(read_line(process, program))
            process.wait()
        try:
            last = self.workspace.lookback("print", f"pid:{process.pid}", "--json", "--last", 100)
            if ('"name":"bench' in last.output()) != recorded:
                raise MeasurementError("nothing was recorded" if recorded else "it was recorded")
        finally:
            for buffer in self.workspace.buffers.iterdir():
                buffer.unlink()
        return {"ns": cost}

    def rejected_cost(self) -> Sample:
        program = self.workspace.program("Lookback")("cost", "event", 1)
        with removed_afterwards(self._trace) as trace:
            record = self.workspace.lookback("record", "-o", trace, "--filter", "a == 0", "--")
            cost = float(record(*program.words).output())
            expect_count(len(self.workspace.lookback("print", trace, "--json").output()), 0)
        return {"ns": cost}

    def worst(self, tool: str, warm_up: int, prefault: bool) -> Sample:
        with self._program(tool) as program:
            program = program.with_environment({"LOOKBACK_PREFAULT": "on" if prefault else "off"})
            rare, rarer = map(float, program("worst", warm_up).output().split())
        return {"ns p99.9": rare, "ns p99.99": rarer}

    def start_up_among(self, processes: int) -> Sample:
        with ExitStack() as others:
            for _ in range(processes):
                others.enter_context(self.workspace.program("Lookback")("hold", 1).paused())
            sample = self.start_up("Lookback")
        self.workspace.lookback("clean").output()
        return sample

    def start_up(self, tool: str) -> Sample:
        """The time from start to exit with one event, less that of a program without a tracer."""
        bare = self.workspace.program("floor")("emit", 0)
        with self._program(tool) as program, removed_afterwards(self._quill_log):
            added = [program("emit", 1).seconds() - bare.seconds() for _ in range(START_UPS)]
        return {"ms": statistics.median(added) * 1000}

    def to_disk(self, tool: str) -> Sample:
        measure = {
            "Lookback": self._lookback_to_disk,
            "LTTng": self._lttng_to_disk,
            "Quill": self._quill_to_disk,
            "write": self._plain_write,
            "alone": self._without_recorder,
        }[tool]
        events = self.sizes.disk_events
        os.sync()  # so that no tool pays for writing out the files of the one before
        seconds, size = measure(events)
        return {"M/s": events / seconds / MILLION, "bytes": size / events}

    def print_trace(self, tool: str, times: int = 1) -> Sample:
        events = self.sizes.print_events * times
        with removed_afterwards(self._trace) as trace:
            self._record(events).output()
            reader = self.workspace.command("babeltrace2", trace)
            if tool == "Lookback":
                reader = self.workspace.lookback("print", trace)
            seconds, peak = self.workspace.seconds_and_mebibytes(reader)
        return {"M/s": events / seconds / MILLION, "MiB": peak}

    def snapshot(self, tool: str) -> Sample:
        with (
            self._program(tool) as program,
            program("hold", EVENTS_TO_FILL_BUFFER).paused() as process,
            removed_afterwards(self._trace) as trace,
        ):
            save = self.workspace.lookback("snapshot", f"pid:{process.pid}", "-o", trace)
            if tool == "LTTng":
                save, trace = self._lttng.client("snapshot", "record"), self._lttng.trace
            sample = {"ms": save.seconds() * 1000, "MiB": size_of(trace) / MEBIBYTE}
            resume(process)
            process.wait()
        return sample

    def tail_rate(self, prints_all: bool) -> Sample:
        """The highest rate, to within 10%, at which the follower misses nothing."""
        kept_up, fell_behind = 0.125, 64.0
        if not self._tail_keeps_up(kept_up, prints_all):
            raise MeasurementError(f"events were missed at {kept_up} M/s")
        while fell_behind / kept_up > 1.1:
            rate = (kept_up * fell_behind) ** 0.5
            if self._tail_keeps_up(rate, prints_all):
                kept_up = rate
            else:
                fell_behind = rate
        return {"M/s": kept_up}

    def tail_idle(self) -> Sample:
        with self._followed(1, 1, resumes=False) as tail:
            run_times = Path(f"/proc/{tail.pid}/schedstat")
            before = int(run_times.read_text().split()[0])
            time.sleep(self.sizes.tail_seconds)
            nanoseconds = int(run_times.read_text().split()[0]) - before
        return {"% CPU": nanoseconds / 1e9 / self.sizes.tail_seconds * 100}

    def tail_lag(self) -> Sample:
        rate = 1000
        events = int(rate * self.sizes.tail_seconds)
        lags: list[int] = []
        with self._followed(rate, events) as tail:
            assert tail.stdout
            for line in open(tail.stdout.fileno(), "rb", closefd=False):  # noqa: SIM115
                now = time.monotonic_ns()
                record = json.loads(line)
                if record["name"] == "bench.event":
                    lags.append(now - record["fields"]["b"])
        expect_count(len(lags), events)
        return {"ms": statistics.quantiles(lags, n=100)[-1] / MILLION}

    @property
    def _lttng(self) -> Lttng:
        assert self.daemon
        return self.daemon

    @property
    def _trace(self) -> Path:
        return self.workspace.disk / "trace"

    @property
    def _quill_log(self) -> Path:
        return self.workspace.disk / "quill.log"

    @contextmanager
    def _program(self, tool: str) -> Iterator[Command]:
        """A tool's program, ready to record into memory."""
        if tool == "LTTng":
            with self._lttng.flight_recorder():
                yield self._lttng.program
        else:
            yield self.workspace.program(tool)

    def _record(self, events: int) -> Command:
        program = self.workspace.program("Lookback")("emit", events)
        return self.workspace.lookback("record", "-o", self._trace, "--", *program.words)

    def _lookback_to_disk(self, events: int) -> tuple[float, int]:
        with removed_afterwards(self._trace) as trace:
            seconds = self._record(events).seconds()
            stats = self.workspace.lookback("stats", trace, "--events", "bench.*", "--json")
            expect_count(json.loads(stats.output())["records"], events)
            return seconds, size_of(trace)

    def _without_recorder(self, events: int) -> tuple[float, int]:
        return self.workspace.program("Lookback")("emit", events).seconds(), 0

    def _plain_write(self, events: int) -> tuple[float, int]:
        block = bytes(range(256)) * 256
        blocks = events * BYTES_AN_EVENT // len(block)
        with removed_afterwards(self._trace) as path:
            start = time.perf_counter()
            with path.open("wb", buffering=0) as file:
                for _ in range(blocks):
                    file.write(block)
            return time.perf_counter() - start, blocks * len(block)

    def _lttng_to_disk(self, events: int) -> tuple[float, int]:
        lttng = self._lttng
        with lttng.lossless_recording():
            # In LTTng's favour, the time to write what is left in its buffers is not counted.
            seconds = lttng.program("emit", events).seconds()
            lttng.client("stop").output()
            counter = ["--component=sink.utils.counter", "--params=step=+0"]
            counts = self.workspace.command("babeltrace2", lttng.trace, *counter).output()
            found = re.search(r"(\d+) Event message", counts)
            expect_count(int(found[1]) if found else 0, events)
            return seconds, size_of(lttng.trace)

    def _quill_to_disk(self, events: int) -> tuple[float, int]:
        with removed_afterwards(self._quill_log) as log:
            seconds = self.workspace.program("Quill")("emit", events).seconds()
            expect_count(int(self.workspace.command("wc", "-l", log).output().split()[0]), events)
            return seconds, log.stat().st_size

    @contextmanager
    def _followed(
        self, rate: int, events: int, *options: str, resumes: bool = True
    ) -> Iterator["Popen[bytes]"]:
        """A follower that has caught up with a writer, which now starts on its events."""
        with self.workspace.program("Lookback")("pace", rate, events).paused() as writer:
            follow = self.workspace.lookback("tail", f"pid:{writer.pid}", "--json", *options)
            with follow.start() as tail:
                while b"bench.event" not in read_line(tail, follow):
                    pass
                if resumes:
                    resume(writer)
                yield tail

    def _tail_keeps_up(self, millions_a_second: float, prints_all: bool) -> bool:
        rate = int(millions_a_second * MILLION)
        events = int(rate * self.sizes.tail_seconds)
        # Only the first event passes this filter, and losses pass any.
        options = [] if prints_all else ["--filter", "b == 0"]
        start = time.perf_counter()
        with self._followed(rate, events, *options) as tail:
            lines = self.workspace.count_lines(tail)
        if time.perf_counter() - start > 1.05 * self.sizes.tail_seconds + 0.1:
            return False  # the writer itself did not reach the rate
        # A loss takes one line, in place of a sub-buffer's worth.
        return lines >= events if prints_all else lines == 0
