"""The demo's application: an order workflow, and a source that keeps placing orders."""

import asyncio
import itertools
import time
from dataclasses import dataclass, field

from quiesce.runtime.execution.context.context import Context
from quiesce.runtime.sources.ingress_source import Intake
from quiesce.runtime.workflow_decorator import workflow

STEPS = ("reserve", "charge", "pack", "ship")
_GOODS = ("teapot", "atlas", "lamp", "kite", "compass", "blanket", "globe")
_CUSTOMERS = ("ada", "ben", "chen", "dara", "eli")
_NEWS = {
    "reserve": "Reserved {order}.",
    "charge": "The card was charged.",
    "pack": "Packed {order.item} {part} of {order.quantity}.",
    "ship": "The courier has the parcel.",
}
_ORDER_INTERVAL = 1.0


@dataclass
class Order:
    item: str
    quantity: int

    def __str__(self) -> str:
        return f"{self.quantity} x {self.item}"


@dataclass
class StepRun:
    """One call of a step's function in this process, as opposed to a replay of its record."""

    length: float
    began: float = field(default_factory=time.monotonic)
    is_done: bool = False

    @property
    def fraction(self) -> float:
        return min((time.monotonic() - self.began) / self.length, 1)


WorkLog = dict[str, dict[str, StepRun]]
"""The step functions that this process has called, by order id and step name."""


@workflow(name="demo_order", retention="1h", labels=lambda order: {"item": order.item})
async def fulfil(ctx: Context[WorkLog], order: Order) -> str:
    async def work(name: str, length: float) -> str:
        ctx.deps.setdefault(ctx.instance_id, {})[name] = StepRun(length)
        parts = order.quantity if name == "pack" else 1
        for part in range(1, parts + 1):
            await asyncio.sleep(length / parts)
            ctx.emit("tracking", _NEWS[name].format(order=order, part=part))
        return f"{name}-{ctx.idempotency_key(name)[:8]}"

    async def step(name: str, length: float) -> str:
        reference = await ctx.step(name, work, name, length)
        # The view may show a step as done only once it is recorded.
        run = ctx.deps.get(ctx.instance_id, {}).get(name)
        if run is not None:
            run.is_done = True
        return reference

    await step("reserve", 0.4)
    await step("charge", 0.8)
    await step("pack", 1.5 * order.quantity)
    return await step("ship", 0.7)


def order_for(number: int) -> Order:
    return Order(_GOODS[number % len(_GOODS)], 1 + number * 3 % 4)


class Customers:
    """An ingress source that places an order every second."""

    name = "demo.customers"

    def __init__(self, first_number: int) -> None:
        self._numbers = itertools.count(first_number)
        self._is_open = True
        self._ordering = asyncio.Lock()

    async def run(self, intake: Intake) -> None:
        while True:
            async with self._ordering:
                if self._is_open:
                    number = next(self._numbers)
                    labels = {"customer": _CUSTOMERS[number % len(_CUSTOMERS)]}
                    await intake.submit(fulfil, order_for(number), id=f"order-{number}", labels=labels)
            await asyncio.sleep(_ORDER_INTERVAL)

    async def pause(self) -> None:
        self._is_open = False
        async with self._ordering:
            pass

    async def resume(self) -> None:
        self._is_open = True
