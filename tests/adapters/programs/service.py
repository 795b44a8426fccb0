"""Records the scenario that its first argument names."""

import asyncio
import ctypes
import enum
import fractions
import logging
import sys
import time

import lookback


def raises(kind, function):
    try:
        function()
    except kind:
        return True
    return False


class Unprintable:
    def __str__(self):
        raise ValueError


def values():
    lookback.event(
        "values", n=-7, big=2**63, huge=2**70, real=0.5, yes=True, none=None, name="größe"
    )
    lookback.event("values", n="again", raw=b"\x01", odd="\udcff", list=[1], bad=Unprintable())
    lookback.event("values", **{"a key": enum.IntEnum("Colour", "red").red})
    for depth in (3, 2.5, fractions.Fraction(1, 4)):
        lookback.counter("depth", depth)
    assert raises(TypeError, lambda: lookback.counter("depth", "3"))
    assert raises(TypeError, lambda: lookback.span(print))
    assert raises(ValueError, lambda: lookback.event(""))
    assert raises(ValueError, lambda: lookback.event("wide", **{f"k{n}": n for n in range(33)}))
    with lookback.span("once") as span:
        assert raises(RuntimeError, span.__enter__)


def nesting():
    @lookback.span("descend", kind="recursive")
    def descend(depth):
        """Its own text."""
        if depth == 0:
            ctypes.CDLL(sys.argv[2]).native_work()
            raise KeyError
        descend(depth - 1)

    with lookback.span("outer", n=1):
        assert raises(KeyError, lambda: descend(1))
    assert descend.__doc__ == "Its own text."


def tasks():
    @lookback.span("numbers")
    def numbers():
        try:
            sent = yield 1
            yield sent
        except KeyError:
            yield "caught"

    @lookback.span("letters")
    async def letters():
        for letter in "ab":
            await asyncio.sleep(0)
            yield letter

    @lookback.span("handle")
    async def handle(n):
        with lookback.span("fetch", n=n):
            await asyncio.sleep(0)
        return n

    async def main():
        assert await asyncio.gather(handle(1), handle(2)) == [1, 2]
        assert [letter async for letter in letters()] == ["a", "b"]

    asyncio.run(main(), debug=False)
    steps = numbers()
    assert [next(steps), steps.send(5), steps.throw(KeyError())] == [1, 5, "caught"]
    steps.close()


def logs():
    logging.basicConfig(
        level=logging.DEBUG, handlers=[lookback.LoggingHandler()], format="%(message)s"
    )
    print(sys._getframe().f_lineno + 1)
    logging.getLogger("db").debug("%d of {}", 1)
    try:
        raise KeyError("gone")
    except KeyError:
        logging.getLogger("db").exception("failed")


def names():
    for n in range(30_002):
        lookback.event(f"name {n}", n=n)


def slow():
    for n in range(20):
        with lookback.span("job"):
            time.sleep(0.2 if n == 9 else 0)


globals()[sys.argv[1]]()
