"""One sample of `lookback stats`, or of babeltrace2 decoding the same trace and doing no more."""

import json

from trials import MILLION, Sample, Trials, expect_count
from workspace import removed_afterwards


def stats_trial(trials: Trials, tool: str) -> Sample:
    workspace, events = trials.workspace, trials.sizes.disk_events
    with removed_afterwards(workspace.disk / "trace") as trace:
        program = workspace.program("Lookback")("emit", events)
        workspace.lookback("record", "-o", trace, "--", *program.words).output()
        stats = workspace.lookback("stats", trace, "--json")
        counts = {event["name"]: event["count"] for event in json.loads(stats.output())["events"]}
        expect_count(counts.get("bench.event", 0), events)
        decode = workspace.command("babeltrace2", trace, "--output-format=dummy")
        reader = stats if tool == "Lookback" else decode
        seconds, peak = workspace.seconds_and_mebibytes(reader)
    return {"M/s": events / seconds / MILLION, "MiB": peak}
