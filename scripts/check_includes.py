"""Checks that each folder includes only the folders below it in the architecture."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PUBLIC = "include/lookback"
SUFFIXES = {".c", ".h", ".cpp", ".hpp"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')

# The folders of src/ that each folder may include, beside itself and the public headers.
# A folder may also include whatever the folders in its entry may. src/base throws and allocates, so
# it is not for the recording library.
BELOW: dict[str, set[str]] = {
    "ring": set(),
    "filter": set(),
    "settings": {"ring", "filter"},
    "runtime": {"settings"},
    "preload": {"base", "ring"},
    "profile": {"runtime", "preload"},
    "base": {"filter"},
    "model": {"base"},
    "stream": {"model"},
    "symbols": {"model"},
    "ctf": {"stream"},
    "packed": {"ctf"},
    "foreign": {"ctf"},
    "buffer": {"settings", "stream", "symbols"},
    "sources": {"buffer"},
    "recorder": {"sources", "packed"},
    "reader": {"buffer", "foreign", "packed"},
    "state": {"stream", "symbols"},
    "analysis": {"state"},
    "output": {"analysis"},
    "archive": {"analysis", "buffer", "packed"},
    "otlp": {"output", "reader", "sources"},
    "sql": {"output"},
    "top": {"output", "reader"},
    "cli": {"archive", "otlp", "recorder", "sql", "top"},
}


def all_below(name: str) -> set[str]:
    return BELOW[name].union(*map(all_below, BELOW[name]))


ALLOWED: dict[str, set[str]] = {f"src/{name}": all_below(name) for name in BELOW} | {
    PUBLIC: set(),
    "compat/lttng": {"base"},
    "adapters/python": set(),
}


def folder_of(path: Path) -> str:
    return "/".join(path.relative_to(ROOT).parts[:2])


def resolve(name: str, includer: Path) -> Path | None:
    """The project's file that an include names, or None for another project's header."""
    for base in (includer.parent, ROOT / "src", ROOT / "include"):
        path = (base / name).resolve()
        if path.is_file() and path.is_relative_to(ROOT):
            return path
    return None


def faults_in(path: Path) -> Iterator[str]:
    shown = path.relative_to(ROOT)
    folder = folder_of(path)
    if folder not in ALLOWED:
        yield f"{shown}: {folder} has no entry in scripts/check_includes.py"
        return
    allowed = {folder, PUBLIC} | {f"src/{name}" for name in ALLOWED[folder]}
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        match = INCLUDE.match(line)
        included = resolve(match[1], path) if match else None
        if included and folder_of(included) not in allowed:
            yield f"{shown}:{number}: {folder} may not include {included.relative_to(ROOT)}"


def main() -> int:
    faults = [
        fault
        for top in ("include", "src", "compat", "adapters/python")
        for path in sorted((ROOT / top).rglob("*"))
        if path.suffix in SUFFIXES
        for fault in faults_in(path)
    ]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
