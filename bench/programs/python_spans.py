"""Prints the nanoseconds of a span with one field, through the tool that its argument names."""

import importlib
import statistics
import sys
import time
from collections.abc import Callable

CALLS = 20_000


def median_cost(loop: Callable[[], None]) -> float:
    def batch() -> float:
        start = time.perf_counter_ns()
        loop()
        return (time.perf_counter_ns() - start) / CALLS

    # The first of them warm up.
    return statistics.median([batch() for _ in range(40)][10:])


def with_lookback() -> float:
    lookback = importlib.import_module("lookback")

    def loop() -> None:
        for n in range(CALLS):
            with lookback.span("bench.span", n=n):
                pass

    return median_cost(loop)


def with_viztracer(follows_calls: bool) -> float:
    """It times a block, with no field, or else each call of every function."""
    tracer = importlib.import_module("viztracer").VizTracer(verbose=0)

    def work() -> None:
        pass

    def calls() -> None:
        for _ in range(CALLS):
            work()

    def blocks() -> None:
        for _ in range(CALLS):
            with tracer.log_event("bench.span"):
                pass

    tracer.start()
    cost = median_cost(calls if follows_calls else blocks)
    tracer.stop()
    return cost


if __name__ == "__main__":
    tool = sys.argv[1]
    print(with_lookback() if tool == "Lookback" else with_viztracer(tool.endswith("call")))
