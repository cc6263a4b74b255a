"""The JSON that other people's scripts read. A field may be added here, and never renamed or removed."""

import os
import re
import socket

from tests.support.hosts import admin, log_of
from tests.support.operating import Shop, audited

SOURCES = ["http.trigger", "scheduling.cron", "internal.bookmark-queue-worker"]


class Any:
    def __init__(self, fits):
        self._fits = fits

    def __eq__(self, value):
        return bool(self._fits(value))


TIME = Any(lambda it: re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", it))
SECONDS = Any(lambda it: isinstance(it, int | float) and 0 <= it < 120)
LIST = Any(lambda it: isinstance(it, list))


async def test_the_status(database_url):
    shop = Shop(database_url)
    async with shop.host() as host:
        await admin(host, "POST", "instances", {"workflow": "other"})
        await shop.running(host, "a")
        await admin(host, "POST", "pause", {"reason": "migration"})
        await host.submit("quick")
        status, node = await admin(host, "GET", "status"), host._node().id
    cycle = {"instanceId": "a", "workflow": "gated", "step": "first", "startedAt": TIME, "source": None}
    options = {"hold": False, "persist": False, "laterReasons": []}
    assert status == {
        "state": {
            "reason": "AdministrativePause",
            "isAcceptingNewWork": False,
            "pausedAt": TIME,
            "drainStartedAt": None,
            "pauseReasonText": "migration",
            "pauseRequestedBy": "operator",
            "generationId": node,
        },
        "sources": [{"name": name, "state": "Paused", "lastError": None, "lastTransitionAt": TIME} for name in SOURCES],
        "activeExecutionCycleCount": 1,
        "activeExecutionCycles": [cycle],
        "stimulusQueueDepth": 1,
        "nodes": [
            {
                "id": node,
                "hostname": socket.gethostname(),
                "pid": os.getpid(),
                "reason": "AdministrativePause",
                "activeExecutionCycleCount": 1,
                "lastSeenAt": TIME,
                "quiet": False,
                "pause": None,
                "oldestCycles": [cycle],
            }
        ],
        "silentNodes": [],
        "pause": {"at": TIME, "by": "operator", "reason": "migration", **options},
        "abandonedThreads": 0,
        "mismatched": {},
        "quiet": False,
        "unserved": [{"workflow": "other", "version": None, "count": 1}],
        "recoverables": LIST,
        "databaseError": None,
    }


async def test_the_status_lists_the_oldest_hundred_cycles():
    shop = Shop("sqlite://")
    async with shop.host(max_cycles=200) as host:
        ids = [(await host.submit("gated", id=f"n{n}")).id for n in range(101)]
        await shop.running(host, "last")
        status = await host.status()
    assert status.active_execution_cycle_count == 102
    assert [cycle.instance_id for cycle in status.active_execution_cycles] == ids[:100]


async def test_the_drain_outcome_and_the_interruption(database_url):
    shop = Shop(database_url)
    async with shop.host() as host:
        await shop.running(host, "a")
        outcome = (await admin(host, "POST", "force"))["outcome"]
        [stored], [entry] = await audited(host, "DrainCompleted"), await log_of(host, "a", "WorkflowInterrupted")
        node = host._node().id
    assert outcome == {
        "trigger": "OperatorForce",
        "overallResult": "Forced",
        "startedAt": TIME,
        "completedAt": TIME,
        "pausePhaseDuration": SECONDS,
        "waitPhaseDuration": SECONDS,
        # A force gives its sources only a moment, which a busy machine may not grant them.
        "sources": [
            {
                "name": name,
                "state": Any(lambda it: it in ("Paused", "PauseFailed")),
                "lastError": Any(lambda it: isinstance(it, str | None)),
                "wasForceStopped": False,
            }
            for name in SOURCES
        ],
        "executionCyclesForceCancelledCount": 1,
        "executionCyclesHandedOverCount": 0,
        "forceCancelledInstanceIds": ["a"],
        "persistenceFailures": [],
        "node": node,
        "hostname": socket.gethostname(),
        "pid": os.getpid(),
    }
    assert stored == {"event": "DrainCompleted", "at": TIME, "by": "operator", "payload": stored["payload"] | outcome}
    assert entry == {
        "event": "WorkflowInterrupted",
        "at": TIME,
        "execution": 1,
        "payload": {
            "interruptedAt": TIME,
            "reason": "OperatorForce",
            "generationId": node,
            "lastActivityId": "first",
            "lastActivityNodeId": "gated/first",
            "ingressSourceName": None,
            "burstDuration": SECONDS,
        },
    }


async def test_an_instance(database_url):
    shop = Shop(database_url)
    async with shop.host() as host:
        await admin(host, "POST", "instances", {"workflow": "quick", "input": 7, "id": "a"})
        await host.handle("a").result()
        instance = await admin(host, "GET", "instances/a")
    assert instance == {
        "id": "a",
        "workflow": "quick",
        "version": 1,
        "status": "Finished",
        "input": 7,
        "result": 7,
        **dict.fromkeys(("error", "parentId", "key", "node", "progress", "heldBy", "firing", "forkedFrom")),
        "children": {},
        "labels": {},
        **dict.fromkeys(("createdAt", "updatedAt", "finishedAt"), TIME),
        "executions": 1,
        "interruptions": 0,
        "waitingFor": [],
        "source": "admin",
        "priority": 0,
        "compensating": False,
    }
