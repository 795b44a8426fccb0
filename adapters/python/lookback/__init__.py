"""Records spans, events, counters and logs into Lookback's flight recorder.

with lookback.span("job", customer=name):
    lookback.event("cache.miss", key=key)
"""

import logging
from bisect import bisect_right

from lookback import _native
from lookback._native import Span, counter, event, span

__all__ = ["LoggingHandler", "Span", "counter", "event", "span"]

# Where each of Lookback's levels after `trace` begins.
_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR)


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


class LoggingHandler(logging.Handler):
    """Records each message with its caller's file, line and level, and its logger's name."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            _native.log(
                bisect_right(_LEVELS, record.levelno),
                _encoded(record.pathname or ""),
                record.lineno or 0,
                _encoded(record.name or ""),
                _encoded(self.format(record)),
            )
        except Exception:
            self.handleError(record)
