"""An operator's pause and resume of the scope, or of one node. Each needs an exclusive write."""

from quiesce.model.errors import Conflict, NotFound
from quiesce.model.names import suggestion
from quiesce.model.statuses import Audit
from quiesce.storage.backends.database import Database, Hint
from quiesce.storage.cluster import control, nodes
from quiesce.storage.schema.scope import Control, Pause
from quiesce.storage.transaction.batch import Batch


def pause(batch: Batch, database: Database, request: control.PauseRequest) -> Control:
    """Pause the scope, and return its row. No claim that missed the pause can commit after it."""
    # A session pause whose nodes all crashed is still stored, and this one must not inherit its author and reason.
    if request.persists(batch.control):
        nodes.end_session_pause(batch, database)
    elif not batch.control.pause_persists and not nodes.anyone_lives(batch, database):
        raise Conflict("no node is running, so only a persistent pause would hold; ask with persist", "no-live-node")
    control.impose_pause(batch, request)
    return batch.control


def resume(batch: Batch, database: Database, by: str, reason: str | None) -> Control:
    """Resume the scope, and return its row."""
    nodes.end_session_pause(batch, database)
    return control.lift_pause(batch, Audit.RESUME, by, reason)


def pause_node(batch: Batch, database: Database, id: str, request: control.PauseRequest) -> Control:
    """Pause one node, and return the scope's row. A second pause can only add `hold` and its reason."""
    _require_node(batch, database, id)
    pauses = batch.control.node_pauses
    old = pauses.get(id)
    first = old or Pause(batch.now, batch.db.charset.escape(request.by), request.reason, False, [])
    pause = control.repeated(batch, first, request)
    control.set_node_pauses(batch, pauses | {id: pause})
    if old is None or pause.holds != old.holds:
        batch.audit(Audit.NODE_PAUSE, request.by, node=id, reason=request.reason, hold=pause.holds)
    elif pause != old:
        batch.audit(Audit.PAUSE_REASON_ADDED, request.by, node=id, reason=request.reason)
    return batch.control


def resume_node(batch: Batch, database: Database, id: str, by: str, reason: str | None) -> Control:
    """End one node's own pause, and return the scope's row."""
    pauses = batch.control.node_pauses
    # One whose lease has lapsed may be merely frozen, and would otherwise come back paused.
    is_silent = id in pauses and all(node.id != id for node in nodes.survey(batch, database, batch.now)[0])
    if not is_silent and _require_node(batch, database, id).draining:
        raise Conflict(f"the node {id} is draining, which is final; restart it", "runtime-draining")
    if pauses.pop(id, None) is not None:
        control.set_node_pauses(batch, pauses)
        batch.audit(Audit.NODE_RESUME, by, node=id, reason=reason)
        batch.hints.add(Hint.WORK)
    return batch.control


def _require_node(batch: Batch, database: Database, id: str) -> nodes.NodeRow:
    live = {node.id: node for node in nodes.survey(batch, database, batch.now)[0]}
    if id not in live:
        advice = "; leave out node to reach them all" if id == "all" else suggestion(id, live, cutoff=0.9)
        raise NotFound(f"node: no live node has the id {id!r}{advice}", "node-not-found")
    if live[id].is_of_release_1_0:
        raise Conflict(
            f"the node {id} runs release 1.0, which cannot be paused on its own; pause the scope, or stop the node",
            "node-too-old",
        )
    return live[id]
