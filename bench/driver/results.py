"""The results as a Markdown table, and the machine that they were taken on."""

import os
import platform
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rows import Line, Row
from trials import Sample

HEADINGS = ["", "Lookback", "spread", "ratio", "target", "met", "others"]


@dataclass
class Outcome:
    """What one tool gave for one row."""

    samples: list[Sample] = field(default_factory=list)
    absence: str | None = None  # "missing" or "failed"

    def median(self, unit: str) -> float | None:
        if self.absence:
            return None
        return statistics.median(sample[unit] for sample in self.samples)

    def shown(self, unit: str) -> str:
        median = self.median(unit)
        return str(self.absence) if median is None else f"{number(median)} {unit}"

    def spread(self, unit: str) -> str:
        if self.absence or len(self.samples) < 2:
            return ""
        values = [sample[unit] for sample in self.samples]
        return f"{number(min(values))}–{number(max(values))}"


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def target_and_verdict(line: Line, judged: float | None) -> tuple[str, str]:
    unit = f"× {line.base}" if line.base else f" {line.unit}"
    if line.at_most is not None:
        target, met = f"≤ {line.at_most:g}{unit}", judged is not None and judged <= line.at_most
    elif line.at_least is not None:
        target, met = f"≥ {line.at_least:g}{unit}", judged is not None and judged >= line.at_least
    else:
        return "", ""
    return target, "?" if judged is None else "yes" if met else "NO"


def cells_of(line: Line, outcomes: Mapping[str, Outcome]) -> list[str]:
    base = outcomes[line.base].median(line.unit) if line.base else None

    def ratio(tool: str) -> float | None:
        median = outcomes[tool].median(line.unit)
        return median / base if base and median is not None else None

    def beside(tool: str) -> str:
        times = None if tool == line.base else ratio(tool)
        return f"{tool} {outcomes[tool].shown(line.unit)}" + (
            "" if times is None else f" ({number(times)}×)"
        )

    ours, our_ratio = outcomes["Lookback"], ratio("Lookback")
    return [
        line.title,
        ours.shown(line.unit),
        ours.spread(line.unit),
        "" if our_ratio is None else f"{number(our_ratio)}×",
        *target_and_verdict(line, our_ratio if line.base else ours.median(line.unit)),
        ", ".join(beside(tool) for tool in outcomes if tool != "Lookback"),
    ]


def table(rows: Sequence[Row], outcomes: Mapping[str, Mapping[str, Outcome]]) -> str:
    body = [cells_of(line, outcomes[row.name]) for row in rows for line in row.lines]
    widths = [max(map(len, column)) for column in zip(HEADINGS, *body, strict=True)]
    rule = ["-" * width for width in widths]
    return "\n".join(
        "| " + " | ".join(map(str.ljust, cells, widths)) + " |" for cells in [HEADINGS, rule, *body]
    )


def machine() -> str:
    cpus = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", cpus, re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    clock = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")
    return ", ".join(
        [
            model[1] if model else platform.machine(),
            f"{len(os.sched_getaffinity(0))} {'virtual ' if ' hypervisor' in cpus else ''}CPUs",
            f"{memory:.0f} GiB",
            f"Linux {platform.release()}",
            f"clock source {clock.read_text().strip() if clock.exists() else 'unknown'}",
            f"load {os.getloadavg()[0]:.1f} at the start",
        ]
    )
