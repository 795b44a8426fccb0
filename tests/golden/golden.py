"""Compares the output of every reading command, on stored traces, with what is expected.

usage: golden.py LOOKBACK GROUP [--update]

Each line of commands.txt is one run, and its first word is its group. The results of a group are
in expected/GROUP.txt. After an intended change, run with --update and read the difference.
"""

import base64
import difflib
import gzip
import hashlib
import os
import re
import shlex
import subprocess
import sys
import tarfile
import tempfile
import zlib
from pathlib import Path

HERE = Path(__file__).resolve().parent
ARCHIVES = [HERE / "traces.tar.gz", *sorted((HERE.parent / "formats/stored").glob("version-1*"))]
LONGEST_SHOWN = 6000
START_SHOWN = 800


def digest(data: bytes) -> str:
    return f"{len(data)} bytes, SHA-256 {hashlib.sha256(data).hexdigest()[:16]}\n"


def shown(data: bytes) -> str:
    """Text as it is, with a checksum in place of binary data and of the rest of long text."""
    if data.startswith(b"\x1f\x8b"):
        return digest(gzip.decompress(data))
    if data.startswith(b"<!doctype html>"):
        blocks = re.findall(rb'octet-stream" id="(\w+)">([^<]*)<', data)
        parts = [(name, zlib.decompress(base64.b64decode(text))) for name, text in blocks]
        return "".join(f"{name.decode()}: {digest(part)}" for name, part in parts)
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return digest(data)
    if len(text) <= LONGEST_SHOWN:
        return text
    return text[:START_SHOWN] + "\n... " + digest(data)


def results(lookback: str, group: str) -> str:
    text = ""
    with tempfile.TemporaryDirectory() as folder:
        for archive in ARCHIVES:
            with tarfile.open(archive) as packed:
                packed.extractall(folder)
        environment = {**os.environ, "TZ": "UTC", "LOOKBACK_DIR": f"{folder}/buffers"}
        for line in (HERE / "commands.txt").read_text().splitlines():
            if line.split(" ")[0] != group:
                continue
            for command in line.split(" ; "):
                words = [lookback, *shlex.split(command)]
                run = subprocess.run(
                    words, cwd=folder, env=environment, capture_output=True, check=False
                )
                text += f"$ lookback {command}\n{shown(run.stdout)}{run.stderr.decode()}"
                text += f"[status {run.returncode}]\n\n"
    return text


def main() -> int:
    lookback, group = sys.argv[1:3]
    path = HERE / "expected" / f"{group}.txt"
    actual = results(os.path.abspath(lookback), group)
    if sys.argv[3:] == ["--update"]:
        path.write_text(actual, encoding="utf-8")
    expected = path.read_text(encoding="utf-8")
    sys.stdout.writelines(
        difflib.unified_diff(expected.splitlines(True), actual.splitlines(True), str(path), "now")
    )
    return 0 if actual == expected and actual else 1


if __name__ == "__main__":
    sys.exit(main())
