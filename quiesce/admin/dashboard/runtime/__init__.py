"""The overview and its chart, the nodes and the audit log, and the actions that pause and drain."""
