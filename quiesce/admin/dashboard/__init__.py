"""The dashboard at /admin/."""

from quiesce.admin.dashboard.routes import dashboard_routes, unknown_page

__all__ = ["dashboard_routes", "unknown_page"]
