"""What call sites cost a project: compile time, code size, and the speed of a whole program."""

import re
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from processes import Command, MeasurementError
from rows import PEERS, Line, Row
from trials import MILLION, START_UPS, Sample
from workspace import Workspace, removed_afterwards

COMPILED_OUT = "compiled out"
RECORDS_A_JOB = 7
ITEMS = 25  # jobs so small that the job server reaches about a million sites a second
CLOCK = "(?:rdtsc|cntvct)"

HEADERS = {
    "Lookback": "#include <lookback/lookback.h>",
    "LTTng": '#include "lttng_provider.h"',
    "Quill": "#include <quill/LogMacros.h>\n#include <quill/Logger.h>\nquill::Logger* logger;",
}
SITES = {
    "Lookback": 'LOOKBACK_EVENT("bench.event", "a", a, "b", b);',
    "LTTng": "lttng_ust_tracepoint(bench, event, a, b);",
    "Quill": 'LOG_INFO(logger, "event {} {}", a, b);',
}


def bytes_to_return(listing: str, function: str, passing: str) -> int:
    """From a function's start to the first return behind an instruction that matches `passing`."""
    pattern = rf"^(\w+) <{function}>:.*?{passing}.*?^ *(\w+):[^\n]*\tret"
    found = re.search(pattern, listing, re.MULTILINE | re.DOTALL)
    if not found:
        raise MeasurementError("the site's code was not found")
    return int(found[2], 16) - int(found[1], 16)


@dataclass(frozen=True)
class FootprintTrials:
    workspace: Workspace
    many_sites: int
    jobs: int

    def compile_time(self, tool: str, language: str, sites: int) -> Sample:
        with self._compiler(tool, language, sites) as (compiler, _):
            return {"s": compiler("-c").seconds()}

    def hot_code(self, language: str) -> Sample:
        """From the start of a function with one site to its return, when the site records."""
        with self._compiler("Lookback", language, 1) as (compiler, output):
            compiler("-c").output()
            listing = self.workspace.command("objdump", "--disassemble", output).output()
        site, shared = {"C": ("site_0", "write_shape"), "CXX": ("_Z6site_0jm", "write_values")}[
            language
        ]
        return {
            "bytes": bytes_to_return(listing, site, r"\t(?:call|bl)"),
            "bytes shared": bytes_to_return(listing, rf"\w*{shared}\w*", CLOCK),
        }

    def start_up_with_sites(self) -> Sample:
        library = self.workspace.programs.parent / "src/runtime/liblookback.a"
        bare = self.workspace.command("true")
        with self._compiler("Lookback", "C", self.many_sites) as (compiler, output):
            compiler("-DWITH_MAIN", library).output()
            program = self.workspace.command(output)
            added = [program.seconds() - bare.seconds() for _ in range(START_UPS)]
        return {"ms": statistics.median(added) * 1000}

    def example(self, tool: str) -> Sample:
        """On one CPU, so that the time is the work done and not the luck of scheduling."""
        program = self.workspace.program("example" if tool == "Lookback" else "example_off")
        flat_out = program("--rate", 0, "--items", ITEMS, "--jobs", self.jobs)
        seconds = flat_out.under("taskset", "-c", 0).seconds()
        return {"ms": seconds * 1000, "M/s": self.jobs * RECORDS_A_JOB / seconds / MILLION}

    def _setting(self, name: str) -> str:
        cache = (self.workspace.programs.parent / "CMakeCache.txt").read_text()
        found = re.search(rf"^{name}:\w+=(.*)", cache, re.MULTILINE)
        return found[1] if found else ""

    @contextmanager
    def _compiler(self, tool: str, language: str, sites: int) -> Iterator[tuple[Command, Path]]:
        root = Path(self._setting("CMAKE_HOME_DIRECTORY"))
        folders = [root / "include", root / "bench/programs", self._setting("QUILL_INCLUDE_DIR")]
        lines = [
            "#include <stdint.h>",
            HEADERS[tool],
            *(f"void site_{n}(uint32_t a, uint64_t b) {{ {SITES[tool]} }}" for n in range(sites)),
            "#ifdef WITH_MAIN\nint main(void) { site_0(1, 2); }\n#endif\n",
        ]
        with (
            removed_afterwards(self.workspace.disk / f"sites.{language.lower()}") as source,
            removed_afterwards(self.workspace.disk / "sites.out") as output,
        ):
            source.write_text("\n".join(lines))
            compiler = self.workspace.command(self._setting(f"CMAKE_{language}_COMPILER"))
            includes = [f"-I{folder}" for folder in folders]
            yield compiler("-O2", *includes, source, "-o", output), output


def footprint_rows(workspace: Workspace, quick: bool) -> list[Row]:
    trials = FootprintTrials(workspace, 10 if quick else 1000, 10_000 if quick else 150_000)
    many = f"{trials.many_sites:,} sites"

    def compiling(name: str, line: Line, language: str, sites: int, *peers: str) -> Row:
        tools = ("Lookback", *peers)
        each = {tool: partial(trials.compile_time, tool, language, sites) for tool in tools}
        return Row(name, [line], each, repetitions=3)

    return [
        compiling("c++", Line("compiling one site, C++", "s", at_most=0.25), "CXX", 1, *PEERS),
        compiling("c", Line("compiling one site, C", "s", at_most=0.1), "C", 1, "LTTng"),
        compiling(
            "many", Line(f"compiling {many}, C++", "s", at_most=10), "CXX", trials.many_sites
        ),
        compiling("c-many", Line(f"compiling {many}, C", "s", at_most=10), "C", trials.many_sites),
        Row(
            "sites",
            [Line(f"added to start-up and exit, {many}", "ms")],
            {"Lookback": trials.start_up_with_sites},
            repetitions=1,
        ),
        Row(
            "code",
            [
                Line("code in the hot path of a site, C++", "bytes", at_most=128),
                Line("  and shared by sites of the same types", "bytes shared"),
            ],
            {"Lookback": partial(trials.hot_code, "CXX")},
            repetitions=1,
        ),
        Row(
            "c-code",
            [
                Line("code in the hot path of a site, C", "bytes", at_most=128),
                Line("  and shared by sites of the same shape", "bytes shared"),
            ],
            {"Lookback": partial(trials.hot_code, "C")},
            repetitions=1,
        ),
        Row(
            "example",
            [
                Line("the job server, flat out", "ms", COMPILED_OUT, at_most=1.02),
                Line("  sites reached", "M/s"),
            ],
            {tool: partial(trials.example, tool) for tool in ("Lookback", COMPILED_OUT)},
            repetitions=15,
        ),
    ]
