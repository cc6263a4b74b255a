"""The `ctx` calls that start children."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeVar, overload

from quiesce.model.errors import ChildFailed, LimitExceeded, UsageError
from quiesce.model.names import check_count
from quiesce.runtime.declaration.workflow import Call, Workflow, definition_of
from quiesce.runtime.execution.context import lazy_types
from quiesce.runtime.execution.context.child_types import Child, Stage, StageReport, check_calls
from quiesce.runtime.execution.context.pending import Pending

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")

MAX_MAP_INPUTS = 5_000_000
"""It only stops an endless iterable. Release 1.0 had no limit, so this is far more than one commit can create well."""


class ChildCalls:
    """The part of `Context` that starts and joins children."""

    def __init__(self, engine: "lazy_types.Engine") -> None:
        self._engine = engine
        self._cycle = engine.cycle
        self._calls = engine.calls

    # fmt: off
    @overload
    def run(self, name: str, call: Call[A], *, return_exceptions: Literal[False] = False) -> Pending[A]: ...
    @overload
    def run(self, name: str, call: Call[A], *, return_exceptions: bool) -> Pending[A | ChildFailed]: ...
    def run(self, name: str, call: Call[Any], *, return_exceptions: bool = False) -> Pending[Any]:
        """Run one child workflow, wait durably for its end, and return its result.

        Args:
            name: The call's name, which no other call of this instance has.
            call: The child with its input: `my_workflow.call(input)`. The host must serve that workflow.
            return_exceptions: Return the `ChildFailed` and do not raise it.

        Raises:
            ChildFailed: The child ended without a result.

        Example:
            size = await ctx.run("cover", resize.call(image))
        """
        check_calls("ctx.run", [call])
        return self._engine.run_one(name, call, return_exceptions)

    @overload
    def map(
        self, name: str, workflow: Workflow[A, B], inputs: Iterable[A], *,
        concurrency: int | None = None, return_exceptions: Literal[False] = False,
    ) -> Pending[list[B]]: ...
    @overload
    def map(
        self, name: str, workflow: Workflow[A, B], inputs: Iterable[A], *,
        concurrency: int | None = None, return_exceptions: bool,
    ) -> Pending[list[B | ChildFailed]]: ...
    def map(
        self, name: str, workflow: Workflow[Any, Any], inputs: Iterable[Any], *,
        concurrency: int | None = None, return_exceptions: bool = False,
    ) -> Pending[list[Any]]:
        """Run a child workflow for each input, wait until all have ended, and return their results in order.

        Args:
            name: The call's name, which no other call of this instance has.
            workflow: The children's workflow.
            inputs: One for each child. They must be the same in every replay, so compute them in a step.
            concurrency: How many children may be under way at once. By default all.
            return_exceptions: Put a child's `ChildFailed` in the place of its result, and do not raise it.

        Raises:
            ChildFailed: For the first child that ended without a result.
            LimitExceeded: There are more than 5,000,000 inputs.

        Example:
            sizes = await ctx.map("resize", resize, images, concurrency=8)
        """
        definition = definition_of(workflow)
        taken = list(itertools.islice(inputs, MAX_MAP_INPUTS + 1))
        if len(taken) > MAX_MAP_INPUTS:
            raise LimitExceeded(
                f"the inputs of {name!r:.220} are endless or too many; the limit is {MAX_MAP_INPUTS:,} children for "
                "one ctx.map, so give each child a batch of them"
            )
        return self._run_all(name, [Call(definition, input) for input in taken], concurrency, return_exceptions)

    @overload
    def parallel(self, name: str, a: Call[A], b: Call[B], /) -> Pending[tuple[A, B]]: ...
    @overload
    def parallel(self, name: str, a: Call[A], b: Call[B], c: Call[C], /) -> Pending[tuple[A, B, C]]: ...
    @overload
    def parallel(self, name: str, a: Call[A], b: Call[B], c: Call[C], d: Call[D], /) -> Pending[tuple[A, B, C, D]]: ...
    @overload
    def parallel(
        self, name: str, /, *calls: Call[A], concurrency: int | None = None, return_exceptions: Literal[False] = False
    ) -> Pending[Sequence[A]]: ...
    @overload
    def parallel(
        self, name: str, /, *calls: Call[A], concurrency: int | None = None, return_exceptions: bool
    ) -> Pending[Sequence[A | ChildFailed]]: ...
    def parallel(
        self, name: str, /, *calls: Call[Any], concurrency: int | None = None, return_exceptions: bool = False
    ) -> Pending[Any]:
        """Run children of different workflows side by side, wait until all have ended, and return their results.

        As with `asyncio.gather`, the results are a list in the order of the calls, typed so that it unpacks.

        Args:
            name: The call's name, which no other call of this instance has.
            *calls: Each child with its input: `my_workflow.call(input)`.
            concurrency: How many children may be under way at once. By default all.
            return_exceptions: Put a child's `ChildFailed` in the place of its result, and do not raise it.

        Raises:
            ChildFailed: For the first child that ended without a result.
        """
        return self._run_all(name, check_calls("ctx.parallel", calls), concurrency, return_exceptions)

    @overload
    def race(self, name: str, a: Call[A], b: Call[B], /) -> Pending[tuple[int, A | B]]: ...
    @overload
    def race(self, name: str, a: Call[A], b: Call[B], c: Call[C], /) -> Pending[tuple[int, A | B | C]]: ...
    @overload
    def race(self, name: str, /, *calls: Call[A]) -> Pending[tuple[int, A]]: ...
    def race(self, name: str, /, *calls: Call[Any]) -> Pending[tuple[int, Any]]:
        """Run children side by side, wait durably for the first to finish, and cancel the rest.

        A child that fails only leaves the race. The cancelled ones run their compensations, which this call does not
        wait for. The winner is recorded, so a replay gives the same one.

        Args:
            name: The call's name, which no other call of this instance has.
            *calls: One or more children, each with its input: `my_workflow.call(input)`.

        Returns:
            The winner's index among the calls, and its result.

        Raises:
            ChildFailed: Every child ended without a result. It is that of the first to end.

        Example:
            index, quote = await ctx.race("quote", ask_post.call(parcel), ask_courier.call(parcel))
        """
        if not calls:
            raise UsageError("ctx.race takes one or more children: write my_workflow.call(input) for each")
        return self._engine.race(name, check_calls("ctx.race", calls))
    # fmt: on

    def _run_all(
        self, name: str, calls: list[Call[Any]], limit: int | None, return_exceptions: bool
    ) -> Pending[list[Any]]:
        limit = None if limit is None else check_count("concurrency", limit)
        return self._engine.run_all(name, calls, limit, return_exceptions)

    def spawn(self, name: str, call: Call[A], *, detached: bool = False) -> Pending[Child[A]]:
        """Start a child workflow without waiting for it, and return a `Child` for `ctx.join`.

        Args:
            name: The call's name, which no other call of this instance has.
            call: The child with its input: `my_workflow.call(input)`.
            detached: Let the child go on when this instance is cancelled.
        """
        check_calls("ctx.spawn", [call])
        return self._engine.spawn(name, call, detached)

    @overload
    def join(self, name: str, child: Child[A], *, return_exceptions: Literal[False] = False) -> Pending[A]: ...
    @overload
    def join(self, name: str, child: Child[A], *, return_exceptions: bool) -> Pending[A | ChildFailed]: ...
    def join(self, name: str, child: Child[Any], *, return_exceptions: bool = False) -> Pending[Any]:
        """Wait durably for a spawned child, and return its result.

        Args:
            name: The call's name, which differs from that of the `spawn`.
            child: What `ctx.spawn` returned.
            return_exceptions: Return the `ChildFailed` and do not raise it.

        Raises:
            ChildFailed: The child ended without a result.
        """
        if not isinstance(child, Child):
            raise UsageError("ctx.join takes what `await ctx.spawn(...)` returned")
        return self._engine.join(name, child, return_exceptions)

    def stages(self, name: str, *stages: Stage) -> Pending[StageReport]:
        """Run groups of children one after another, and return a report of every child's outcome.

        Args:
            name: The call's name, which no other call of this instance has.
            *stages: Each `Stage` starts when all the children of the one before it have ended.

        Raises:
            StageFailed: A child of a stage with `on_failure="stop"` ended without a result. It has the report.
        """
        if not all(isinstance(stage, Stage) for stage in stages):
            raise UsageError("ctx.stages takes stages, such as Stage(my_workflow.call(input))")
        return self._engine.run_stages(name, stages)
