"""A private, unprivileged LTTng session daemon, and recording sessions in it."""

import os
import pwd
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from processes import Command, MeasurementError
from workspace import Workspace

SYSTEM_DAEMON_SOCKETS = Path("/var/run/lttng")
START_SECONDS = 30


def why_missing(workspace: Workspace) -> str | None:
    if not (workspace.has_program("LTTng") and shutil.which("lttng-sessiond")):
        return "install lttng-tools and liblttng-ust-dev, 2.13 or later"
    if not shutil.which("babeltrace2"):
        return "install babeltrace2, which counts its events"
    # Every traced program registers with that daemon too, and nothing switches this off.
    if any(SYSTEM_DAEMON_SOCKETS.glob("lttng-ust-sock-*")):
        return "the system's own session daemon would take part; systemctl stop lttng-sessiond"
    return None


@dataclass(frozen=True)
class Lttng:
    client: Command
    program: Command
    trace: Path  # where sessions write

    @contextmanager
    def session(self, options: Sequence[str], channel_options: Sequence[str]) -> Iterator[None]:
        """Records into 8 MiB for each CPU. Large sub-buffers are what the manual advises."""
        self.client("create", "bench", f"--output={self.trace}", *options).output()
        try:
            size = ["--subbuf-size=2M", "--num-subbuf=4"]
            self.client("enable-channel", "--userspace", "main", *size, *channel_options).output()
            events = "bench:event,bench:mixed,bench:begin,bench:end"
            self.client("enable-event", "--userspace", "--channel=main", events).output()
            self.client("start").output()
            yield
        finally:
            self.client("destroy", "bench").output()
            shutil.rmtree(self.trace, ignore_errors=True)

    @contextmanager
    def flight_recorder(self) -> Iterator[None]:
        with self.session(["--snapshot"], []):
            yield

    @contextmanager
    def lossless_recording(self) -> Iterator[None]:
        with self.session([], ["--blocking-timeout=inf"]):
            yield


def unprivileged_account() -> tuple[int, int] | None:
    if os.geteuid() != 0:
        return None
    nobody = pwd.getpwnam("nobody")
    return nobody.pw_uid, nobody.pw_gid


def wait_until_ready(daemon: "subprocess.Popen[bytes]", client: Command) -> None:
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            client("list").output()
            return
        except MeasurementError:
            if daemon.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


@contextmanager
def private_daemon(workspace: Workspace) -> Iterator[Lttng]:
    account = unprivileged_account()
    with tempfile.TemporaryDirectory(prefix="lookback-bench-", dir=workspace.disk.parent) as home:
        # Another account may not be able to reach the build folder.
        program = shutil.copy(workspace.programs / "bench_lttng", home)
        if account:
            os.chown(home, *account)
        command = replace(workspace.command(), folder=Path(home), account=account).with_environment(
            {
                "HOME": home,
                "LTTNG_HOME": home,
                "LTTNG_UST_ALLOW_BLOCKING": "1",
                "LTTNG_UST_REGISTER_TIMEOUT": str(START_SECONDS * 1000),
            }
        )
        client = command("lttng", "--no-sessiond")
        # Its only network socket, for Java and Python agents, is bound to the loopback address.
        with command("lttng-sessiond", "--no-kernel", "--quiet").start(stdout=None) as daemon:
            wait_until_ready(daemon, client)
            yield Lttng(client, command(program), Path(home) / "trace")
