"""What the database holds of one run."""

_OF_SCOPE = "instance > :scope || '/' AND instance < :scope || '0'"
_LEFTOVERS = {
    "a node": "SELECT id FROM quiesce_nodes WHERE scope = :scope",
    "a lock": "SELECT name FROM quiesce_locks WHERE scope = :scope",
    "an action": "SELECT name FROM quiesce_actions WHERE scope = :scope",
    "a change of a job": "SELECT instance FROM quiesce_job_changes WHERE scope = :scope",
    "a follow-up": f"SELECT instance FROM quiesce_follow_ups WHERE {_OF_SCOPE}",
    "a turn": f"SELECT instance FROM quiesce_fair_places WHERE {_OF_SCOPE}",
    "a waiter for a throttle": f"SELECT instance FROM quiesce_throttle_waiters WHERE {_OF_SCOPE}",
    "a slot or a queue": "SELECT id FROM quiesce_instances WHERE scope = :scope AND coalesce(node, queue) IS NOT NULL",
}
_ALL_LEFTOVERS = " UNION ALL ".join(f"SELECT '{what}', found.* FROM ({sql}) found" for what, sql in _LEFTOVERS.items())
_OF_DELETED = " UNION ALL ".join(
    f"SELECT 'a row of {table}', instance FROM quiesce_{table} WHERE {_OF_SCOPE}"
    " AND NOT EXISTS (SELECT 1 FROM quiesce_instances i WHERE i.key = instance)"
    for table in ("steps", "log", "variables", "signals", "labels", "streams", "stream_chunks")
)


def _by_instance(server, scope, columns, table, condition):
    sql = f"SELECT instance, {columns} FROM {table} WHERE {_OF_SCOPE} AND {condition}"
    return [(key.partition("/")[2], *rest) for key, *rest in server.read(sql, scope=scope)]


def successes(server, scope):
    """(id, step, execution, JSON) for each call that is recorded as a success."""
    return _by_instance(server, scope, "name, execution, value", "quiesce_steps", "status = 'Succeeded'")


class Stored:
    """Read once the run's last node has stopped."""

    def __init__(self, server, scope):
        self.statuses = dict(server.read("SELECT id, status FROM quiesce_instances WHERE scope = :scope", scope=scope))
        self.values = {(id, step): value for id, step, _, value in successes(server, scope)}
        self.log = _by_instance(server, scope, "number, event, execution", "quiesce_log", "true")
        self.books = server.read("SELECT key, run FROM sweep_books WHERE scope = :scope", scope=scope)
        self.leftovers = server.read(f"{_ALL_LEFTOVERS} UNION ALL {_OF_DELETED}", scope=scope)
