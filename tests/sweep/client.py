"""The client of a workload. Its script starts again on each node, and skips the calls that were acknowledged."""

import asyncio
import contextlib
import itertools
import json
import random

from pydantic_core import to_json

from quiesce import Handle, WorkflowFailed
from tests.sweep.node import START, until


class Deploy(Exception):
    """Ends the script on this node, which then drains."""


class Client:
    def __init__(self, node, seed):
        self.node = node
        self.host = node.host
        self.chance = random.Random(seed)
        self._numbers = itertools.count()
        self._asked = {it.call for it in node.ledger.noted("asked")}
        self._answers = {it.call: it.answer for it in node.ledger.noted("answered")}

    def call(self, function, *args, if_done=(), repeat=True, **options):
        """The call's answer as JSON. It is made on one node after another, until one answers.

        `if_done` are the errors by which a repeat says that the call was carried out before. Without `repeat`, a
        call that got no answer is given up. Both give None.
        """
        number = next(self._numbers)

        async def call():
            if number in self._answers:
                return self._answers[number]
            is_repeat, answer = number in self._asked, None
            if repeat or not is_repeat:
                await self._note("asked", call=number, function=function.__name__)
                with contextlib.suppress(*(if_done if is_repeat else ())):
                    answer = await function(*args, **options)
            answer = json.loads(to_json(answer.id if isinstance(answer, Handle) else answer))
            await self._note("answered", call=number, answer=answer)
            return answer

        return call()

    async def _note(self, what, **fields):
        if self.node.fate.blow is not None:
            await asyncio.Future()  # The client hears nothing more of this node, and is about to be cancelled.
        self.node.note(what, **fields)

    async def submit(self, workflow, input, id, **options):
        """The id of the instance that it was given."""
        given = await self.call(self.host.submit, workflow, input, id=id, **options)
        self.node.note("submitted", id=given)
        return given

    async def signal(self, id, name, payload):
        await self.call(self.host.handle(id).signal, name, payload, idempotency_key=f"{name} {payload}")

    def settle(self):
        return self.call(self.host.settle)

    def advance_to(self, seconds):
        """Move the clock to this long after the start, and run all that comes due on the way."""

        async def advance():
            await self.host.advance(max(START / 1e6 + seconds - self.node.now / 1e6, 0))

        return self.call(advance)

    def end_of(self, id):
        """The instance's result, or its status if it has none. The clock moves as far as that takes."""

        async def end():
            try:
                told = await self.host.handle(id).result()
                status = "Finished"
            except WorkflowFailed as failure:
                told = status = str(failure.status)
            await self._note("told", id=id, status=status)
            return told

        return self.call(end)

    async def status_of(self, id):
        return (await self.call(self.host.handle(id).describe))["status"]

    def instances(self, workflow=None, **filters):
        """Oldest first."""

        async def instances():
            return [it async for it in self.host.instances(workflow, **filters)][::-1]

        return self.call(instances)

    def expect(self, what, found, wanted):
        if found != wanted:
            self.node.note("wrong", text=f"{what}: {found!r}, and not {wanted!r}")

    async def expect_end(self, id, wanted):
        self.expect(f"the end of {id}", await self.end_of(id), wanted)

    def at_gate(self):
        """Wait until a step of this node waits at the gate."""

        async def at_gate():
            await until(lambda: self.node.steps_at_gates)

        return self.call(at_gate)

    def open_gate(self):
        self.node.note("gate-open")

    def expect_deletion(self, id):
        self.node.note("deleting", id=id)

    async def deploy(self):
        """Drain this node, and go on with a new one."""
        number = next(self._numbers)
        if number not in self._answers:
            await self._note("answered", call=number, answer=None)
            raise Deploy

    async def follow(self, id, stream, wanted, count=None):
        """Read on from the last item that any node has given, up to `count` items in all or to the stream's end."""

        async def follow():
            items = self.node.ledger.noted("streamed", id=id, reader="live")
            await self._read("live", id, stream, items[-1].offset if items else 0, count and count - len(items))

        async def read_again():
            await self._read(f"late-{self.node.number}", id, stream, 0, None)
            for reader in ("live", f"late-{self.node.number}"):
                await self._note("read", id=id, reader=reader, wanted=wanted)

        await self.call(follow)
        if count is None:
            await self.call(read_again)

    async def _read(self, reader, id, stream, after, count):
        if count is not None and count <= 0:
            return
        read = 0
        async for item in self.host.handle(id).stream(stream, after):
            fields = {name: getattr(item, name) for name in ("offset", "step", "value", "retracts_after")}
            await self._note("streamed", id=id, reader=reader, **fields)
            read += 1
            if read == count:
                return
