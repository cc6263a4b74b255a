"""The clients: they submit, signal and cancel over HTTP, and note all that they are told."""

import asyncio
import contextlib
import itertools
import random
from dataclasses import dataclass
from typing import Any

from quiesce import InstanceNotFound, WorkflowFailed
from tests.chaos import keys, limits, revisions, streams
from tests.chaos.app import LETTERS, RATE
from tests.chaos.chores import CHORES
from tests.chaos.ledger import note

_MIX = {
    "payment": 48,
    "mailbox": 14,
    "saga": 16,
    "family": 6,
    "limited": 2,
    "rated": 1,
    "ordered": 6,
    "locker": 3,
    "narrator": 8,
    "oracle": 6,
    "collector": 4,
    "throttled": 3,
    "tenant": 2,
    "racer": 5,
    "editor": 4,
    "essay": 4,
}
_CHORE_EVERY = 4
_GROUP_SIZES = {"tenant": limits.GROUP_SIZE, "limited": 5, "rated": RATE * 2, "ordered": 4, "locker": 3, "throttled": 4}
_CANCELLED_SHARE = 0.15


@dataclass(frozen=True)
class Order:
    """One submission, and how it should end if it is not cancelled."""

    id: str
    workflow: str
    input: Any
    status: str
    result: Any
    cancel_after: float | None = None


def plan(seed, instances, chores):
    """Groups of orders. Those of one group share a key, and are sent one after another."""
    chance, groups, count = random.Random(f"{seed}/load"), [], 0
    # In turn, so that a short run meets them all.
    turns = itertools.cycle(chores)
    while count < instances:
        if chores and len(groups) % _CHORE_EVERY == 0:
            kind = next(turns)
            groups.append([Order(f"{kind}-{len(groups)}", "chore", kind, "Finished", CHORES[kind].result)])
        else:
            (workflow,) = chance.choices(list(_MIX), list(_MIX.values()))
            groups.append(_group(chance, workflow, len(groups)))
        count += len(groups[-1])
    return groups


def _group(chance, workflow, n):
    id = f"{workflow}-{n}"
    cancel_after = chance.uniform(0, 0.3) if chance.random() < _CANCELLED_SHARE else None
    match workflow:
        case "payment":
            return [Order(id, workflow, n, "Finished", n + 1, cancel_after)]
        case "mailbox":
            return [Order(id, workflow, None, "Finished", list(range(LETTERS)))]
        case "narrator" | "oracle" | "collector" | "editor" | "essay":
            return [Order(id, workflow, None, "Finished", None)]
        case "racer":
            return [Order(id, workflow, None, "Finished", [1, True])]
        case "saga" if chance.random() < 0.4:
            return [Order(id, workflow, True, "Faulted", None, cancel_after)]
        case "saga":
            return [Order(id, workflow, False, "Finished", "done", cancel_after)]
        case "family":
            return [Order(id, workflow, n, "Finished", [[n**2, (n + 1) ** 2, (n + 2) ** 2], [0, 1], [2]], cancel_after)]
    return [Order(f"{id}.{member}", workflow, id, "Finished", id) for member in range(_GROUP_SIZES[workflow])]


class Load:
    def __init__(self, cluster, client):
        self.acknowledged = 0
        self.ended = 0
        self._cluster = cluster
        self._client = client
        self._orders = {}
        self._lost = set()
        self._keys = keys.Clients(cluster)

    async def send(self, group):
        for order in group:
            self._orders[order.id] = order
            await self._submit(order)
            self.acknowledged += 1
        await asyncio.gather(*map(self._follow, group))

    def expect_loss(self, lost):
        """Until they are sent again, these instances are rightly not found."""
        self._lost |= lost.instances
        self._keys.expect_loss(lost)

    async def send_again(self, lost):
        """The submissions and signals that a failover took, and no others: a repeat would hide their loss."""
        for order in [order for order in self._orders.values() if order.id in lost.instances]:
            await self._submit(order)
        for id, letter in sorted(lost.signals):
            if self._orders[id].workflow == "mailbox":
                await self._signal(self._orders[id], letter)
        await self._keys.send_again(lost)

    async def _follow(self, order):
        await self._keys.follow(order)
        for n in range(LETTERS if order.workflow == "mailbox" else 0):
            await self._signal(order, str(n))
        if order.workflow == "narrator":
            await streams.follow(self._client, order.id)
        if order.workflow == "editor":
            await revisions.send_drafts(self._cluster, order.id)
        if order.cancel_after is not None:
            await asyncio.sleep(order.cancel_after)
            await self._post(order, "cancelled", None, f"instances/{order.id}/cancel")
        with contextlib.suppress(InstanceNotFound):
            try:
                await self._client.handle(order.id).result()
                note("told", order.id, value="Finished")
            except WorkflowFailed as failure:
                note("told", order.id, value=failure.status)
        if order.workflow == "essay":
            await revisions.fork(self._cluster, order.id)
        self.ended += 1

    async def _submit(self, order):
        note("asked", order.id)
        await self._post(order, "acknowledged", None, "instances", _body(order))

    async def _signal(self, order, letter):
        note("asked", order.id, letter)
        route = f"instances/{order.id}/signals/letter"
        await self._post(order, "acknowledged", letter, route, int(letter), {"Idempotency-Key": letter})

    async def _post(self, order, what, letter, route, body=None, headers=None):
        answer = await self._cluster.post(route, body, headers)
        while answer.status_code == 404 and order.id in self._lost:
            await asyncio.sleep(0.2)
            answer = await self._cluster.post(route, body, headers)
        if answer.is_success:
            note(what, order.id, letter, answer.json()["status"])
        else:
            note("misbehaved", order.id, value=f"POST {route} answered {answer.status_code} {answer.text:.200}")


def _body(order):
    return {"workflow": order.workflow, "input": order.input, "id": order.id}
