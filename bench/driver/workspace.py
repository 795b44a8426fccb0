"""The private folders of one run, and the commands that work in them."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from processes import Command


@dataclass(frozen=True)
class Workspace:
    programs: Path
    disk: Path  # for traces
    buffers: Path  # Lookback's buffer folder

    def command(self, *words: object) -> Command:
        # The caller's own settings for these tools would change what is measured.
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("LOOKBACK", "LTTNG"))
        }
        return Command(words, environment | {"LOOKBACK_DIR": str(self.buffers)}, self.disk)

    def program(self, tool: str) -> Command:
        return self.command(self.programs / f"bench_{tool.lower()}")

    def has_program(self, tool: str) -> bool:
        return (self.programs / f"bench_{tool.lower()}").exists()

    def lookback(self, *words: object) -> Command:
        return self.command(self.programs / "lookback", *words)

    def seconds_and_mebibytes(self, command: Command) -> tuple[float, float]:
        """Python's own memory would count towards the peak of a direct child."""
        peak = self.disk / "peak"
        seconds = command.under("time", "--format=%M", f"--output={peak}").seconds()
        return seconds, int(peak.read_text()) / 1024

    def count_lines(self, process: "subprocess.Popen[bytes]") -> int:
        """Reads a process's output to its end, far faster than Python could."""
        return int(self.command("wc", "-l").output(stdin=process.stdout))


@contextmanager
def temporary_workspace(programs: Path, disk: Path) -> Iterator[Workspace]:
    with (
        tempfile.TemporaryDirectory(prefix="lookback-bench-", dir=disk) as traces,
        tempfile.TemporaryDirectory(prefix="lookback-bench-", dir="/dev/shm") as buffers,
    ):
        yield Workspace(programs.resolve(), Path(traces).resolve(), Path(buffers))


@contextmanager
def removed_afterwards(path: Path) -> Iterator[Path]:
    try:
        yield path
    finally:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def size_of(trace: Path) -> int:
    return sum(path.stat().st_size for path in (trace, *trace.rglob("*")) if path.is_file())
