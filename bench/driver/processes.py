"""Runs the measured programs, and sees that none outlives its measurement."""

import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

Stream = int | IO[bytes] | None


class MeasurementError(Exception):
    """No figure can be given. The text says why."""


@dataclass(frozen=True)
class Command:
    words: Sequence[object]
    environment: Mapping[str, str]
    folder: Path
    account: tuple[int, int] | None = None  # user and group ids, if not the caller's

    def __call__(self, *words: object) -> "Command":
        return replace(self, words=[*self.words, *words])

    def __str__(self) -> str:
        return " ".join([Path(str(self.words[0])).name, *map(str, self.words[1:])])

    def under(self, *words: object) -> "Command":
        return replace(self, words=[*words, *self.words])

    def with_environment(self, variables: Mapping[str, str]) -> "Command":
        return replace(self, environment={**self.environment, **variables})

    @contextmanager
    def start(
        self,
        stdin: Stream = subprocess.DEVNULL,
        stdout: Stream = subprocess.PIPE,
        stderr: Stream = None,
    ) -> Iterator["subprocess.Popen[bytes]"]:
        user, group = self.account or (None, None)
        with subprocess.Popen(
            [str(word) for word in self.words],
            bufsize=0,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            env=self.environment,
            cwd=self.folder,
            user=user,
            group=group,
            extra_groups=[] if self.account else None,
        ) as process:
            try:
                yield process
            finally:
                process.terminate()

    def output(self, stdin: Stream = subprocess.DEVNULL, stdout: Stream = subprocess.PIPE) -> str:
        with self.start(stdin, stdout, subprocess.PIPE) as process:
            output, errors = process.communicate()
        if process.returncode != 0:
            reason = errors.decode(errors="replace").strip()
            raise MeasurementError(f"'{self}' ended with status {process.returncode}: {reason}")
        return (output or b"").decode()

    def seconds(self) -> float:
        start = time.perf_counter()
        self.output(stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    @contextmanager
    def paused(self) -> Iterator["subprocess.Popen[bytes]"]:
        """Starts a benchmark program and waits for its pause, which resume() ends."""
        with self.start(stdin=subprocess.PIPE) as process:
            read_line(process, self)
            yield process


def resume(process: "subprocess.Popen[bytes]") -> None:
    assert process.stdin
    process.stdin.close()


def read_line(process: "subprocess.Popen[bytes]", command: Command) -> bytes:
    assert process.stdout
    line = process.stdout.readline()
    if not line:
        raise MeasurementError(f"'{command}' ended early, with status {process.wait()}")
    return line
