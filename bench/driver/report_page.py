"""One sample of `lookback report`, and of its page in headless Chromium."""

import json
import os
from pathlib import Path

from processes import MeasurementError
from trials import MEBIBYTE, Sample, Trials
from workspace import removed_afterwards

MEASURE = Path(__file__).resolve().parents[2] / "viewer/build/tools/measure.js"


def report_trial(trials: Trials) -> Sample:
    """Each job of the example has two spans, an event and two values of a counter."""
    workspace, spans = trials.workspace, trials.sizes.report_spans
    if "CHROMIUM" not in os.environ or not MEASURE.exists():
        raise MeasurementError("it needs Node.js 20 and Chromium")
    with (
        removed_afterwards(workspace.disk / "trace") as trace,
        removed_afterwards(workspace.disk / "report.html") as page,
    ):
        server = [workspace.programs / "job_server", "--rate", 0, "--jobs", spans * 51 // 100]
        workspace.lookback("record", "-o", trace, "--", *server).output()
        stats = json.loads(workspace.lookback("stats", trace, "--json").output())
        if (found := sum(span["count"] for span in stats["spans"])) < spans:
            raise MeasurementError(f"the trace has only {found} spans")
        seconds = workspace.lookback("report", trace, "-o", page).seconds()
        figures = json.loads(workspace.command("node", MEASURE, page).output())
        return {
            "s": figures["seconds"],
            "frames/s": min(figures["frames_per_second"]),
            "ms": seconds * 1000,
            "MiB": page.stat().st_size / MEBIBYTE,
        }


def many_names_trial(trials: Trials) -> Sample:
    """Each function of a generated program is a span name, with more spans than a page lists."""
    workspace, count = trials.workspace, trials.sizes.report_names
    with (
        removed_afterwards(workspace.disk / "names.c") as source,
        removed_afterwards(workspace.disk / "names") as program,
        removed_afterwards(workspace.disk / "trace") as trace,
        removed_afterwards(workspace.disk / "report.html") as page,
    ):
        functions = "".join(f"void f{n}(void) {{}}\n" for n in range(count))
        calls = "".join(f"f{n}();" for n in range(count))
        source.write_text(f"{functions}int main(void) {{ for (int i = 12; i--;) {{ {calls} }} }}\n")
        workspace.command("cc", "-finstrument-functions", source, "-o", program).output()
        workspace.lookback("record", "-o", trace, "--functions", "--", program).output()
        stats = json.loads(workspace.lookback("stats", trace, "--json").output())
        if (found := len(stats["spans"])) < count:
            raise MeasurementError(f"the trace has only {found} span names")
        seconds, peak = workspace.seconds_and_mebibytes(
            workspace.lookback("report", trace, "-o", page)
        )
    return {"MiB": peak, "s": seconds}
