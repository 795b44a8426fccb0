"""Puts a span around each call of a function.

A coroutine or a generator leaves its thread to other work between its steps. So it gets a span with
an id, and each step is a resume of that span.
"""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lookback._native import Span

Function = Callable[..., Any]


def _run_steps(span: Span, steps: Any) -> Generator[Any, Any, Any]:
    """Does what `yield from steps` does."""
    advance, sent = steps.send, None
    while True:
        try:
            yielded = span._step(advance, sent)
        except StopIteration as end:
            return end.value
        try:
            advance, sent = steps.send, (yield yielded)
        except GeneratorExit:
            steps.close()
            raise
        except BaseException as error:
            advance, sent = steps.throw, error


@types.coroutine
def _await_steps(span: Span, awaited: Awaitable[Any]) -> Generator[Any, Any, Any]:
    return (yield from _run_steps(span, awaited.__await__()))


def _around_generator(template: Span, function: Function) -> Function:
    def wrapper(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        span = template._copy()._enter_with_id()
        try:
            return (yield from _run_steps(span, function(*arguments, **keywords)))
        finally:
            span.__exit__()

    return wrapper


def _around_coroutine(template: Span, function: Function) -> Function:
    async def wrapper(*arguments: Any, **keywords: Any) -> Any:
        with template._copy() as span:
            return await _await_steps(span, function(*arguments, **keywords))

    return wrapper


def _around_async_generator(template: Span, function: Function) -> Function:
    async def wrapper(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        with template._copy() as span:
            items = function(*arguments, **keywords)
            advance = items.asend(None)
            while True:
                try:
                    item = await _await_steps(span, advance)
                except StopAsyncIteration:
                    return
                try:
                    advance = items.asend((yield item))
                except GeneratorExit:
                    await _await_steps(span, items.aclose())
                    raise
                except BaseException as error:
                    advance = items.athrow(error)

    return wrapper


def _around_function(template: Span, function: Function) -> Function:
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        with template._copy():
            return function(*arguments, **keywords)

    return wrapper


def decorate(template: Span, function: Function) -> Function:
    around = _around_function
    if inspect.iscoroutinefunction(function):
        around = _around_coroutine
    elif inspect.isasyncgenfunction(function):
        around = _around_async_generator
    elif inspect.isgeneratorfunction(function):
        around = _around_generator
    return functools.wraps(function)(around(template, function))
