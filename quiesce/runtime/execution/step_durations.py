"""What a node remembers of how long its steps take. It is kept in memory only, and is bounded.

A name alone does not identify a step: a loop gives one step many names, and one function may serve many steps. So runs
are grouped by the place in the code that calls the step, and within it by the name without its numbers and ids.
"""

import functools
import re
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, FrameType, FunctionType, MethodType
from typing import Any, NamedTuple

from quiesce.model.durations import Micros, micros

MAX_SITES = 1_000
MAX_PATTERNS = 32
"""For each call site."""
RUNS_PER_PERIOD = 100
_PERIOD = micros(12 * 3_600)
_MAX_FRAMES = 3
_NUMBER_OR_ID = re.compile(r"\b[a-fA-F]*\d[\da-fA-F]*\b|\d+")


class CallSite(NamedTuple):
    """Where a workflow calls a step."""

    workflow: str
    function: str
    """The name of the step's function."""
    lines: tuple[int, ...]
    """The id of the code and the line number of each calling frame, innermost first."""


_shared_site = functools.lru_cache(maxsize=MAX_SITES)(CallSite)
"""Finding a site is faster than making one, and leaves the garbage collector less to look at."""


def call_site(workflow: str, body: Callable[..., Any], function: str, depth: int) -> CallSite:
    """Describe the `ctx` call that was made `depth` frames above the caller. `body` is the workflow's function."""
    body_code = getattr(body, "__code__", None)
    frame: FrameType | None = sys._getframe(depth + 1)
    lines: tuple[int, ...] = ()
    # A helper of the user's may make the call for several steps, which only its own callers tell apart.
    for _ in range(_MAX_FRAMES):
        if frame is None:
            break
        lines += (id(frame.f_code), frame.f_lineno)
        if frame.f_code is body_code:
            break
        frame = frame.f_back
    return _shared_site(workflow, function, lines)


def name_of(function: Callable[..., Any]) -> str:
    """A name that is the same for each new closure, partial or callable object of one kind."""
    while isinstance(function, functools.partial):
        function = function.func
    if isinstance(function, (FunctionType, MethodType, BuiltinFunctionType)):
        return getattr(function, "__qualname__", "")
    return type(function).__qualname__


class Estimate(NamedTuple):
    """What the recent runs of a step say of its next one."""

    seconds: float
    """The length of the slowest."""
    is_lower_bound: bool
    """None of them succeeded, so the whole of the step's work may take longer."""


class _Runs:
    """The slowest run of the current period and of the one before. A period ends after 100 successes or half a day."""

    __slots__ = ("_began", "_earlier", "_slowest", "_successes")

    def __init__(self, now: Micros) -> None:
        self._began, self._slowest, self._successes = now, 0.0, 0
        self._earlier = (now, 0.0, 0)

    def add(self, seconds: float, now: Micros, succeeded: bool) -> None:
        if self._successes == RUNS_PER_PERIOD or now - self._began > _PERIOD:
            self._earlier = (self._began, self._slowest, self._successes)
            self._began, self._slowest, self._successes = now, 0.0, 0
        self._successes += succeeded
        if seconds > self._slowest:
            self._slowest = seconds

    def estimates(self, now: Micros) -> list[Estimate]:
        """One for each period that began within a day."""
        periods = [(self._began, self._slowest, self._successes), self._earlier]
        return [Estimate(slowest, not successes) for began, slowest, successes in periods if now - began <= 2 * _PERIOD]


class _SiteRuns:
    """The runs of one call site: all together, and by the pattern of their names, least recently used first."""

    __slots__ = ("by_pattern", "together")

    def __init__(self, now: Micros) -> None:
        self.together = _Runs(now)
        self.by_pattern: OrderedDict[str, _Runs] = OrderedDict()

    def estimates(self, pattern: str, now: Micros) -> list[Estimate]:
        runs = self.by_pattern.get(pattern)
        return [] if runs is None else runs.estimates(now)


class StepDurations:
    """The recent runs of this node's steps, compensations and transactions. Use it only on the event loop."""

    def __init__(self) -> None:
        self._sites: OrderedDict[CallSite, _SiteRuns] = OrderedDict()

    def add(self, site: CallSite, name: str, seconds: float, now: Micros, succeeded: bool) -> None:
        """Remember one attempt, whether it succeeded, failed, timed out or was cancelled."""
        at_site = self._sites.get(site)
        if at_site is None:
            at_site = self._sites[site] = _SiteRuns(now)
            if len(self._sites) > MAX_SITES:
                self._sites.popitem(last=False)
        self._sites.move_to_end(site)
        at_site.together.add(seconds, now, succeeded)

        # Most names are their own pattern, which spares them the regular expression.
        pattern = name if name in at_site.by_pattern else _NUMBER_OR_ID.sub("#", name)
        runs = at_site.by_pattern.get(pattern)
        if runs is None:
            runs = at_site.by_pattern[pattern] = _Runs(now)
            if len(at_site.by_pattern) > MAX_PATTERNS:
                at_site.by_pattern.popitem(last=False)
        at_site.by_pattern.move_to_end(pattern)
        runs.add(seconds, now, succeeded)

    def estimate(self, site: CallSite, name: str, now: Micros) -> Estimate:
        """Judge a step by the closest match that has succeeded, and by the failures of closer ones.

        For a step that has not run here lately, that is a lower bound of zero.
        """
        seconds = 0.0
        for estimates in self._matches(site, name, now):
            seconds = max([seconds, *(it.seconds for it in estimates)])
            if not all(it.is_lower_bound for it in estimates):
                return Estimate(seconds, is_lower_bound=False)
        return Estimate(seconds, is_lower_bound=True)

    def _matches(self, site: CallSite, name: str, now: Micros) -> Iterator[list[Estimate]]:
        """Such a name at this call site, then elsewhere in the workflow, and last any name at this call site."""
        pattern = _NUMBER_OR_ID.sub("#", name)
        at_site = self._sites.get(site)
        if at_site is not None:
            yield at_site.estimates(pattern, now)
        in_workflow = []
        for other, at_other in self._sites.items():
            # Names that differ in a number may be one step only if their function is the same.
            if other.workflow == site.workflow and (pattern == name or other.function == site.function):
                in_workflow += at_other.estimates(pattern, now)
        # Even then they may not be, as resize-100 and resize-4000 show, so their runs can only raise the estimate.
        yield in_workflow if pattern == name else [Estimate(it.seconds, is_lower_bound=True) for it in in_workflow]
        if at_site is not None:
            yield at_site.together.estimates(now)
