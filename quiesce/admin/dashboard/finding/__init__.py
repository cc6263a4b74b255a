"""The list of instances, its filters and its bulk actions."""
