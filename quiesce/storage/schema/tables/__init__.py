"""The tables. Times are microseconds since 1970, and payloads are JSON text."""

from quiesce.storage.schema.tables import (
    base,
    bookkeeping,
    cluster,
    execution,
    flow_control,
    messaging,
    scheduling,
    streaming,
)

metadata = base.Base.metadata

instances = execution.InstanceRow.__table__
steps = execution.StepRow.__table__
forgotten_steps = execution.ForgottenStepRow.__table__
variables = execution.VariableRow.__table__
labels = execution.LabelRow.__table__
log = execution.LogRow.__table__
mismatches = execution.MismatchRow.__table__
job_changes = execution.JobChangeRow.__table__

streams = streaming.StreamRow.__table__
stream_chunks = streaming.StreamChunkRow.__table__
stream_attempts = streaming.StreamAttemptRow.__table__

signals = messaging.SignalRow.__table__
asks = messaging.AskRow.__table__
keys = messaging.KeyRow.__table__
follow_ups = messaging.FollowUpRow.__table__
aliases = messaging.AliasRow.__table__

schedules = scheduling.DeclaredScheduleRow.__table__
stored_schedules = scheduling.StoredScheduleRow.__table__

rates = flow_control.RateRow.__table__
fair_places = flow_control.FairPlaceRow.__table__
fair_clocks = flow_control.FairClockRow.__table__
throttles = flow_control.ThrottleRow.__table__
throttle_waiters = flow_control.ThrottleWaiterRow.__table__

scopes = cluster.ScopeRow.__table__
audit = cluster.AuditRow.__table__
nodes = cluster.NodeRow.__table__
stops = cluster.StopRow.__table__
workflows = cluster.WorkflowRow.__table__
actions = cluster.ActionRow.__table__
locks = cluster.LockRow.__table__
ticks = cluster.TickRow.__table__

positions = bookkeeping.PositionRow.__table__
receipts = bookkeeping.ReceiptRow.__table__
formats = bookkeeping.FormatRow.__table__
