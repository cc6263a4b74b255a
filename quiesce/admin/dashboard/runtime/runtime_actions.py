"""Pause, resume and force. Each returns the sentences that say what it has brought about."""

from quiesce.admin import requests
from quiesce.admin.control import find_node
from quiesce.admin.dashboard.formats import counted
from quiesce.admin.dashboard.reasons import fields_given
from quiesce.admin.dashboard.runtime.verdict import answering_nodes, is_draining
from quiesce.admin.dashboard.visit import Form
from quiesce.admin.operations import Operations
from quiesce.model.views import Forced, PauseInfo


def _options(pause: PauseInfo | None) -> str:
    holds = " Running cycles stop at their next step." if pause and pause.hold else ""
    return holds + (" The pause outlives every node." if pause and pause.persist else "")


async def pause(operations: Operations, form: Form) -> str:
    status = await operations.pause(requests.Pause.of(fields_given(form, "hold", "persist")))
    return f"Paused. No node starts new work.{_options(status.pause)}"


async def resume(operations: Operations, form: Form) -> str:
    # Not `resume`, which a drained node refuses: a browser cannot choose the node that answers it.
    status = await operations.lift_pause(requests.Resume.of(fields_given(form)))
    nodes = answering_nodes(status)
    drained = sum(map(is_draining, nodes))
    paused = sum(node.pause is not None and not is_draining(node) for node in nodes)
    said = ["Resumed."]
    if drained:
        said.append(f"{counted(drained, 'drained node')} must be restarted to take work.")
    if paused:
        said.append(f"The pause of {counted(paused, 'single node')} stays.")
    return " ".join(said)


async def pause_node(operations: Operations, form: Form) -> str:
    request = requests.Pause.of(fields_given(form, "hold") | {"node": form.get("node", "")})
    node = find_node(await operations.pause(request), request.node or "")
    return f"Paused the node. It starts no new work.{_options(node.pause if node else None)}"


async def resume_node(operations: Operations, form: Form) -> str:
    status = await operations.resume(requests.Resume.of(fields_given(form) | {"node": form.get("node", "")}))
    return "The node's own pause has ended, but every node is still paused." if status.pause else "Resumed the node."


async def force(operations: Operations, form: Form) -> str:
    forced = await operations.force(requests.Force.of(fields_given(form, "node")))
    # A force of all passes over a node whose lease has lapsed, though that may only be frozen.
    silent = (await operations.status()).silent_nodes if form.get("node") == "all" else []
    missed = sum(node.id not in forced.outcomes for node in silent)
    warning = f" {counted(missed, 'node')} did not answer, and may not have drained." if missed else ""
    return _brought_about(forced) + warning


def _brought_about(forced: Forced) -> str:
    outcomes, interrupted, earlier = forced.outcomes, forced.interrupted, len(forced.already_drained)
    already = f"{counted(earlier, 'node')} {'was' if earlier == 1 else 'were'} already drained."
    if earlier == len(outcomes):
        return f"{already} Nothing was interrupted."
    done = f"Drained {counted(len(outcomes) - earlier, 'node')}, and interrupted {counted(interrupted, 'cycle')}."
    return f"{done} {already}" if earlier else done
