"""Trials of compiled-in blocks, traced calls and stepping."""

import json
import shutil
from dataclasses import dataclass

from processes import Command, MeasurementError, read_line
from trials import Sample
from workspace import Workspace, removed_afterwards

TURNS = 50_000  # of the loop in programs/traced.cpp


def why_uftrace_is_missing() -> str | None:
    return None if shutil.which("uftrace") else "install uftrace"


@dataclass(frozen=True)
class CodeTrials:
    workspace: Workspace

    def block(self) -> Sample:
        cost, channel = self._run_and_list(self.workspace.program("blocks")("cost", "event", 1))
        return {"ns": cost, "bytes": channel["used"] / channel["records"]}

    def call(self) -> Sample:
        cost, _ = self._run_and_list(self.workspace.program("calls")("cost", "span", 1))
        return {"ns": cost}

    def uftrace_call(self) -> Sample:
        """Its own hooks are preloaded, and so stand in front of Lookback's."""
        program = self.workspace.program("calls")("cost", "span", 1)
        with removed_afterwards(self.workspace.disk / "uftrace.data"):
            cost = program.under("uftrace", "record", "--no-libcall", "--no-event").output()
            if "bench_call" not in self.workspace.command("uftrace", "report").output():
                raise MeasurementError("nothing was recorded")
        return {"ns": float(cost)}

    def xray_call(self) -> Sample:
        cost = self.workspace.program("XRay")("cost", "span", 1).output()
        logs = list(self.workspace.disk.glob("xray-log.*"))
        size = sum(log.stat().st_size for log in logs)
        for log in logs:
            log.unlink()
        if size < TURNS:
            raise MeasurementError("nothing was recorded")
        return {"ns": float(cost)}

    def stepping(self) -> Sample:
        program = self.workspace.program("calls")("emit", 1)
        with removed_afterwards(self.workspace.disk / "trace") as trace:
            options = ["--branches", "--within", "bench_blocks", "--enable", "-*"]
            self.workspace.lookback("record", "-o", trace, *options, "--", *program.words).output()
            lines = self.workspace.lookback("print", trace, "--json").output().splitlines()
        if len(lines) < TURNS:
            raise MeasurementError(f"only {len(lines)} branches were recorded")
        nanoseconds = json.loads(lines[-1])["time_ns"] - json.loads(lines[0])["time_ns"]
        return {"k/s": len(lines) / nanoseconds * 1e6}

    def _run_and_list(self, program: Command) -> tuple[float, dict[str, int]]:
        """The program's own figure, and what `list` says of its channel afterwards."""
        with program.with_environment({"LOOKBACK_KEEP": "always"}).start() as process:
            cost = float(read_line(process, program))
            process.wait()
        try:
            listed = self.workspace.lookback("list", f"pid:{process.pid}", "--json").output()
        finally:
            for buffer in self.workspace.buffers.iterdir():
                buffer.unlink()
        lines = [json.loads(line) for line in listed.splitlines()]
        channels = [line for line in lines if line.get("type") == "channel"]
        if not channels or channels[0]["records"] == 0:
            raise MeasurementError("nothing was recorded")
        return cost, channels[0]
