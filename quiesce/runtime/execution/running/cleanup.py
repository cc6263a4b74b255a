"""Tells whether cancelling a waiting coroutine could run any of the user's code. In doubt the answer is yes."""

import ast
import asyncio
import contextlib
import dis
import functools
import gc
import inspect
import itertools
import linecache
from collections.abc import AsyncIterator, Iterator
from types import AsyncGeneratorType, CellType, CodeType, CoroutineType, FrameType, GeneratorType, ModuleType
from typing import Any

from quiesce.runtime.execution.branches import CycleEnded

_CTX_CALLS = "quiesce.runtime.execution.context.calls"
_TASK_GROUPS = "asyncio.taskgroups"
_HOLDING_NOTHING = ("quiesce.runtime.execution.running.runner", _TASK_GROUPS)
"""The modules whose clean-up only ends tasks."""
_MANAGERS_HOLDING_NOTHING = (
    "asyncio.taskgroups.TaskGroup",
    "contextlib.nullcontext",
    "quiesce.integrations.pydantic_ai.scopes.durable",
)
_BEGIN_HANDLER = dis.opmap["PUSH_EXC_INFO"]
"""The first instruction of every `except` and `finally` block, and of the exit of every `with`."""
_INTERPRETER = ("builtins", "_asyncio")
_ENDING_A_FRAME = (*CycleEnded.__mro__, GeneratorExit)
_MAX_WRAPPED = 8
"""An iterator that holds a longer tuple or dict is iterating over that, and wraps no other iterators with it."""

_Point = tuple[int, int]
_Block = ast.With | ast.AsyncWith | ast.Try | ast.TryStar


def has_cleanup(awaited: object) -> bool:
    """Whether it waits inside a `with`, a `try` with a `finally`, or an `except` that catches a cancellation.

    A generator that it has left at a `yield` counts too, since that is closed once the coroutine has ended.
    """
    for link, frame in _chain(awaited):
        module = _module_of(frame)
        if module == _CTX_CALLS or isinstance(link, asyncio.Future):
            return False
        if frame is None or module in _HOLDING_NOTHING:
            continue
        if _frame_has_cleanup(frame) or any(map(_frame_has_cleanup, _frames_of_generators(link))):
            return True
    return True


def waits_for_tasks(awaited: object) -> bool:
    """Whether it waits for a task, a `gather` or a task group, and not for a thread, a socket or a timer."""
    return any(
        _module_of(frame) == _TASK_GROUPS or (isinstance(link, asyncio.Future) and type(link) is not asyncio.Future)
        for link, frame in _chain(awaited)
    )


def _chain(awaitable: object) -> Iterator[tuple[object, FrameType | None]]:
    """The awaitable and what it awaits in turn, each with its frame, up to a future or as far as can be seen."""
    while awaitable is not None:
        frame, awaited = _frame_and_awaited(awaitable)
        yield awaitable, frame
        awaitable = awaited


def _module_of(frame: FrameType | None) -> object:
    return None if frame is None else frame.f_globals.get("__name__")


def _frame_and_awaited(awaitable: object) -> tuple[FrameType | None, object]:
    if isinstance(awaitable, CoroutineType):
        return awaitable.cr_frame, awaitable.cr_await
    if isinstance(awaitable, AsyncGeneratorType):
        return awaitable.ag_frame, awaitable.ag_await
    if isinstance(awaitable, GeneratorType):
        return awaitable.gi_frame, awaitable.gi_yieldfrom
    if isinstance(awaitable, asyncio.Future) or type(awaitable).__module__ not in _INTERPRETER:
        return None, None
    # The iterators that the interpreter makes for a future or an async generator have no attribute for it.
    kinds = (asyncio.Future, CoroutineType, AsyncGeneratorType)
    return None, next((it for it in gc.get_referents(awaitable) if isinstance(it, kinds)), None)


def _frames_of_generators(coroutine: object) -> Iterator[FrameType]:
    """Those of the unfinished generators in its variables and loops, and in theirs, also behind an `enumerate`."""
    holders, seen = [coroutine], {id(coroutine)}
    for holder in holders:
        is_wrapper = type(holder) not in (CoroutineType, GeneratorType, AsyncGeneratorType, CellType, tuple, dict)
        for held in gc.get_referents(holder):
            kind = type(held)  # `isinstance` would make a lazy proxy load its object.
            holds_parts = is_wrapper and kind in (tuple, dict) and len(held) <= _MAX_WRAPPED
            if id(held) not in seen and (holds_parts or issubclass(kind, CellType | Iterator | AsyncIterator)):
                seen.add(id(held))
                holders.append(held)
                if kind in (GeneratorType, AsyncGeneratorType):
                    yield from filter(None, [_frame_and_awaited(held)[0]])


def _frame_has_cleanup(frame: FrameType) -> bool:
    around = _around(frame.f_code, frame.f_lasti)
    if around is None:
        return True
    caught, managers = around
    return any(_catches_cancellation(it, frame) for it in caught) or any(_may_hold(it, frame) for it in managers)


@functools.lru_cache(maxsize=1_024)
def _around(code: CodeType, offset: int) -> tuple[list[ast.expr], list[ast.expr]] | None:
    """The exceptions that are caught around an instruction, and the context managers that it is inside.

    None if it is inside a `try` with a `finally` or a bare `except`, or if its source is missing or has changed.
    """
    if _BEGIN_HANDLER not in code.co_code[::2]:
        return [], []
    line, end_line, column, end_column = next(itertools.islice(code.co_positions(), offset // 2, None))
    nodes = [it for it in _nodes("".join(linecache.getlines(code.co_filename))) if it.lineno >= code.co_firstlineno]
    start: Any = line, column
    end: Any = end_line, end_column
    if not any((_start(node), _end(node)) == (start, end) for node in nodes):
        return None
    caught: list[ast.expr] = []
    managers: list[ast.expr] = []
    for block in nodes:
        if not (isinstance(block, _Block) and _start(block) <= start and end <= _end(block)):
            continue
        if isinstance(block, ast.With | ast.AsyncWith):
            managers += [item.context_expr for item in block.items]
        elif block.finalbody and start < _start(block.finalbody[0]):
            return None
        elif end <= _end(block.body[-1]):
            for handler in block.handlers:
                if handler.type is None:
                    return None
                caught.append(handler.type)
    return caught, managers


@functools.lru_cache(maxsize=4)
def _nodes(source: str) -> list[ast.stmt | ast.expr]:
    try:
        return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt | ast.expr)]
    except (SyntaxError, ValueError, RecursionError):
        return []


def _start(node: ast.stmt | ast.expr) -> _Point:
    return node.lineno, node.col_offset


def _end(node: ast.stmt | ast.expr) -> _Point:
    return node.end_lineno or 0, node.end_col_offset or 0


def _catches_cancellation(caught: ast.expr, frame: FrameType) -> bool:
    if isinstance(caught, ast.Tuple):
        return any(_catches_cancellation(it, frame) for it in caught.elts)
    value = _value_of(caught, frame)
    classes = value if isinstance(value, tuple) else (value,)
    return any(not isinstance(it, type) or it in _ENDING_A_FRAME for it in classes)


def _may_hold(manager: ast.expr, frame: FrameType) -> bool:
    if not isinstance(manager, ast.Call):
        return True
    function = _value_of(manager.func, frame)
    if function is contextlib.suppress:
        return any(_catches_cancellation(it, frame) for it in manager.args)
    if not (inspect.isclass(function) or inspect.isfunction(function)):
        return True
    return f"{function.__module__}.{function.__qualname__}" not in _MANAGERS_HOLDING_NOTHING


def _value_of(expression: ast.expr, frame: FrameType) -> object:
    """The value of a name or a dotted name, found without running any code. None for any other expression."""
    if isinstance(expression, ast.Name):
        scopes = (frame.f_locals, frame.f_globals, frame.f_builtins)
        return next((scope[expression.id] for scope in scopes if expression.id in scope), None)
    if isinstance(expression, ast.Attribute):
        owner = _value_of(expression.value, frame)
        return inspect.getattr_static(owner, expression.attr, None) if isinstance(owner, ModuleType | type) else None
    return None
